// Keys or a type-ahead tick classes, and Enter gives the ticked ones as the answer.

import { DIGITS, buttons } from "../../buttons.js";
import { $, complain, el } from "../../dom.js";
import { className, me, project } from "../../project.js";
import { typeahead } from "../../typeahead.js";

export const describe = (value) => value.map(className).join("; ") || "none applies";

// The ticks are kept on the card, so that they outlast a change to the classes, and come back with an undo.
let card = null;
let redraw = () => {};
const ticked = () => (card?.ticked ?? []).filter((key) => project.classes.some((one) => one.key === key));

/** One's own answer, or else the classes that all of the row's answers have. A judge's are guesses. */
function firstTicks({ answers = [] }) {
  const from = (wanted) => answers.filter(({ source, value }) => source === wanted && value !== null);
  const own = from("person").find(({ who }) => who === me.name);
  const [first = [], ...others] = (own ? [own] : from("person").length ? from("person") : from("import")).map(({ value }) => value);
  return first.filter((key) => others.every((keys) => keys.includes(key)));
}

function toggle(key) {
  const meant = card;
  // A class that is still being added is ticked only if its row is still on show.
  if (key instanceof Promise) return void key.then((made) => card === meant && toggle(made), complain);
  if (card) card.ticked = ticked().includes(key) ? ticked().filter((other) => other !== key) : [...ticked(), key];
  redraw();
}

/** A button for each of a few classes. */
function toggles(classes, done) {
  const inner = buttons(classes, toggle);
  const each = [...inner.elements[0].children];
  return { ...inner, elements: [...inner.elements, done], draw: () => classes.forEach(({ key }, at) => (each[at].ariaPressed = String(ticked().includes(key)))) };
}

/** The button that confirms and the ticked classes, above a type-ahead that takes one after another. */
function chips(classes, confirm, done) {
  const inner = typeahead(classes, toggle);
  const row = el("div", { class: "bar chips", role: "group", "aria-label": "Ticked classes", "aria-live": "polite" });
  const chip = (key) =>
    el("button", { "aria-label": `Untick ${className(key)}`, onclick: () => toggle(key) }, el("bdi", {}, className(key)), " ×");
  const steer = (event) => {
    const isIdle = !inner.input.value && !inner.input.getAttribute("aria-activedescendant");
    if (!isIdle || event.isComposing || event.repeat) return;
    if (event.key === "Enter") confirm();
    else if (event.key === "Backspace" && ticked().length) toggle(ticked().at(-1));
    else return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  inner.input.addEventListener("keydown", steer, true);
  inner.input.placeholder = "Type part of a class, and Enter ticks it";
  function draw() {
    const hadFocus = row.contains(document.activeElement) || inner.elements[1] === document.activeElement;
    row.replaceChildren(...ticked().map(chip));
    inner.show({ guesses: card?.guesses?.flat() });
    if (hadFocus) inner.input.focus();
  }
  return { ...inner, elements: [el("div", { class: "bar" }, done, row), ...inner.elements], draw };
}

export function picker(choose) {
  const { classes } = project;
  const confirm = () => choose(ticked().sort((a, b) => a - b));
  const words = el("span");
  const done = el("button", { class: "primary", "aria-keyshortcuts": "Enter", onclick: confirm }, words, " ", el("kbd", { "aria-hidden": "true" }, "Enter"));
  const inner = classes.length && classes.length <= DIGITS.length ? toggles(classes, done) : chips(classes, confirm, done);
  redraw = () => {
    inner.draw();
    words.textContent = ticked().length ? `Confirm ${ticked().length}` : "None applies";
  };
  return {
    elements: inner.elements,
    input: inner.input,
    keys: { ...inner.keys, Enter: "confirm" },
    show(shown) {
      card = shown;
      if (card) card.ticked ??= firstTicks(card);
      redraw();
    },
    press(key) {
      // On any other control, such as Skip, Enter is that control's.
      const focused = document.activeElement;
      const isOurs = focused === document.body || focused === $("card") || ($("picker").contains(focused) && !focused.closest(".chips"));
      if (key === "Enter") return isOurs && (confirm(), true);
      const isTaken = inner.press(key);
      if (isTaken && !isOurs) $("card").focus({ preventScroll: true });
      return isTaken;
    },
  };
}
