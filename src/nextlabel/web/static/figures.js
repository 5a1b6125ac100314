// What is known of the model and the classes, in pictures and plain words.

import { bar, curve, percent, range, span } from "./charts.js";
import { counted, el, figure } from "./dom.js";
import { can, className, project } from "./project.js";

const FIRST_LINES = 8;
/** As in the report: with fewer rows of a class, or more rows skipped, only a range is given. */
const [FEWEST_FOR_A_SHARE, FEW_SKIPPED] = [5, 0.05];
const opened = new Set();

/** The server's sentences also serve the command line. Here they lose whatever names a command. */
export function plain(text) {
  return text
    .split(/(?<=\.) (?=[A-Z`])/)
    .map((sentence) => sentence.replace(/(:|, with| with) (see )?`.*/, "."))
    .filter((sentence) => !/`|--\w|\w=|\bask or export\b/i.test(sentence))
    .join(" ")
    .replace(/95% interval/g, "likely")
    .replace("Mean absolute error", "Average error");
}

export const paragraphs = (lines = [], attributes = {}) => lines.map(plain).filter(Boolean).map((line) => el("p", attributes, line));
export const panel = (title, ...parts) => el("section", { class: "panel" }, el("h3", {}, title), ...parts);
const aside = (text) => el("p", { class: "muted small" }, text);

/** The first few, and the rest behind a summary that stays open through a redraw. */
function lines(name, items) {
  const list = (some) => el("ul", { class: "lines" }, some.map((item) => el("li", {}, item)));
  if (items.length <= FIRST_LINES + 2) return list(items);
  const ontoggle = ({ target }) => opened[target.open ? "add" : "delete"](name);
  const more = el("summary", { class: "muted" }, `${figure(items.length - FIRST_LINES)} more`);
  return [list(items.slice(0, FIRST_LINES)), el("details", { open: opened.has(name), ontoggle }, more, list(items.slice(FIRST_LINES)))];
}

const line = (name, picture, words) => [el("bdi", {}, name), picture, el("span", { class: "muted small" }, words)];
/** Only some kinds of answer have an accuracy and classes that share the rows out. */
const hasShares = (estimate) => Boolean(estimate?.accuracy && estimate.classes?.[0]?.share);
const isBlurred = ({ skipped, accuracy }) => skipped > FEW_SKIPPED * accuracy.n;

/** Where an answer is a list of classes or spans, a row can be partly right. */
const isOfLists = (estimate) => Boolean(estimate && "precision" in estimate);

/** The picture and words of a share, which has a best guess only if it rests on enough. */
function banded(name, found, isSure, most = 1) {
  if (!found) return line(name, null, "not known yet");
  const words = isSure ? [el("b", {}, percent(found.value)), found.low < found.high ? ` (${span(found)})` : ""] : span(found);
  return line(name, range({ ...found, value: isSure ? found.value : null }, most), words);
}

const scored = (name, found, estimate) => banded(name, found, !isBlurred(estimate) && found?.n >= FEWEST_FOR_A_SHARE);
const SCORES = {
  precision: ["Right when given", "Precision: of the times that the model gives a class, how often people agree."],
  recall: ["Found", "Recall: of the times that people give a class, how often the model does too."],
};

function scoresByClass({ estimate }) {
  if (!isOfLists(estimate)) return [];
  const sorted = estimate.classes.toSorted((a, b) => b.share.value - a.share.value);
  return Object.entries(SCORES).map(([score, [title, about]]) =>
    panel(`${title}, by class`, lines(score, sorted.map((one) => scored(String(one.name), one[score], estimate))), aside(about)),
  );
}

function covered({ covered: rows }) {
  if (!rows) return null;
  const names = { answered: "Answered by people", accepted: "Guesses that passed the checks", open: "Not checked or not settled" };
  const all = rows.answered + rows.accepted + rows.open;
  const parts = Object.entries(names).map(([part, name]) => line(name, bar(rows[part], all || 1), counted(rows[part], "row")));
  const about = "People first teach the model. Then its guesses are checked: people answer some random rows without seeing the guess.";
  return panel("Where the file's labels come from", lines("covered", parts), aside(about));
}

function accuracy({ estimate, sentences, curve: points, answers_needed: needed, no_estimate: why, stream }) {
  const title = "How good the model is";
  const [first, ...caveats] = sentences.accuracy;
  const notes = paragraphs([...caveats, ...(sentences.systems ?? []).filter((line) => !line.startsWith("Lead of")), ...(sentences.certificate ?? [])], { class: "muted small" });
  if (stream) return panel(title, paragraphs(sentences.accuracy));
  // A goal sets few rows aside and may end that early, so the figure may never come.
  if (!estimate && project.goal) return null;
  if (needed) return panel(title, el("p", {}, `Too early to say. It takes ${counted(needed, "more random row")}. They come up among the others as you label.`), notes);
  if (!estimate && !project.audited) return panel(title, el("p", {}, "It is not measured: this project sets no random rows aside."), notes);
  if (!estimate) return panel(title, paragraphs([why.startsWith("Not yet") ? "Too early to say." : why]), notes);
  if (!hasShares(estimate) || !(points.length || isOfLists(estimate))) return panel(title, paragraphs([first]), notes);
  const { value, n } = estimate.accuracy;
  const some = estimate.rows < project.status.rows ? ` on ${figure(estimate.rows)} of the rows` : "";
  const [big, rest] = isBlurred(estimate) ? [span(estimate.accuracy), ""] : [`${+(100 * value).toFixed(1)}%`, `, likely ${span(estimate.accuracy)}`];
  const ended = estimate.frozen ? " No more are drawn, so later models are not measured." : "";
  const measured = aside(`Measured on ${counted(n, "random row")} that the model did not learn from.${ended}`);
  if (isOfLists(estimate)) {
    const named = [...Object.entries(SCORES).map(([score, [name]]) => [name, estimate[score]]), ["Rows that are wholly right", estimate.accuracy]];
    return panel(title, lines("scores", named.map(([name, found]) => scored(name, found, estimate))), measured, notes);
  }
  return panel(
    title,
    el("p", {}, el("b", { class: "big" }, big), ` right${estimate.unmeasured ? " on the earlier rows" : some}${rest}`),
    points.length > 1 && !isBlurred(estimate) && curve(points),
    measured,
    notes,
  );
}

function shares({ estimate, sentences }) {
  if (!hasShares(estimate)) return labelsByClass();
  const sorted = estimate.classes.toSorted((a, b) => b.share.value - a.share.value);
  const most = Math.max(...sorted.map(({ share }) => share.high));
  const share = ({ name, share, recall }) => banded(String(name), share, !isBlurred(estimate) && recall?.n >= FEWEST_FOR_A_SHARE, most);
  const scope = sentences.classes[0]?.match(/ They .*/)?.[0] ?? "";
  return panel("How common each class is", lines("shares", sorted.map(share)), aside(`Each share is likely to lie within its band.${scope}`));
}

/** Of a project that only estimates. */
function estimated({ estimate, sentences, answers_needed: needed, no_estimate: why }) {
  const title = project.classes.length ? "How common each class is" : "The mean";
  if (!estimate) return [panel(title, paragraphs([needed ? `Too early to say. It takes ${counted(needed, "more answer")}.` : why]))];
  const [headline, ...rest] = sentences.goal;
  const notes = paragraphs([...rest, ...sentences.systems], { class: "muted small" });
  if (estimate.mean) return [panel(title, el("p", {}, headline), notes)];
  const sorted = estimate.classes.toSorted((a, b) => b.share.value - a.share.value);
  const highest = Math.max(...sorted.map(({ share }) => share.high));
  const most = highest && highest < 0.25 ? highest : 1; // a pass rate of 60% must not look like a full bar
  const share = ({ name, share, is_rough }) => banded(String(name), share, !is_rough || share.low === share.high, most);
  const helped = estimate.narrowed_by.length ? `, narrowed by ${estimate.narrowed_by.join(" and ")}` : "";
  const source = `Of ${counted(estimate.rows, "row")}, from ${counted(estimate.answers, "random answer")}${helped}.`;
  return [panel(title, lines("shares", sorted.map(share)), aside(`${source} Each band holds the true share 95 times in 100.`), notes)];
}

function labelsByClass() {
  if (!can("class_changes") || !project.status.labelled) return null;
  const sorted = project.classes.toSorted((a, b) => b.labels - a.labels);
  const counts = sorted.map(({ name, labels }) => line(name, bar(labels, sorted[0].labels || 1), figure(labels)));
  return panel("Labels so far", lines("labels", counts), aside("These rows were chosen, so the counts do not show how common each class is."));
}

function confusions({ confusions: pairs }, open) {
  const pair = (one) => {
    const words = one.classes.map(className).join(" or ");
    return el("button", { onclick: () => open(one, words) }, line(words, bar(one.rows, pairs[0].rows), `${counted(one.rows, "row")} ›`));
  };
  const about = "People gave one of the two classes where the model would give the other. Either may be wrong.";
  return pairs.length ? panel("What gets mixed up", lines("confusions", pairs.map(pair)), aside(about)) : null;
}

/** `open(pair, words)` lists the rows of a confusion. */
export function figures(progress, open) {
  if (project.status.only_estimates) return estimated(progress);
  const model = project.screening ? paragraphs(progress.sentences.certificate) : [accuracy(progress)];
  return [covered(progress), ...model, shares(progress), ...scoresByClass(progress), confusions(progress, open)].filter(Boolean);
}
