// Digits toggle tags, and Enter answers.

import { el } from "../../dom.js";
import { className, project } from "../../project.js";

export const describe = (value) => value.map((tag) => className(tag.class)).join(" and ") || "no tag";

export function picker(choose) {
  const boxes = project.classes.map(({ key }) => el("input", { type: "checkbox", value: key }));
  return {
    elements: boxes.map((box) => el("label", {}, box, className(Number(box.value)))),
    keys: { Enter: [] },
    show: () => boxes.forEach((box) => (box.checked = false)),
    press(key) {
      if (key === "Enter") choose(boxes.filter((box) => box.checked).map((box) => ({ class: Number(box.value) })));
      else boxes[key - 1]?.click();
      return true;
    },
  };
}
