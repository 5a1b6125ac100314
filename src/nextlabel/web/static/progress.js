// How far the project is, what to do next, and the export.

import { get, send } from "./api.js";
import { showCertifying } from "./certify.js";
import { percent } from "./charts.js";
import { $, complain, counted, el, figure, onSubmit, setText, table } from "./dom.js";
import { figures, panel, paragraphs } from "./figures.js";
import { changeGoal, claim, share } from "./goal.js";
import { listing } from "./listing.js";
import { flush } from "./outbox.js";
import { can, me, project, refresh } from "./project.js";
import { nextStep, remedy } from "./steps.js";
import { go, linkTo, views } from "./views.js";
import { widget } from "./widget.js";

const REDRAW_MS = 3000;
let redrawing = null;
let confusion = null;
const drawn = {};

/** A forecast is good to two digits at best. */
const roughly = (number) => figure(Number(number.toPrecision(2)));
const duration = (minutes) => (minutes < 100 ? `${roughly(Math.ceil(minutes))} min` : `${roughly(minutes / 60)} hours`);

/** A part is left alone unless it has changed, so that it keeps the focus. */
function redraw(id, ...parts) {
  const now = parts.map((part) => part.outerHTML).join().replaceAll(' open=""', "");
  if (drawn[id] !== now) $(id).replaceChildren(...parts);
  drawn[id] = now;
}

/** The answers that are left, as a number and perhaps a range, or null if that is not known. */
function answersLeft({ answers_left: left, answers_left_range: ends, outlook }) {
  if (project.goal) return left === null ? null : [left, ends];
  return outlook?.found ? [outlook.rows_to_stop, null] : null;
}

function ofScreening({ found, dry, likely_missing: likely, most_missing: most, rows_to_stop: rows }) {
  if (!found) return ["Nothing has been found yet."];
  const soFar = `${figure(found)} found${dry ? `, and none in the last ${counted(dry, "row")}` : ""}.`;
  const missing = likely ? `Still missing: about ${roughly(likely)}` : "Probably none is missing";
  const rest = likely === null ? "It is too early to say how many are missing." : most ? `${missing}, and at worst about ${roughly(most)}.` : "None is likely to be missing.";
  return [`${soFar} ${rest}`, ...(rows ? [`You can stop after about ${roughly(rows)} more rows, if none of them is relevant.`] : [])];
}

const action = (words, act, look) => el("button", { class: look, onclick: () => Promise.resolve(act()).then(render).catch(complain) }, words);

function notice({ kind, text, remedies }) {
  const buttons = remedies.map((which) => action(...remedy(which).slice(1), "owners"));
  if (kind === "added" && views.explore) buttons.push(action("See what is new", () => go("explore", "new")));
  return el("div", { class: "banner bar" }, paragraphs([text]), buttons);
}

function standing(progress) {
  const { answers, goal_advice: advice, outlook, people, doubts, in_bulk: inBulk } = progress;
  const { rows, labelled, skipped, conflicts, unasked, pending } = project.status;
  const [left, ends] = answersLeft(progress) ?? [];
  const isMet = Boolean(project.goal) && project.done;
  const pace = people.find(({ name }) => name === me.name)?.per_minute;
  const aim = project.goal ? `Goal: at least ${share(project.goal)} ${project.screening ? "found" : "right"}` : `${figure(labelled)} labelled`;
  setText("standing-title", isMet ? `Done: ${claim(project.goal)}` : aim);
  setText("goal-change", project.goal ? "Change" : "Set a goal");
  $("goal-change").hidden = !can("goal");
  $("standing").classList.toggle("good", isMet);
  const [done, toDo] = left === undefined ? [project.goal ? 0 : labelled, unasked + pending + skipped] : [answers, left];
  $("standing-bar").value = isMet ? 1 : Math.min(done / (done + toDo || 1), project.goal ? 0.98 : 1);

  const hasRange = ends && ends[0] < ends[1];
  const tiles = [
    ["Answers given", figure(answers)],
    left > 0 && ["Answers left", `about ${roughly(left)}`, hasRange && ends.map(roughly).join(" to ")],
    project.goal && left === undefined && ["Answers left", "too early to say"],
    left > 0 && pace && ["Time left", `about ${duration(left / pace)}`, `at your ${roughly(pace)} a minute`],
    !(left > 0) && pace && ["Your pace", `${roughly(pace)} a minute`],
    [widget.rowsName, figure(rows)],
    inBulk && ["Confirmed in bulk", linkTo("history", figure(inBulk), "bulk")],
    doubts && ["Doubtful labels", figure(doubts)],
    skipped && ["Skipped", linkTo("history", figure(skipped), "skipped")],
    conflicts && ["Conflicts", linkTo("history", figure(conflicts), "conflicts")],
  ];
  const tile = ([name, value, note]) => el("div", {}, el("dt", {}, name), el("dd", {}, value), note ? el("dd", { class: "small" }, note) : null);
  redraw("tiles", ...tiles.filter(Boolean).map(tile));
  const sure = isMet ? ["Random checks show it, with no more than a 1 in 20 chance of being mistaken."] : [];
  redraw("standing-notes", ...paragraphs([...sure, ...advice, ...(outlook ? ofScreening(outlook) : [])]));
  const [words, button, act] = nextStep(progress);
  redraw("next-step", el("p", {}, words), ...(button ? [action(button, act, "primary")] : []));
}

