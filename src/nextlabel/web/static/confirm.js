// Confirm a screenful of rows that share a guess.

import { $, complain, el, notify, option, setText } from "./dom.js";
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

function whyNone() {
  if (project.done) return "The goal is met, so no row needs confirming.";
  if (project.classes.length < 2) return "Rows are confirmed here once there are two classes. Explore helps to find them.";
  const checking = project.goal ? ", or the goal is checking its guesses already" : "";
  return `No rows to confirm just now: the model is unsure of the rest${checking}. Go on in Label.`;
}

function show(screenful) {
  const name = screenful?.cards.length ? className(screenful.value) : null;
  $("confirm-title").replaceChildren(...(name ? ["Are these all ", el("bdi", { class: "named" }, name), "?"] : ["Confirm in bulk"]));
  const about = name && project.classes.find(({ key }) => key === screenful.value)?.description;
  setText("confirm-state", name ? `${about ? `${about} · ` : ""}Untick any that is not.` : screenful ? whyNone() : (project.model ?? "Finding rows…"));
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
  (isFirst) => {
    const { value } = $("confirm-class");
    const named = project.classes.map(({ key, name }) => option(key, name));
    $("confirm-class").replaceChildren(option("", "Each class in turn"), ...named);
    if (named.some((one) => one.value === value)) $("confirm-class").value = value;
    if (isFirst || $("view-confirm").hidden) return;
    // The question on the screen may now name another class than the one that would be given.
    notify("The classes have changed.");
    load();
  },
);
$("confirm-class").addEventListener("change", load);

export const confirm = { enter: load, leave: () => turn++ };
