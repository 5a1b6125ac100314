// What stands in place of a row when there is none for this person.

import { SERVER, get } from "./api.js";
import { $, counted, el } from "./dom.js";
import { me, project } from "./project.js";
import { linkTo } from "./views.js";

let turn = 0;

function duration(seconds) {
  const [unit, size] = Object.entries({ day: 86_400, hour: 3600 }).find(([, size]) => seconds > 2 * size) ?? ["minute", 60];
  return counted(Math.ceil(seconds / size), unit);
}

function lines({ out, seconds, second_opinions, conflicts, skipped }) {
  const back = `Any that are abandoned come back here by themselves, within ${duration(seconds)}.`;
  return [
    out && [`${counted(out, "row")} out with others, on sheets or in other tabs. ${back}`],
    second_opinions && [`${counted(second_opinions, "row")} waiting for someone else's second opinion.`],
    conflicts && [
      `${counted(conflicts, "row")} on which people disagree. `,
      me.isOwner ? linkTo("history", "Settle them in History", "conflicts") : "An owner settles them.",
    ],
    skipped && [`${counted(skipped, "row")} skipped. `, linkTo("history", "History lists them", "skipped")],
  ].filter(Boolean);
}

function show(title, paragraphs = []) {
  const message = el("div", { class: "rest" }, el("h2", {}, title), paragraphs.map((parts) => el("p", {}, parts)));
  if (message.textContent !== $("card").textContent) $("card").replaceChildren(message);
}

export function showWaiting(cause) {
  turn++;
  show(`Waiting for the ${SERVER}…`, cause ? [[cause]] : []);
}

/** `isStillEmpty()` says whether the place is still without a row. */
export async function showRemaining(isStillEmpty) {
  if (!$("card").querySelector(".rest")) showWaiting();
  const mine = ++turn;
  const left = await get("remaining").catch(() => null);
  if (!left || mine !== turn || !isStillEmpty()) return;
  if (left.done) return show("Done.", [["No more answers are needed."]]);
  const open = lines(left);
  if (open.length) return show("Nothing for you just now. Still open:", open);
  if (!left.finished && project.goal) return show("Choosing the next rows…", [["The goal is not met yet."]]);
  if (!left.finished) return show("No row is waiting for an answer.", [[linkTo("progress", "See where the project stands")]]);
  show("Every row is labelled.", me.isOwner ? [[linkTo("progress", "Export the labels")]] : []);
}
