// Two items side by side, and a button for each outcome.

import { buttons } from "../../buttons.js";
import { el } from "../../dom.js";
import { className, project } from "../../project.js";

export const rowsName = "Items";
export const idName = "Items";
export const describe = className;
export const picker = (choose) => buttons(project.classes, choose, { ArrowLeft: 0, ArrowRight: 1 });

export function layout(fields) {
  const item = (title, side) => el("div", {}, el("h3", {}, title), fields(side));
  return [fields(null), el("div", { class: "pair" }, item("First", 0), item("Second", 1))];
}
