// The rows leased to this tab: the one on show, and two more so that the next is there at once.

import { send } from "./api.js";
import { flush } from "./outbox.js";
import { me } from "./project.js";

const SIZE = 3;
let refilling = Promise.resolve();
let due = null;

export const hand = { cards: [], isDry: false, failure: null, onChange() {} };

export function drop(row) {
  hand.cards = hand.cards.filter((card) => card.row !== row);
}

export function putBack(card) {
  drop(card.row);
  hand.cards.unshift(card);
}

/** Only with `swap` may the first row go: a key must never land on a row that was not read. */
export function refill({ swap = false, holding = null } = {}) {
  const isQueued = due !== null;
  due = { swap: swap || due?.swap, holding: holding ?? due?.holding };
  if (!isQueued) refilling = refilling.then(flush).then(deal);
  return refilling;
}

async function deal() {
  const { swap, holding: earlier } = due;
  const holding = earlier ?? hand.cards.slice(0, 4 * SIZE).map((card) => card.row);
  due = null;
  try {
    const dealt = await (await send("POST", "hand", { who: me.name, holding, size: SIZE }, 15)).json();
    const has = (cards, row) => cards.some((card) => card.row === row);
    const stays = ({ row }, at) => has(dealt, row) || !holding.includes(row) || (at === 0 && !swap);
    // A row that was held when this was asked, and is not now, has been answered meanwhile.
    const isNew = ({ row }) => !has(hand.cards, row) && (earlier || !holding.includes(row));
    const newer = (card) => dealt.find(({ row, version }) => row === card.row && version > card.version);
    const renewed = (card) => ((swap || card !== hand.cards[0]) && newer(card)) || card;
    hand.cards = [...hand.cards.filter(stays).map(renewed), ...dealt.filter(isNew)];
    Object.assign(hand, { isDry: !dealt.length, failure: null });
  } catch (error) {
    hand.failure = error.message;
  }
  hand.onChange();
}
