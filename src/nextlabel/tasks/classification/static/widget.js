// A button for each of a few classes, and a type-ahead for many.

import { DIGITS, buttons } from "../../buttons.js";
import { className, project } from "../../project.js";
import { typeahead } from "../../typeahead.js";

export const describe = className;

export function picker(choose) {
  const { classes } = project;
  return (classes.length > 1 && classes.length <= DIGITS.length ? buttons : typeahead)(classes, choose);
}
