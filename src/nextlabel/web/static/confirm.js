// Confirm a screenful of rows that share a guess.

import { $, complain, el, option, setText } from "./dom.js";
import { flush } from "./outbox.js";
import { className, project, watch } from "./project.js";
import { fetchScreenful, screenfulForm } from "./screenful.js";

let turn = 0;

const showRows = screenfulForm("confirm-form", "confirm-last", {
  destination: ({ value }) => ["confirmations", { value }, className(value)],
  done: load,
  undone: (screenful) => (turn++, show(screenful)),
  leave: { words: "Other rows", act: load },
});

function show(screenful) {
  const name = screenful?.cards.length ? className(screenful.value) : null;
  $("confirm-title").replaceChildren(...(name ? ["Are these all ", el("bdi", { class: "named" }, name), "?"] : ["Confirm in bulk"]));
  const about = name && project.classes.find(({ key }) => key === screenful.value)?.description;
  const swept = project.goal ? ", but for any that the goal has taken in hand" : "";
  const none = project.done ? "The goal is met, so no row needs confirming." : `The model is not sure enough of any more rows${swept}. Answer some in Label, and come back.`;
  setText("confirm-state", name ? `${about ? `${about} · ` : ""}Untick any that is not.` : screenful ? none : (project.model ?? "Finding rows…"));
  showRows(name && screenful);
  $("confirm-title").focus({ preventScroll: true });
}

async function load() {
  const mine = ++turn;
  show(null);
  try {
    await flush();
    const found = await fetchScreenful({ value: $("confirm-class").value ? Number($("confirm-class").value) : null });
    if (mine === turn) show(found);
  } catch (error) {
    setText("confirm-state", "");
    complain(error);
  }
}

watch(
  () => project.classes.map(({ key, name }) => [key, name]),
  () => {
    const { value } = $("confirm-class");
    const named = project.classes.map(({ key, name }) => option(key, name));
    $("confirm-class").replaceChildren(option("", "Each class in turn"), ...named);
    if (named.some((one) => one.value === value)) $("confirm-class").value = value;
  },
);
$("confirm-class").addEventListener("change", load);

export const confirm = { enter: load, leave: () => turn++ };
