// Answers so far, and the queue of rows on which people disagree.

import { get } from "./api.js";
import { $, complain, counted, option } from "./dom.js";
import { startVisit } from "./labelling.js";
import { listing } from "./listing.js";
import { project, watch } from "./project.js";
import { current } from "./views.js";

const load = listing("history", "history", () => ({
  only: $("history-only").value,
  value: $("history-class").value,
}));

async function settle() {
  const seen = new Set();
  const next = async () => {
    const { rows } = await get("history", { only: "conflicts" });
    const card = rows.find(({ row }) => !seen.has(row));
    seen.add(card?.row);
    return card ? [await get(`rows/${card.row}`)] : [];
  };
  const cards = await next();
  if (cards.length && current === "history") startVisit("People disagree here. Skip leaves it for later.", cards, "history", next);
}

$("history-filters").addEventListener("change", load);
$("settle").addEventListener("click", () => settle().catch(complain));
watch(
  () => project.status.conflicts,
  () => {
    $("settle").hidden = !project.status.conflicts;
    $("settle").textContent = `Settle ${counted(project.status.conflicts, "conflict")}`;
  },
);
watch(
  () => project.classes.map(({ key, name }) => [key, name]),
  () => {
    $("history-class").replaceChildren(option("", "any"), ...project.classes.map((one) => option(one.key, one.name)));
    $("history-class").parentElement.hidden = !project.classes.length;
  },
);

export const history = {
  /** `only` is one of the choices under "Show". */
  enter(only) {
    if (only) [$("history-only").value, $("history-class").value] = [only, ""];
    load();
  },
};
