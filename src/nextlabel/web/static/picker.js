// The way to answer that suits the project.
//
// A picker has `elements`, `press(key)` and `keys`, which says what each key answers. One that is
// typed into also has `input` and `show(card)`, and may claim some punctuation in `marks`.

import { DIGITS, buttons } from "./buttons.js";
import { numberField } from "./number.js";
import { project } from "./project.js";
import { typeahead } from "./typeahead.js";

export function pickerFor(choose) {
  const { classes, scale, status } = project;
  if (status.task === "preference") return buttons(classes, choose, { ArrowLeft: 0, ArrowRight: 1 });
  if (status.task === "classes") {
    return (classes.length > 1 && classes.length <= DIGITS.length ? buttons : typeahead)(classes, choose);
  }
  const isRubric = scale?.every(Number.isInteger) && scale[0] >= 0 && scale[1] - scale[0] > 1 && scale[1] <= 9;
  if (!isRubric) return numberField(scale, choose);
  const scores = DIGITS.map(Number).filter((score) => scale[0] <= score && score <= scale[1]).sort();
  return buttons(scores.map((score) => ({ key: score, name: String(score) })), choose);
}
