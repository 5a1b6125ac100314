// The rows leased to this tab: the one on show, and two more so that the next is there at once.

import { send } from "./api.js";
import { flush } from "./outbox.js";
import { me } from "./project.js";

const SIZE = 3;
let refilling = Promise.resolve();
let due = null;

export const queue = { cards: [], isExhausted: false, failure: null, onChange() {} };

export function drop(row) {
  queue.cards = queue.cards.filter((card) => card.row !== row);
}

export function putBack(card) {
  drop(card.row);
  queue.cards.unshift(card);
}

/** Only with `swap` may the first row go: a key must never land on a row that was not read. */
export function refill({ swap = false, holding = null } = {}) {
  const isQueued = due !== null;
  due = { swap: swap || due?.swap, holding: holding ?? due?.holding };
  if (!isQueued) refilling = refilling.then(flush).then(fetchRows);
  return refilling;
}

async function fetchRows() {
  const { swap, holding: earlier } = due;
  const holding = earlier ?? queue.cards.slice(0, 4 * SIZE).map((card) => card.row);
  due = null;
  try {
    const assigned = await (await send("POST", "hand", { who: me.name, holding, size: SIZE }, 15)).json();
    const has = (cards, row) => cards.some((card) => card.row === row);
    const stays = ({ row }, at) => has(assigned, row) || !holding.includes(row) || (at === 0 && !swap);
    // A row that was held when this was asked, and is not now, has been answered meanwhile.
    const isNew = ({ row }) => !has(queue.cards, row) && (earlier || !holding.includes(row));
    const newer = (card) => assigned.find(({ row, version }) => row === card.row && version > card.version);
    const renewed = (card) => ((swap || card !== queue.cards[0]) && newer(card)) || card;
    queue.cards = [...queue.cards.filter(stays).map(renewed), ...assigned.filter(isNew)];
    Object.assign(queue, { isExhausted: !assigned.length, failure: null });
  } catch (error) {
    queue.failure = error.message;
  }
  queue.onChange();
}
