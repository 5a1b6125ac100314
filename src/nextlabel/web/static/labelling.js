// The row on show, and what a person can do with it.

import { get } from "./api.js";
import { DIGITS } from "./buttons.js";
import { fullCard } from "./card.js";
import { $, complain, counted, el, notify, prompt, setText } from "./dom.js";
import { guidelines } from "./guidelines.js";
import { drop, queue, putBack, refill } from "./queue.js";
import { flush, outbox, post } from "./outbox.js";
import { can, me, nameOf, project, refresh, watch } from "./project.js";
import { go } from "./views.js";
import { widget } from "./widget.js";

const MOST_UNDONE = 50;
const ACTIONS = {
  skip: ["s", ".", () => answer(null)],
  undo: ["u", ",", undo],
  "add-note": ["n", ";", openNote],
  "find-alike": ["f", "=", () => shown && !$("find-alike").hidden && go("search", shown)],
};
const drawn = new WeakMap();
let picker = null;
let shown = null;
let given = [];
/** Rows opened from a list: `{ title, cards, back, more }`, where `more` fetches further ones. */
let visit = null;

const othersOn = (card) => (card.answers ?? []).filter(({ source, who }) => source === "person" && who !== me.name);
const drawing = (card) => drawn.get(card) ?? drawn.set(card, fullCard(card)).get(card);

function render() {
  const card = (visit ?? queue).cards[0] ?? null;
  $("visit").hidden = !visit;
  const replaces = visit && card && othersOn(card).length ? " Your answer replaces any that differs." : "";
  $("visit-title").textContent = visit ? visit.title + replaces : "";
  $("undo").ariaDisabled = String(!given.length);
  if (!card) rest();
  if (card !== shown) {
    shown = card;
    if (card) $("card").replaceChildren(drawing(card));
    $("card").scrollTop = 0;
    $("note").value = card?.note ?? "";
    $("note").hidden = !card?.note;
    picker?.show?.(card);
  }
  setTimeout(() => queue.cards.forEach(drawing), 30);
}

function rest() {
  const { finished, pending, skipped } = project.status;
  const open = [
    pending && `${counted(pending, "row")} still with others, on sheets or in other tabs`,
    skipped && `${counted(skipped, "row")} skipped, which History lists`,
  ];
  const isDone = queue.isExhausted && !queue.failure && !visit;
  const title = !isDone ? "Waiting for the server…" : finished ? "Every row is labelled." : "No row is left for you.";
  const lines = isDone ? open.filter(Boolean).map((line) => `${line}.`) : [queue.failure];
  const link = isDone && el("a", { href: "#progress" }, "Export the labels");
  const message = el("div", { class: "rest" }, el("h2", {}, title), lines.map((line) => el("p", {}, line)), link);
  if (message.textContent !== $("card").textContent) $("card").replaceChildren(message);
}

function answer(value) {
  const card = shown;
  if (!card) return;
  if (visit && value === null && card.answers?.some((said) => said.value !== null)) {
    // To pass over a row that has a label must not cost it that label.
    moveOn();
    return render();
  }
  const note = $("note").value.trim() || null;
  const guess = card.guesses?.length > 0 || (card.answers ?? []).some(({ source }) => ["judge", "bulk"].includes(source));
  const seen = { row: card.version, classes: project.classes_version, guidelines: guidelines.version, guess };
  const key = post("answers", { who: me.name, row: card.row, value, note, seen, settles: othersOn(card).length > 0 });
  given = [...given.slice(1 - MOST_UNDONE), { key, card: { ...card, note }, wasVisited: Boolean(visit) }];
  $("last").textContent = `Row ${card.id}: ${nameOf(value)}`;
  drop(card.row);
  if (visit) moveOn();
  after();
}

async function moveOn() {
  const left = visit;
  left.cards.shift();
  if (!left.cards.length && left.more) left.cards = await flush().then(left.more).catch(() => []);
  if (visit === left && !left.cards.length) endVisit();
  else render();
}

function undo() {
  const last = given.pop();
  if (!last) return;
  post("undo", { row: last.card.row, undone: last.key });
  $("last").textContent = `Row ${last.card.id}: undone`;
  reopen(last);
  after();
}

function reopen({ card, wasVisited }) {
  if (wasVisited) (visit ??= { title: "Answer this row again", cards: [], back: "label" }).cards.unshift(card);
  else (visit = null), putBack(card);
  go("label");
}

function after() {
  render();
  if (document.activeElement === $("note") || picker.input) focus();
  refill().then(refresh).catch(() => {});
}

outbox.onRefusal = async ({ key, row, undone }, error) => {
  if (undone) {
    complain(new Error(`That answer stays. ${error.message}`));
    drop(row);
    return render();
  }
  const entry = given.find((one) => one.key === key);
  given = given.filter((one) => one !== entry);
  const card = entry?.card ?? (await get(`rows/${row}`));
  complain(new Error(`Your answer to row ${card.id} was refused. ${error.message} The row comes next.`));
  drop(row);
  queue.cards.splice(1, 0, card);
  render();
};

