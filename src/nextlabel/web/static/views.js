// Which view is on show. Each has `enter`, and perhaps `leave`.

import { $, el } from "./dom.js";

export const views = {};
export let current = null;

export function go(name, ...given) {
  if (name !== current) views[current]?.leave?.();
  if (location.hash !== `#${name}`) history[current ? "pushState" : "replaceState"](null, "", `#${name}`);
  current = name;
  for (const one of Object.keys(views)) $(`view-${one}`).hidden = one !== name;
  for (const link of $("views").children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  $(`view-${name}`).querySelector("h2[tabindex]")?.focus();
  views[name].enter(...given);
}

/** A link to a view, whose `enter` gets what is `given`. */
export function linkTo(name, text, ...given) {
  return el("a", { href: `#${name}`, onclick: (event) => (event.preventDefault(), go(name, ...given)) }, text);
}

export function goByAddress() {
  const name = location.hash.slice(1);
  go(Object.hasOwn(views, name) ? name : "label");
}

export function goBy(steps) {
  const isListed = (name) => name === current || $("views").querySelector(`[href="#${name}"]`).checkVisibility();
  const names = Object.keys(views).filter(isListed);
  go(names.at((names.indexOf(current) + steps) % names.length));
}
