// Pictures of figures. Shapes are SVG that stretches, and words are HTML, which does not.

import { el, figure } from "./dom.js";

export const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
/** Rounded outwards, so that the range loses nothing. */
export const span = ({ low, high }) => `${Math.floor(100 * low + 1e-9)}% to ${Math.ceil(100 * high - 1e-9)}%`;

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const canvas = (...shapes) => shape("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": "true" }, ...shapes);
/** A line of no length with round ends, which stays round however the canvas stretches. */
const dot = (x, y) => shape("path", { class: "dot", d: `M${x},${y}h0` });

function placed(side, at, text) {
  const label = el("span", {}, text);
  label.style[side] = `${at}%`;
  return label;
}

/** `points` have `labels` and an `accuracy` with its range. */
export function curve(points) {
  const [first, last] = [points[0], points.at(-1)];
  const lowest = Math.min(...points.map(({ accuracy }) => accuracy.low));
  const step = lowest < 0.5 ? 0.25 : lowest < 0.8 ? 0.1 : 0.05;
  const floor = Math.min(Math.floor(lowest / step) * step, 1 - step);
  const x = (labels) => (100 * labels) / last.labels;
  const y = (share) => (100 * (1 - share)) / (1 - floor);
  const along = (end) => points.map(({ labels, accuracy }) => `${x(labels)},${y(accuracy[end])}`);
  const levels = Array.from({ length: Math.round((1 - floor) / step) + 1 }, (_, at) => floor + at * step);
  const said = ({ labels, accuracy }) => `${percent(accuracy.value)} after ${figure(labels)} labels`;
  return el(
    "div",
    { class: "curve", role: "img", "aria-label": `The model was right on ${said(first)}, and on ${said(last)}.` },
    el("div", { class: "up" }, levels.map((level) => placed("top", y(level), percent(level)))),
    canvas(
      levels.map((level) => shape("path", { class: "rule", d: `M0,${y(level)}H100` })),
      shape("polygon", { class: "range", points: [...along("high"), ...along("low").reverse()].join(" ") }),
      shape("polyline", { class: "line", points: along("value").join(" ") }),
      points.map(({ labels, accuracy }) => dot(x(labels), y(accuracy.value))),
    ),
    el("div", { class: "across" }, el("span", {}, "0"), el("span", {}, "labels it learnt from"), el("span", {}, figure(last.labels))),
  );
}

/** From 0 to `most`. Without a `value`, only the range is drawn. */
export function range({ value, low, high }, most) {
  const x = (share) => (100 * share) / most;
  return canvas(
    shape("path", { class: "rule", d: "M0,50H100" }),
    shape("path", { class: "range", d: `M${x(low)},50H${x(high)}` }),
    value !== null && dot(x(value), 50),
  );
}

export const bar = (count, most) => canvas(shape("path", { class: "filled", d: `M0,50H${(100 * count) / most}` }));