outbox.onOutdated = ({ key }) => {
  const name = given.find((one) => one.key === key)?.card.id;
  given = given.filter((one) => one.key !== key);
  const row = name === undefined ? "A row" : `Row ${name}`;
  $("last").textContent = `${row}: not counted`;
  notify(`${row} changed while it was on your screen. Your answer does not count, and it will be asked again.`);
};

export function startVisit(title, cards, back, more) {
  const ownNote = (card) => card.answers.find(({ source, who }) => source === "person" && who === me.name)?.note;
  visit = { title, cards: cards.map((card) => ({ ...card, note: ownNote(card) })), back, more };
  go("label");
}

function endVisit() {
  const { back } = visit;
  visit = null;
  render();
  go(back);
}

function openNote() {
  $("note").hidden = false;
  $("note").focus();
}

function focus() {
  // On a phone, focus in a field would cover the row with a keyboard.
  const field = matchMedia("(hover: none)").matches ? null : picker?.input;
  (field ?? $("card")).focus({ preventScroll: true });
}

/** Letters, unless they are needed to type the answer. */
const keyFor = ([letter, mark]) => (picker.input && !picker.marks?.includes(mark) ? mark : letter);

/** Whether a key that was pressed outside any text was meant for this view. */
function press({ key, code, shiftKey, repeat }) {
  const pages = { PageDown: 0.8, PageUp: -0.8 }[key];
  if (pages) $("card").scrollBy(0, pages * $("card").clientHeight);
  else if (key === "Escape" && visit) endVisit();
  else {
    const action = Object.values(ACTIONS).find((keys) => key === keyFor(keys) || (key === keys[1] && !picker.input));
    // On some keyboards the digits need Shift, so the key's place counts too.
    const digit = picker.input || shiftKey || !code.startsWith("Digit") ? key : code.replace("Digit", "");
    if (repeat) return Boolean(action) || DIGITS.includes(digit) || digit in picker.keys;
    if (action) action[2]();
    else if (!picker.press(digit)) {
      if (key.length === 1 && key !== " ") picker.input?.focus();
      return false;
    }
  }
  return true;
}

watch(
  () => project.classes.map(({ key, name, description }) => [key, name, description]),
  (isFirst) => {
    const hadFocus = $("picker").contains(document.activeElement);
    const before = picker?.keys ?? {};
    picker = widget.picker(answer);
    picker.show?.(shown);
    $("picker").replaceChildren(...picker.elements);
    for (const [id, keys] of Object.entries(ACTIONS)) {
      $(id).lastElementChild.textContent = $(id).ariaKeyShortcuts = keyFor(keys);
    }
    if (hadFocus) focus();
    $("find-alike").hidden = !can("search");
    // Fingers run ahead of eyes, so a key that now means something else must stop them.
    const hasMoved = (key) => key in before && JSON.stringify(before[key]) !== JSON.stringify(picker.keys[key]);
    const haveMoved = Object.keys(picker.keys).some(hasMoved);
    if (isFirst || $("view-label").hidden) return;
    if (haveMoved) prompt("moved-dialog");
    else notify("The classes have changed.");
  },
);
watch(
  () => [project.model, project.status],
  () => {
    setText("model", project.model ? `${project.model} Rows are drawn at random meanwhile.` : "");
    if (!shown) rest();
  },
);

queue.onChange = render;
for (const [id, [, , act]] of Object.entries(ACTIONS)) {
  $(id).addEventListener("click", act);
  $(id).lastElementChild.ariaHidden = "true";
}
$("visit-end").addEventListener("click", endVisit);
$("note").addEventListener("input", () => shown && (shown.note = $("note").value));
$("note").addEventListener("keydown", (event) => {
  if (event.isComposing || !["Enter", "Escape"].includes(event.key)) return;
  event.preventDefault();
  focus();
});

// Kept only while the tab reloads, so that a duplicated tab does not take the same rows.
addEventListener("pagehide", () => {
  const holding = queue.cards.map((card) => card.row);
  const undoable = given.slice(-10).filter(({ card }) => JSON.stringify(card).length < 100_000);
  if (project.id) sessionStorage.setItem(project.id, JSON.stringify({ holding, given: undoable, note: queue.cards[0]?.note }));
});

export const labelling = {
  undo,
  press,
  start() {
    const kept = JSON.parse(sessionStorage.getItem(project.id));
    sessionStorage.removeItem(project.id);
    given = kept?.given ?? [];
    return refill({ holding: kept?.holding }).then(() => {
      if (!kept?.note || shown?.row !== kept.holding[0]) return;
      shown.note = $("note").value = kept.note;
      $("note").hidden = false;
    });
  },
  enter() {
    render();
    focus();
  },
  leave() {
    visit = null;
  },
};
