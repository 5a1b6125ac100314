// A button and a key for each of a few answers.

import { el } from "./dom.js";

export const DIGITS = [..."1234567890"];

/** A class named by a digit has that digit. Others go by their own number where it is free, so
 * that adding or merging a class does not move the rest. */
function assignKeys(classes) {
  const keys = {};
  const choices = [({ name }) => DIGITS.find((digit) => digit === name), ({ key }) => DIGITS[key], () => DIGITS.find((digit) => !(digit in keys))];
  for (const choice of choices) {
    for (const one of classes) {
      const digit = choice(one);
      if (digit && !(digit in keys) && !Object.values(keys).includes(one.key)) keys[digit] = one.key;
    }
  }
  return keys;
}

export function buttons(classes, choose, otherKeys = {}) {
  const keys = { ...assignKeys(classes), ...otherKeys };
  const button = (one) => {
    const key = DIGITS.find((digit) => keys[digit] === one.key);
    return el(
      "button",
      { onclick: () => choose(one.key), "aria-keyshortcuts": key },
      key !== one.name && el("kbd", { "aria-hidden": "true" }, key),
      el("bdi", {}, one.name),
      one.description && el("small", { dir: "auto" }, one.description),
    );
  };
  const areDigits = classes.every(({ name }) => DIGITS.includes(name));
  return {
    elements: [el("div", { class: areDigits ? "buttons short" : "buttons" }, classes.map(button))],
    keys,
    press(key) {
      if (Object.hasOwn(keys, key)) choose(keys[key]);
      return Object.hasOwn(keys, key);
    },
  };
}