function team({ people, agreement }) {
  if (people.length < 2) return [];
  const line = ({ name, rows, per_minute, accuracy }) => [
    name ?? "(no name)",
    figure(rows),
    per_minute?.toFixed(1) ?? "–",
    accuracy === null ? "–" : percent(accuracy),
  ];
  const [value, low, high] = ["value", "low", "high"].map((end) => agreement?.[end].toFixed(2));
  const agreed = agreement
    ? `Agreement is ${value}, likely ${low} to ${high}, on the ${counted(agreement.n, "row")} that several people labelled. 1 is full agreement, and 0 is chance.`
    : "Agreement is known once several people have labelled the same rows.";
  const header = ["Name", "Rows", "A minute", "Estimated accuracy"];
  return [panel("Team", el("p", { class: "muted" }, agreed), table(header, people.map(line)))];
}

const listConfusion = listing("progress", "confusions", () => ({ first: confusion.classes[0], second: confusion.classes[1] }));

async function openConfusion(pair, words) {
  confusion = pair;
  $("progress-rows-title").textContent = `Mixed up: ${words}`;
  await listConfusion();
  $("progress-rows").hidden = false;
  $("progress-rows").scrollIntoView();
  $("progress-rows-title").focus({ preventScroll: true });
}

async function render() {
  const [progress] = await Promise.all([get("progress"), refresh()]);
  standing(progress);
  // A goal that is met has covered the added rows.
  const notices = progress.notices.filter(({ kind }) => kind !== "added" || !project.done);
  redraw("figures", ...notices.map(notice), ...figures(progress, openConfusion));
  if (project.status.only_estimates && $("standing").nextElementSibling === $("figures")) $("standing").before($("figures"));
  redraw("counts", ...team(progress));
  showCertifying(progress);
  const pace = "The charts are updated every 20 answers, or after a pause, so that nobody can tell which rows are checks.";
  $("figures").ariaBusy = String(progress.is_updating);
  setText("figures-move", progress.is_updating ? "The figures are being brought up to date…" : (project.audited && !project.status.only_estimates) || project.goal ? pace : "");
  $("export-ranking").parentElement.hidden = !can("ranking");
  $("export-conll").hidden = $("export-conll").disabled = !can("conll");
}

async function download(path, wanted, name) {
  const isWaiting = wanted?.guesses !== false && project.model;
  $("export-state").textContent = isWaiting ? "Waiting for the model. To download only people's answers, you need not wait." : "Working…";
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
$("report").addEventListener("click", () => download("report", null, "report.html").then(render).catch(complain));
$("goal-change").addEventListener("click", () => changeGoal().then(render).catch(complain));

export const progress = {
  enter() {
    if (confusion) listConfusion();
    flush().then(render).catch(complain);
    redrawing ??= setInterval(() => document.hidden || render().catch(() => {}), REDRAW_MS);
  },
  leave() {
    clearInterval(redrawing);
    redrawing = null;
  },
};
