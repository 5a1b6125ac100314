// Counts, figures and the export.

import { get, send } from "./api.js";
import { $, complain, el, figure, onSubmit, table } from "./dom.js";
import { figures } from "./figures.js";
import { flush } from "./outbox.js";
import { can, me, project, refresh } from "./project.js";
import { widget } from "./widget.js";

const REDRAW_MS = 3000;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const muted = (text) => el("p", { class: "muted" }, text);
let redrawing = null;
let drawn = null;

function tiles(people) {
  const { rows, labelled, skipped, conflicts } = project.status;
  const pace = people.find(({ name }) => name === me.name)?.per_minute;
  const counts = {
    [widget.rowsName]: figure(rows),
    Labelled: figure(labelled),
    Skipped: figure(skipped),
    Conflicts: (conflicts > 0 || people.length > 1) && figure(conflicts),
    "Your pace": pace ? `${figure(Number(pace.toPrecision(2)))} / min` : "–",
  };
  const shown = Object.entries(counts).filter(([, value]) => value);
  return shown.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value)));
}

function labelsByClass() {
  const most = Math.max(1, ...project.classes.map(({ labels }) => labels));
  const line = ({ name, labels }) => {
    const bar = el("div", { class: "amount" });
    bar.style.width = percent(labels / most);
    return [name, figure(labels), bar];
  };
  return [
    el("h3", {}, "Labels by class"),
    muted("These rows were chosen, so the counts are not the file's shares."),
    table(["Class", "Labels", "Against the commonest"], project.classes.map(line)),
  ];
}

function team({ people, sentences }) {
  if (people.length < 2) return [];
  const line = ({ name, rows, per_minute, accuracy }) => [
    name ?? "(no name)",
    figure(rows),
    per_minute?.toFixed(1) ?? "–",
    accuracy === null ? "–" : percent(accuracy),
  ];
  const agreed = sentences.team[0] ?? "Agreement needs rows that several people labelled: start with --overlap 0.1.";
  const header = ["Name", "Rows", "A minute", "Accuracy, judged by the others"];
  return [el("h3", {}, "Team"), muted(agreed), table(header, people.map(line))];
}

async function render() {
  const [progress] = await Promise.all([get("progress"), refresh()]);
  const seen = JSON.stringify([progress, project]);
  if (seen === drawn) return;
  drawn = seen;
  $("tiles").replaceChildren(...tiles(progress.people));
  const wasOpen = $("figures").querySelector("details")?.open;
  $("figures").replaceChildren(...figures(progress));
  $("figures").querySelector("details")?.toggleAttribute("open", Boolean(wasOpen));
  $("counts").replaceChildren(...team(progress), ...(can("class_changes") ? labelsByClass() : []));
  $("export-ranking").parentElement.hidden = !can("ranking");
}

async function download(path, wanted, name) {
  const isWaiting = wanted?.guesses !== false && project.model;
  $("export-state").textContent = isWaiting ? "Waiting for the model. Your labels alone need no wait." : "Working…";
  try {
    await flush();
    const href = URL.createObjectURL(await (await send("POST", path, wanted, 0)).blob());
    el("a", { href, download: `${project.name}-${name}` }).click();
    setTimeout(URL.revokeObjectURL, 60_000, href);
  } finally {
    $("export-state").textContent = "";
  }
}

onSubmit("export-form", () => {
  const [format, guesses, ranking] = [$("export-format").value, $("export-guesses").checked, $("export-ranking").checked];
  return download("export", { format, guesses, ranking }, `${ranking ? "ranked" : "labelled"}.${format}`);
});
$("report").addEventListener("click", () => download("report", null, "report.html").catch(complain));

export const progress = {
  enter() {
    flush().then(render).catch(complain);
    redrawing ??= setInterval(() => document.hidden || render().catch(() => {}), REDRAW_MS);
  },
  leave() {
    clearInterval(redrawing);
    redrawing = null;
  },
};
