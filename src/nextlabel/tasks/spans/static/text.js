// A text with its marks drawn, and the character under a pointer.
// A class's name is drawn by the style sheet, so the box holds the text and nothing else.

import { el } from "../../dom.js";
import { className } from "../../project.js";

const GOLDEN_ANGLE = 137.5;
export const hueOf = (key) => String((85 + GOLDEN_ANGLE * key) % 360);

export function draw(box, { text, marks, selection }) {
  const pieces = (start, end) => {
    const [from, to] = [selection?.start ?? end, selection?.end ?? end].map((at) => Math.min(Math.max(at, start), end));
    const selected = from < to && el("span", { class: "selected" }, text.slice(from, to));
    return [text.slice(start, from), selected, text.slice(to, end)].filter(Boolean);
  };
  const all = document.createDocumentFragment();
  let done = 0;
  for (const { start, end, key } of marks) {
    const mark = el("mark", { "data-class": className(key) }, pieces(start, end));
    mark.style.setProperty("--hue", hueOf(key));
    all.append(...pieces(done, start), mark);
    done = end;
  }
  all.append(...pieces(done, text.length));
  box.replaceChildren(all);
}

/** The place of the nearest character, or null if the pointer is not by the text. */
export function characterAt(box, { clientX: x, clientY: y }, text) {
  const caret = document.caretPositionFromPoint?.(x, y);
  const older = caret ? null : document.caretRangeFromPoint?.(x, y);
  const [node, offset] = caret ? [caret.offsetNode, caret.offset] : [older?.startContainer, older?.startOffset];
  if (!node || !box.contains(node) || !text) return null;
  const before = new Range();
  before.setStart(box, 0);
  before.setEnd(node, offset);
  // A caret lies between two characters, and the pointer may be on either.
  const between = before.toString().length;
  const distance = (place) => {
    const gaps = rectangles(box, place).map(({ left, right, top, bottom }) =>
      Math.hypot(Math.max(left - x, x - right, 0), 9 * Math.max(top - y, y - bottom, 0)),
    );
    return Math.min(...gaps);
  };
  const last = between - (text.codePointAt(between - 2) > 0xffff ? 2 : 1);
  return between === text.length || (between && distance(last) < distance(between)) ? last : between;
}

function rectangles(box, place) {
  const nodes = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
  while (nodes.nextNode() && place >= nodes.currentNode.length) place -= nodes.currentNode.length;
  const [node, range] = [nodes.currentNode, new Range()];
  range.setStart(node, place);
  range.setEnd(node, place + (node.data.codePointAt(place) > 0xffff ? 2 : 1));
  return [...range.getClientRects()];
}
