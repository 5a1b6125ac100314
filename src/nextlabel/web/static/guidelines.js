// The guidelines beside the row: read any version, or save a new one.

import { get, send } from "./api.js";
import { $, notify, onSubmit, option } from "./dom.js";
import { showSaved } from "./outbox.js";
import { project, refresh, watch } from "./project.js";

const NONE = "None yet. Write down how to decide the hard cases, so that everyone answers alike.";
let versions = {};
let failures = 0;
/** The latest version that the person who edits has been shown. */
let edited = 0;

/** The version that is on the screen. */
export const guidelines = { version: 0 };
const latest = () => Object.keys(versions).length;

function show() {
  guidelines.version = Number($("guidelines-version").value);
  const text = versions[guidelines.version];
  $("guidelines").textContent = text || NONE;
  $("guidelines").className = text ? "" : "muted";
}

/** Start to edit a text, or without one, stop. */
function edit(text = null) {
  const isEditing = text !== null;
  $("guidelines-text").value = $("guidelines-text").defaultValue = text ?? "";
  $("guidelines-form").hidden = !isEditing;
  $("guidelines").hidden = $("guidelines-edit").hidden = isEditing;
  $("guidelines-clash").hidden = true;
  $(isEditing ? "guidelines-text" : "card").focus();
  showSaved();
}

async function load() {
  const before = latest();
  versions = await get("guidelines");
  if (latest() === before && before) return;
  const numbers = Object.keys(versions).reverse();
  $("guidelines-version").replaceChildren(...numbers.map((number) => option(number, `Version ${number}`)));
  $("guidelines-version").hidden = !numbers.length;
  show();
}

/** Their text stays above the field, so that the two can be joined. */
function showClash() {
  edited = latest();
  $("guidelines").hidden = $("guidelines-clash").hidden = false;
  $("guidelines-version").value = edited;
  show();
}

watch(
  () => [project.guidelines, failures],
  (isFirst) => {
    const announce = () => !isFirst && latest() && notify(`The guidelines are now at version ${latest()}.`);
    load().then(announce, () => failures++);
  },
);
$("guidelines-version").addEventListener("change", show);
$("guidelines-cancel").addEventListener("click", () => edit());
$("guidelines-edit").addEventListener("click", () => {
  edited = latest();
  edit(versions[guidelines.version] ?? "");
});
$("to-guidelines").addEventListener("click", () => $("guidelines-title").scrollIntoView());
onSubmit("guidelines-form", async () => {
  try {
    await send("POST", "guidelines", { text: $("guidelines-text").value, replaces: edited });
  } catch (error) {
    if (error.isFinal) await load();
    if (error.isFinal && latest() > edited) return showClash();
    throw new Error(`The guidelines are not saved. ${error.message}`);
  }
  edit();
  await refresh();
});
