// Add, rename, describe, merge and remove classes.

import { send } from "./api.js";
import { $, complain, counted, el, notify, oneLine, onSubmit, option, prompt, setText } from "./dom.js";
import { newClassCost } from "./goal.js";
import { flush, outbox, patch, showSaved } from "./outbox.js";
import { can, className, project, refresh } from "./project.js";
import { go } from "./views.js";

const fieldId = (key, property) => `class-${key}-${property}`;
/** The class that was just removed, and its place in the list. */
let removed = null;

function field({ key, name }, property, value, attributes) {
  const save = ({ target }) => {
    if (target.value === target.defaultValue) return;
    patch(`classes/${key}`, { [property]: target.value, was: target.defaultValue });
    target.defaultValue = target.value;
    target.ariaInvalid = null;
    flush().then(refresh).catch(() => {});
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && !event.isComposing) save(event);
    if (event.key !== "Escape") return;
    event.target.value = event.target.defaultValue;
    showSaved();
  };
  const about = { id: fieldId(key, property), class: "draft", "aria-label": `The ${property} of ${name}` };
  return el("input", { value: oneLine(value), dir: "auto", ...about, onchange: save, onkeydown, ...attributes });
}

/** The text stays in its field, unsaved, and now stands against what the server has. */
outbox.onRefusal.classes = async ({ path, body: { was, ...edit } }, error) => {
  const [key, [[property, text]]] = [Number(path.split("/")[1]), Object.entries(edit)];
  complain(new Error(`The ${property} “${text}” is not saved. ${error.message}`));
  await refresh().catch(() => {});
  const input = $(fieldId(key, property));
  if (!input) return;
  input.defaultValue = oneLine(project.classes.find((one) => one.key === key)?.[property] ?? was);
  input.value = text;
  input.ariaInvalid = "true";
};

function line(one, at) {
  const [verb, act] = one.labels ? ["Merge", merge] : ["Remove", remove];
  return el(
    "li",
    { class: "bar" },
    field(one, "name", one.name, { maxlength: 300 }),
    field(one, "description", one.description, { maxlength: 5000, placeholder: "What it means" }),
    el("span", { class: "muted" }, counted(one.labels, "label")),
    can("bulk") && !project.screening && button("Split", `Split ${one.name}`, async () => go("explore", one.key)),
    button(verb, `${verb} ${one.name}`, () => act(one, at)),
  );
}

const button = (text, label, act) =>
  el("button", { class: "quiet", "aria-label": label, onclick: () => act().catch(complain) }, text);

function removedLine({ key, name }) {
  const undo = button("Undo", `Undo the removal of ${name}`, () => change("POST", `classes/${key}/restore`));
  return el("li", { class: "bar removed" }, el("span", { role: "status" }, `Removed “${name}”.`), undo);
}

async function merge({ key }) {
  const others = project.classes.filter((one) => one.key !== key);
  $("merge-label").textContent = `Give the labels of “${className(key)}” to`;
  $("merge-into").replaceChildren(option("", ""), ...others.map((one) => option(one.key, one.name)));
  if (await prompt("merge-dialog")) await change("POST", `classes/${key}/merge`, { into: Number($("merge-into").value) });
}

async function remove(one, at) {
  try {
    await change("DELETE", `classes/${one.key}`, null, { ...one, at });
  } catch (error) {
    if (error.status !== 400) throw error;
    complain(error);
    await merge(one); // it has answers, though they may not be any row's label
  }
}

async function change(method, path, body, gone = null) {
  await flush();
  await send(method, path, body);
  removed = gone;
  await render();
  $("class-name").focus({ preventScroll: true });
}

async function render() {
  await flush();
  await refresh();
  const drafts = [...$("class-list").querySelectorAll("input")].filter((one) => one.value !== one.defaultValue);
  const lines = project.classes.map(line);
  setText("class-cost", newClassCost());
  if (removed) lines.splice(removed.at, 0, removedLine(removed));
  $("class-list").replaceChildren(...lines);
  for (const draft of drafts) $(draft.id)?.replaceWith(draft);
}

onSubmit("class-form", async () => {
  const name = $("class-name").value;
  await change("POST", "classes", { name });
  notify(`Added “${name.trim()}”.`);
  if ($("class-name").value === name) $("class-name").value = "";
});

export const classes = { enter: () => render().catch(complain), leave: () => (removed = null) };
