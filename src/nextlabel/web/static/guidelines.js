// The guidelines beside the row: read any version, or save a new one.

import { get, send } from "./api.js";
import { $, complain, notify, onSubmit, option } from "./dom.js";
import { project, refresh, watch } from "./project.js";

const NONE = "None yet. Write down how to decide the hard cases, so that everyone answers alike.";
let versions = {};
let edited = 0;

/** The latest version that this page has shown. */
export const guidelines = { version: 0 };

function show() {
  const text = versions[$("guidelines-version").value];
  $("guidelines").textContent = text || NONE;
  $("guidelines").className = text ? "" : "muted";
}

function edit(isEditing) {
  $("guidelines-form").hidden = !isEditing;
  $("guidelines").hidden = $("guidelines-edit").hidden = isEditing;
  $(isEditing ? "guidelines-text" : "card").focus();
}

async function load(isFirst) {
  versions = await get("guidelines");
  const numbers = Object.keys(versions).reverse();
  $("guidelines-version").replaceChildren(...numbers.map((number) => option(number, `Version ${number}`)));
  $("guidelines-version").hidden = !numbers.length;
  show();
  guidelines.version = numbers.length;
  if (!isFirst) notify(`The guidelines are now at version ${project.guidelines}.`);
}

watch(
  () => project.guidelines,
  (isFirst) => load(isFirst).catch(complain),
);
$("guidelines-version").addEventListener("change", show);
$("guidelines-cancel").addEventListener("click", () => edit(false));
$("guidelines-edit").addEventListener("click", () => {
  edited = project.guidelines;
  $("guidelines-text").value = versions[$("guidelines-version").value] ?? "";
  edit(true);
});
onSubmit("guidelines-form", async () => {
  try {
    await send("POST", "guidelines", { text: $("guidelines-text").value, replaces: edited });
  } finally {
    await refresh();
    edited = project.guidelines;
  }
  edit(false);
});
