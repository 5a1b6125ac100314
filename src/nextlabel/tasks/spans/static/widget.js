// Select words by mouse, touch or keyboard, give them a class, and confirm the row.
// Places here count UTF-16 units, as strings and the DOM do. Values count code points.

import { get } from "../../api.js";
import { DIGITS, buttons } from "../../buttons.js";
import { $, complain, el } from "../../dom.js";
import { className, project } from "../../project.js";
import { typeahead } from "../../typeahead.js";
import { Marking } from "./marking.js";
import { characterAt, draw, hueOf } from "./text.js";

document.head.append(el("link", { rel: "stylesheet", href: import.meta.resolve("./widget.css") }));

const markedField = (card) => card.fields.find((field) => field.side === 0);
const boxes = new WeakMap();
const heard = el("span", { class: "heard", role: "status" });
const partsButton = button("Part of a word", "p", toggleParts);
/** The row on show, and its marks once the whole text is here. */
let card = null;
let marking = null;
let byCharacter = false;
let answer = null;

export function describe(value, about) {
  const characters = [...((about && markedField(about)?.text) ?? "")];
  const words = (start, end) => (end <= characters.length ? characters.slice(start, end).join("") : `${start}–${end}`);
  return value.map(([start, end, key]) => `${className(key)}: ${words(start, end)}`).join("; ") || "no span";
}

export function layout(fields, own) {
  const box = el("div", { class: "marked", dir: "auto", onpointerdown: startDrag, onpointerup: tap });
  boxes.set(own.fields, box);
  return [box, fields(null)];
}

/** What an undo brought back, or the spans that all of the row's answers have, or the model's guess. */
function firstValue({ draft, answers = [], guesses = [] }) {
  const said = answers.filter(({ value }) => value !== null);
  const peoples = said.filter(({ source }) => source === "person");
  const [first, ...others] = (peoples.length ? peoples : said).map(({ value }) => value);
  const shared = first?.filter((span) => others.every((spans) => spans.map(String).includes(String(span))));
  const value = draft ?? shared ?? guesses[0] ?? [];
  return value.filter(([, , key]) => project.classes.some((one) => one.key === key));
}

async function show(next) {
  if (next && next === card) return redraw();
  [card, marking] = [next, null];
  if (!next) return;
  const field = markedField(next);
  if (field.cut) {
    boxes.get(next.fields).textContent = "Loading the whole text…";
    Object.assign(field, markedField(await get(`rows/${next.row}`, { whole: true })));
    if (card !== next) return;
  }
  marking = new Marking(field.text ?? "", firstValue(next));
  redraw();
}

function redraw() {
  if (!marking) return;
  draw(boxes.get(card.fields), marking);
  const mark = marking.selectedMark;
  heard.textContent = marking.selectedText + (mark ? `, ${className(mark.key)}` : "");
}

function change(act) {
  if (!marking) return;
  $("trouble").textContent = "";
  act();
  card.draft = marking.value;
  redraw();
}

function mark(key) {
  if (marking && !marking.selection) return complain(new Error("First select some words, and then choose their class."));
  change(() => marking.mark(key));
  backToTheText();
}

function confirm() {
  if (!marking) return;
  if (marking.selection && !marking.selectedMark) {
    return complain(new Error("Choose a class for the selected words, or unselect them with Escape or a tap."));
  }
  card.draft = marking.value;
  answer(marking.value);
}

function toggleParts() {
  partsButton.ariaPressed = String((byCharacter = !byCharacter));
}

function backToTheText() {
  if (document.activeElement?.matches("#picker button")) $("card").focus({ preventScroll: true });
}

function startDrag(down) {
  const box = down.currentTarget;
  const first = marking && down.pointerType !== "touch" && !down.button ? characterAt(box, down, marking.text) : null;
  if (first === null) return;
  const fine = byCharacter || down.altKey;
  const from = down.shiftKey && marking.selection ? marking.anchor : first;
  const select = (place) => change(() => marking.select(from, place, fine));
  if (down.shiftKey || fine) select(first);
  else change(() => marking.selectAt(first));
  box.setPointerCapture(down.pointerId);
  box.onpointermove = (move) => {
    const place = Math.hypot(move.x - down.x, move.y - down.y) > 3 ? characterAt(box, move, marking.text) : null;
    if (place !== null) select(place);
  };
  box.onlostpointercapture = () => (box.onpointermove = null);
}

