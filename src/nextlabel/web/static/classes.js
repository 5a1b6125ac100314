// Add, rename, describe, merge and remove classes.

import { send } from "./api.js";
import { $, complain, counted, el, notify, onSubmit, option, prompt } from "./dom.js";
import { flush } from "./outbox.js";
import { className, project, refresh } from "./project.js";

function line({ key, name, description, labels }) {
  const field = (property, value, attributes) => {
    const onchange = async ({ target }) => {
      if (target.value === target.defaultValue) return;
      await send("PATCH", `classes/${key}`, { [property]: target.value }).then(() => notify("Saved."), complain);
      await refresh();
      target.value = target.defaultValue = project.classes.find((one) => one.key === key)?.[property] ?? "";
    };
    const onkeydown = ({ key, target }) => key === "Escape" && (target.value = target.defaultValue);
    const label = `The ${property} of ${name}`;
    return el("input", { value, dir: "auto", "aria-label": label, onchange, onkeydown, ...attributes });
  };
  const [verb, act] = labels ? ["Merge", merge] : ["Remove", remove];
  const onclick = () => act(key).catch(complain);
  return el(
    "li",
    { class: "bar" },
    field("name", name, { maxlength: 300 }),
    field("description", description, { maxlength: 5000, placeholder: "What it means" }),
    el("span", { class: "muted" }, counted(labels, "label")),
    el("button", { class: "quiet", "aria-label": `${verb} ${name}`, onclick }, verb),
  );
}

async function merge(key) {
  const others = project.classes.filter((one) => one.key !== key);
  $("merge-label").textContent = `Give the labels of “${className(key)}” to`;
  $("merge-into").replaceChildren(option("", ""), ...others.map((one) => option(one.key, one.name)));
  if (await prompt("merge-dialog")) await change("POST", `classes/${key}/merge`, { into: Number($("merge-into").value) });
}

const remove = (key) => change("DELETE", `classes/${key}`);

async function change(...request) {
  await send(...request);
  await render();
  $("class-name").focus();
}

async function render() {
  await flush();
  await refresh();
  $("class-list").replaceChildren(...project.classes.map(line));
}

onSubmit("class-form", async () => {
  await change("POST", "classes", { name: $("class-name").value });
  notify(`Added “${$("class-name").value.trim()}”.`);
  $("class-name").value = "";
});

export const classes = { enter: () => render().catch(complain) };
