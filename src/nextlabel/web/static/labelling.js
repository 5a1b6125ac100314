// The row on show, and what a person can do with it.

import { get } from "./api.js";
import { DIGITS } from "./buttons.js";
import { fullCard } from "./card.js";
import { $, complain, notify, oneLine, setText } from "./dom.js";
import { guidelines } from "./guidelines.js";
import { drop, queue, putBack, refill } from "./queue.js";
import { stopIfMoved } from "./meanings.js";
import { flush, outbox, post, showSaved } from "./outbox.js";
import { can, me, nameOf, project, refresh, watch } from "./project.js";
import { showRemaining, showWaiting } from "./remaining.js";
import { askWhichStands } from "./stale.js";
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
/** Whose answers `given` holds. */
let person = null;
let given = [];
const undone = new Set();
/** Rows opened from a list: `{ title, cards, back, more }`, where `more` fetches further ones. */
let visit = null;

const othersOn = (card) => (card.answers ?? []).filter(({ source, who }) => source === "person" && who !== me.name);
const ownNote = (card) => oneLine(card?.answers?.find(({ source, who }) => source === "person" && who === me.name)?.note ?? "");
const hasNewNote = () => $("note").value.trim() !== $("note").defaultValue.trim();
const drawing = (card) => drawn.get(card) ?? drawn.set(card, fullCard(card)).get(card);

function render() {
  const card = (visit ?? queue).cards[0] ?? null;
  $("visit").hidden = !visit;
  const replaces = visit && card && othersOn(card).length ? ` Your answer ${me.isOwner ? "replaces any that differs" : "is kept beside theirs"}.` : "";
  $("visit-title").textContent = visit ? visit.title + replaces : "";
  $("undo").ariaDisabled = String(!given.length);
  if (!card) rest();
  if (card !== shown) {
    shown = card;
    if (card) $("card").replaceChildren(drawing(card));
    $("card").scrollTop = 0;
    $("note").defaultValue = ownNote(card);
    $("note").value = card?.note ?? "";
    $("note").hidden = !card?.note;
    picker?.show?.(card);
    showSaved();
  }
  setTimeout(() => queue.cards.forEach(drawing), 30);
}

function rest() {
  if (queue.isExhausted && !queue.failure && !visit) showRemaining(() => !shown);
  else showWaiting(queue.failure);
}

function answer(value) {
  const card = shown;
  if (value instanceof Promise) {
    const missed = () => card && notify(`Row ${card.id} had left the screen, so it was not given that answer.`);
    return void value.then((made) => (shown === card ? answer(made) : missed()), complain);
  }
  if (!card) return;
  if (visit && value === null && card.answers?.some((said) => said.value !== null)) {
    // To pass over a row that has a label must not cost it that label.
    if (hasNewNote()) return complain(new Error("Your note is not saved yet. Answer the row to save it, or go back to drop it."));
    moveOn();
    return render();
  }
  const guess = card.guesses?.length > 0 || (card.answers ?? []).some(({ source }) => ["judge", "bulk"].includes(source));
  const seen = { row: card.version, classes: project.classes_version, guidelines: guidelines.version, guess };
  give(card, { value, note: $("note").value.trim() || null, seen }, Boolean(visit));
  drop(card.row);
  if (visit) moveOn();
  after();
}

function give(card, { value, note, seen }, wasVisited) {
  const label = othersOn(card).length > 0;
  const about = { seen: { ...seen, label }, standing: card.standing, settles: label && me.isOwner };
  const key = post("answers", { who: me.name, row: card.row, value, note, ...about });
  given = [...given.slice(1 - MOST_UNDONE), { key, card: { ...card, note }, wasVisited }];
  $("last").textContent = `Row ${card.id}: ${nameOf(value, card)}`;
}

async function moveOn() {
  const left = visit;
  left.cards.shift();
  if (!left.cards.length && left.more) left.cards = (await flush().then(left.more).catch(() => [])).map(withOwnNote);
  if (visit === left && !left.cards.length) endVisit();
  else render();
}

