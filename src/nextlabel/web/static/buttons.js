// A button and a key for each of a few classes.

import { el } from "./dom.js";

export const DIGITS = [..."1234567890"];
const DOUBLE_CLICK_MS = 200;

export function buttons(classes, choose) {
  const areDigits = classes.every(({ name }) => DIGITS.includes(name));
  // By the class's own number where possible, so that a merge does not move the others' keys.
  const areStable = classes.every(({ key }) => key < DIGITS.length);
  const keyOf = (one, at) => (areDigits ? one.name : DIGITS[areStable ? one.key : at]);
  let clickedAt = 0;
  const button = (one, at) => {
    const onclick = ({ timeStamp }) => {
      if (timeStamp - clickedAt > DOUBLE_CLICK_MS) choose(one.key);
      clickedAt = timeStamp;
    };
    return el(
      "button",
      { onclick, "aria-keyshortcuts": keyOf(one, at) },
      !areDigits && el("kbd", { "aria-hidden": "true" }, keyOf(one, at)),
      el("bdi", {}, one.name),
      one.description && el("small", { dir: "auto" }, one.description),
    );
  };
  return {
    elements: [el("div", { class: areDigits ? "buttons short" : "buttons" }, classes.map(button))],
    press(key) {
      const chosen = classes.find((one, at) => keyOf(one, at) === key);
      if (chosen) choose(chosen.key);
      return Boolean(chosen);
    },
  };
}
