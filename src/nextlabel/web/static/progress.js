// Counts, figures and the export.

import { get, send } from "./api.js";
import { $, complain, counted, el, figure, onSubmit, table } from "./dom.js";
import { flush } from "./outbox.js";
import { me, project, refresh } from "./project.js";

const REDRAW_MS = 3000;
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const muted = (text) => el("p", { class: "muted" }, text);
let redrawing = null;
let drawn = null;

function tiles(people) {
  const { rows, labelled, skipped, conflicts } = project.status;
  const pace = people.find(({ name }) => name === me.name)?.per_minute;
  const counts = {
    Rows: figure(rows),
    Labelled: figure(labelled),
    Skipped: figure(skipped),
    Conflicts: (conflicts > 0 || people.length > 1) && figure(conflicts),
    "Your pace": pace ? `${figure(Number(pace.toPrecision(2)))} / min` : "–",
  };
  const shown = Object.entries(counts).filter(([, value]) => value);
  return shown.map(([name, value]) => el("div", {}, el("dt", {}, name), el("dd", {}, value)));
}

function accuracy({ estimate, no_estimate }) {
  if (!estimate) return [el("h3", {}, "Accuracy"), muted(no_estimate)];
  const { value, low, high, n } = estimate.accuracy;
  const text = `${percent(value)} (95% interval ${percent(low)} to ${percent(high)}), from ${counted(n, "random audit row")}.`;
  return [el("h3", {}, "Accuracy"), el("p", {}, text)];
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

function team({ people, agreement }) {
  if (people.length < 2) return [];
  const line = ({ name, rows, per_minute }) => [name ?? "(no name)", figure(rows), per_minute?.toFixed(1) ?? "–"];
  const [value, low, high] = ["value", "low", "high"].map((name) => agreement?.[name].toFixed(2));
  const agreed = agreement
    ? `Krippendorff's alpha is ${value} (95% interval ${low} to ${high}), on the ${counted(agreement.n, "row")} ` +
      "that several people labelled. 1 is full agreement, and 0 is chance. Chosen rows are harder than most."
    : "Agreement needs rows of two classes that several people labelled: start with --overlap 0.1.";
  return [el("h3", {}, "Team"), muted(agreed), table(["Name", "Rows", "A minute"], people.map(line))];
}

async function render() {
  const [progress] = await Promise.all([get("progress"), refresh()]);
  const seen = JSON.stringify([progress, project]);
  if (seen === drawn) return;
  drawn = seen;
  $("tiles").replaceChildren(...tiles(progress.people));
  $("figures").replaceChildren(...accuracy(progress), ...team(progress), ...labelsByClass());
}

onSubmit("export-form", async () => {
  const wanted = { format: $("export-format").value, guesses: $("export-guesses").checked };
  const isWaiting = wanted.guesses && project.model;
  $("export-state").textContent = isWaiting ? "Waiting for the model. Your labels alone need no wait." : "Exporting…";
  try {
    await flush();
    const href = URL.createObjectURL(await (await send("POST", "export", wanted, 0)).blob());
    el("a", { href, download: `${project.name}-labelled.${wanted.format}` }).click();
    setTimeout(URL.revokeObjectURL, 60_000, href);
  } finally {
    $("export-state").textContent = "";
  }
});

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
