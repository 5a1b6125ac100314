// A list of rows, any of which opens to be answered.

import { get } from "./api.js";
import { briefCard } from "./card.js";
import { $, complain, counted, el } from "./dom.js";
import { startVisit } from "./labelling.js";
import { flush } from "./outbox.js";
import { me } from "./project.js";
import { current } from "./views.js";

/** Gives a function that loads the list. Back from a row, the keyboard goes on from its place. */
export function listing(view, path, query) {
  const box = $(`${view}-results`);
  let opened = null;
  let turn = 0;

  async function open(card, at) {
    opened = at;
    const whole = await get(`rows/${card.row}`, { who: me.name });
    if (current !== view || opened !== at) return; // the person has gone on meanwhile
    startVisit(whole.answers.length ? "Correct this row." : "Label this row.", [whole], view);
  }

  async function load(focusAt = opened) {
    const [mine, cards] = [++turn, []];
    opened = null;
    await flush();
    let found;
    do {
      found = await get(path, { ...query(), who: me.name, start: cards.length });
      cards.push(...found.rows);
    } while (cards.length <= (focusAt ?? -1) && cards.length < found.total);
    if (mine !== turn) return;
    const line = (card, at) =>
      el("li", {}, el("button", { onclick: () => open(card, at).catch(complain) }, briefCard(card)));
    const more = el("button", { onclick: () => load(cards.length).catch(complain) }, "Show more");
    box.replaceChildren(
      el("p", { class: "muted", role: "status" }, counted(found.total, "row")),
      el("ul", { class: "listing" }, cards.map(line)),
      cards.length < found.total ? more : "",
    );
    if (focusAt !== null) box.querySelectorAll("li button")[Math.min(focusAt, cards.length - 1)]?.focus();
  }

  $(`view-${view}`).addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || event.target.matches("select")) return;
    const all = [...box.querySelectorAll("button")];
    all[all.indexOf(event.target) + step]?.focus();
    event.preventDefault();
  });
  return () => load().catch(complain);
}
