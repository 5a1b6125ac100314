// A button for each score of a short rubric, and else a field for a number.

import { DIGITS, buttons } from "../../buttons.js";
import { $, complain, el } from "../../dom.js";
import { project } from "../../project.js";

export const describe = String;

export function picker(choose) {
  const { scale } = project;
  const isRubric = scale?.every(Number.isInteger) && scale[0] >= 0 && scale[1] - scale[0] > 1 && scale[1] <= 9;
  if (!isRubric) return numberField(scale, choose);
  const scores = DIGITS.map(Number).filter((score) => scale[0] <= score && score <= scale[1]).sort();
  return buttons(scores.map((score) => ({ key: score, name: String(score) })), choose);
}

function numberField(scale, choose) {
  const range = scale ? ` from ${scale[0]} to ${scale[1]}` : "";
  const input = el("input", {
    "aria-label": `A number${range}`,
    placeholder: `Type a number${range}, then press Enter`,
    autocomplete: "off",
  });

  function accept(number) {
    $("trouble").textContent = "";
    choose(number);
  }

  function submit(event) {
    event.preventDefault();
    const text = input.value.trim();
    const isAmbiguous = /^[+-]?[1-9]\d{0,2},\d{3}$/.test(text);
    const number = text && !isAmbiguous ? Number(text.replace(",", ".")) : NaN;
    if (Math.abs(number) < 1e150 && (!scale || (scale[0] <= number && number <= scale[1]))) accept(number);
    else if (text) complain(new Error(`“${text}” is not a plain number${range}.`));
  }

  return {
    elements: [el("form", { class: "bar", onsubmit: submit }, input, el("button", { class: "primary" }, "Answer"))],
    input,
    marks: ".,",
    keys: {},
    show: () => (input.value = ""),
    press: () => false,
  };
}