function undo() {
  const last = given.pop();
  if (!last) return;
  undone.add(last.key);
  post("undo", { row: last.card.row, undone: last.key });
  $("last").textContent = `Row ${last.card.id}: undone`;
  reopen(last);
  after();
}

function reopen({ card, wasVisited }) {
  if (wasVisited) (visit ??= { title: "Answer this row again", cards: [], back: "label" }).cards.unshift(card);
  else leaveVisit(), putBack(card);
  go("label");
}

function after() {
  render();
  if (document.activeElement === $("note") || picker.input) focus();
  refill().then(refresh).catch(() => {});
}

/** Take an answer that the server did not count off the list of those to undo. */
function forget(key, fate) {
  const card = given.find((one) => one.key === key)?.card;
  given = given.filter((one) => one.key !== key);
  if (card) $("last").textContent = `Row ${card.id}: ${fate}`;
  return card;
}

outbox.onRefusal.undo = ({ body: { row } }, error) => {
  complain(new Error(`That answer stays. ${error.message}`));
  drop(row);
  render();
};

outbox.onRefusal.answers = async ({ body }, error) => {
  if (undone.has(body.key)) return;
  const known = forget(body.key, "not saved");
  if (error.status === 412) {
    if (await askWhichStands(error.row, body)) give(error.row, body, true);
    return after();
  }
  const card = known ?? (await get(`rows/${body.row}`, { who: me.name }).catch(() => null));
  if (!card) return complain(new Error(`An answer was refused. ${error.message}`));
  complain(new Error(`Your answer to row ${card.id} was refused. ${error.message} The row comes next.`));
  drop(card.row);
  queue.cards.splice(1, 0, { ...card, note: body.note });
  render();
};

outbox.onOutdated = ({ key }) => {
  const card = forget(key, "not counted");
  const row = card ? `Row ${card.id}` : "A row";
  notify(`${row} changed while it was on your screen. Your answer does not count, and it will be asked again.`);
};

export function startVisit(title, cards, back, more) {
  visit = { title, cards: cards.map(withOwnNote), back, more };
  go("label");
}

const withOwnNote = (card) => ({ ...card, note: ownNote(card) });

function leaveVisit() {
  if (shown && shown === visit?.cards[0] && hasNewNote()) {
    complain(new Error(`Your note on row ${shown.id} was not saved, as you gave no answer: “${$("note").value}”`));
  }
  visit = null;
  render();
}

function endVisit() {
  const { back } = visit;
  leaveVisit();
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
    picker = widget.picker(answer);
    picker.show?.(shown);
    $("picker").replaceChildren(...picker.elements);
    for (const [id, keys] of Object.entries(ACTIONS)) {
      $(id).lastElementChild.textContent = $(id).ariaKeyShortcuts = keyFor(keys);
    }
    if (hadFocus) focus();
    $("find-alike").hidden = !can("search");
    if (!isFirst && !$("view-label").hidden && !stopIfMoved(picker.keys)) notify("The classes have changed.");
  },
);
watch(
  () => [project.model, project.encoded, project.strong, project.status, project.done],
  () => {
    const strong = project.strong == null ? "" : `A stronger encoder has read ${Math.floor(100 * project.strong)}% of the rows.`;
    const part = project.encoded ? `The model picks from ${project.encoded.toLocaleString()} random rows while it reads the others.` : strong;
    setText("model", project.done ? "" : project.model ? `${project.model} Rows are drawn at random meanwhile.` : part);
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
  if (project.id) sessionStorage.setItem(project.id, JSON.stringify({ person, holding, given: undoable, note: queue.cards[0]?.note }));
});

export const labelling = {
  undo,
  press,
  start() {
    const stored = JSON.parse(sessionStorage.getItem(project.id));
    person = me.key;
    const kept = stored?.person === person ? stored : null;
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
    stopIfMoved(picker.keys);
  },
  leave: leaveVisit,
};
