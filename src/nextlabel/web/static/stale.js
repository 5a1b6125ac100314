// An answer was held back, because someone else's reached the row while it was on this screen.

import { briefCard } from "./card.js";
import { $, el, prompt } from "./dom.js";
import { me, nameOf } from "./project.js";

let asking = Promise.resolve();

/** Show both answers, one row at a time. Resolves to whether the person insists on theirs. */
export function askWhichStands(card, given) {
  return (asking = asking.then(() => ask(card, given)));
}

function ask(card, { value, note }) {
  $("stale-row").replaceChildren(...briefCard(card));
  const yours = [el("b", {}, nameOf(value, card)), note && el("bdi", {}, ` – ${note}`)].filter(Boolean);
  $("stale-mine").replaceChildren(...yours);
  $("stale-insist").textContent = me.isOwner && value !== null ? "Replace it with mine" : "Give mine too";
  return prompt("stale-dialog");
}