/** A finger that drags scrolls the text, so a first tap starts a span and a second ends it. */
function tap(event) {
  const place = marking && event.pointerType === "touch" ? characterAt(event.currentTarget, event, marking.text) : null;
  if (place === null) return;
  const { selection, selectedMark, anchor } = marking;
  change(() => {
    if (selection && selection.start <= place && place < selection.end) marking.unselect();
    else if (selection && !selectedMark) marking.select(anchor, place, byCharacter);
    else if (byCharacter) marking.select(place, place, true);
    else marking.selectAt(place);
  });
}

/** These keys are heard before the page's own, since they may repeat or come with Shift. */
function steer(event) {
  const { key, target } = event;
  const isTyping = target.matches("input, textarea, select") && !(target.matches("#picker input") && !target.value);
  const isElsewhere = $("view-label").hidden || document.querySelector("dialog[open]");
  if (!marking || isTyping || isElsewhere || event.isComposing || event.ctrlKey || event.metaKey) return;
  const box = boxes.get(card.fields);
  const step = { ArrowRight: 1, ArrowLeft: -1 }[key] * (box.matches(":dir(rtl)") ? -1 : 1);
  const jump = target.matches("input") ? undefined : { ArrowDown: 1, ArrowUp: -1 }[key];
  if (step && !event.altKey) change(() => marking.step(step, event.shiftKey, byCharacter));
  else if (jump && marking.marks.length) change(() => marking.jump(jump));
  else if (key === "Backspace" || key === "Delete") event.repeat || change(() => marking.unmark());
  else if (key === "Escape" && marking.selection) change(() => marking.unselect());
  else if (key === "Enter" && !target.matches("button, a, summary") && !target.getAttribute("aria-activedescendant")) {
    if (!event.repeat) confirm();
  } else return;
  box.querySelector(".selected")?.scrollIntoView({ block: "nearest" });
  event.preventDefault();
  event.stopPropagation();
}
addEventListener("keydown", steer, true);

function button(name, key, act, kind) {
  const onclick = ({ detail }) => {
    if (detail < 2 || act !== confirm) act(); // a double click must not confirm the next row too
    backToTheText();
  };
  return el("button", { onclick, class: kind, "aria-keyshortcuts": key }, name, " ", el("kbd", { "aria-hidden": "true" }, key));
}

export function picker(choose) {
  const { classes } = project;
  const chooser = (classes.length && classes.length <= DIGITS.length ? buttons : typeahead)(classes, (key) => {
    const asked = marking;
    chooser.show?.(null);
    // A class that is being added comes as a promise.
    if (key instanceof Promise) key.then((added) => marking === asked && mark(added), complain);
    else mark(key);
  });
  chooser.elements[0].querySelectorAll("button").forEach((one, at) => one.style.setProperty("--hue", hueOf(classes[at].key)));
  partsButton.ariaPressed = String(byCharacter);
  partsButton.lastChild.hidden = Boolean(chooser.input);
  answer = choose;
  const actions = [
    button("Confirm", "Enter", confirm, "primary"),
    button("Unmark", "Delete", () => change(() => marking.unmark())),
    partsButton,
    el("span", { class: "muted small how" }, "Drag over words, or select them with ← → and Shift. ↑ ↓ go to a mark."),
    el("span", { class: "muted small how touch" }, "Tap a span's first and last word, then its class."),
    heard,
  ];
  return {
    ...chooser,
    elements: [el("div", { class: "span-classes" }, chooser.elements), el("div", { class: "bar span-actions" }, actions)],
    show(next) {
      chooser.show?.(null);
      show(next).catch(complain);
    },
    press: (key) => (key === "p" && !chooser.input ? (toggleParts(), true) : chooser.press(key)),
  };
}
