// Answers and edits wait here, in the browser's storage, until the server has them on disk.

import { SERVER, send } from "./api.js";
import { $, counted, setText } from "./dom.js";
import { me, project } from "./project.js";

const RETRY_MS = 1000;
const SLOW_MS = 2000;
const tab = crypto.getRandomValues(new Uint32Array(2)).join("-");
const own = new Map();
let clock = 0;
let flushing = null;
/** What became of everything sent since the person last acted. */
let outcome = "";

/** `onRefusal` has a handler for each first part of a path. */
export const outbox = { onRefusal: {}, onOutdated() {} };

/** What was given under a personal link is sent only under that person's. */
const shelf = () => (me.isInvited ? `${project.id} ${JSON.stringify(me.key)}/` : `${project.id}/`);
const entryOf = (name) => JSON.parse(own.get(name) ?? localStorage.getItem(name));

/** Any tab sends what another left behind: the server passes over a key that it has seen. */
function waiting() {
  const stored = Object.keys(localStorage).filter((name) => name.startsWith(shelf()));
  return [...new Set([...stored, ...own.keys()])].sort();
}

export const post = (path, fields) => enqueue((key) => ({ path, body: { key, ...fields } }));
export const patch = (path, body) => enqueue(() => ({ method: "PATCH", path, body }));

function enqueue(request) {
  clock = Math.max(clock + 1, Date.now());
  const key = `${clock}-${tab}`;
  const [name, entry] = [shelf() + key, JSON.stringify(request(key))];
  own.set(name, entry);
  outcome = "Saved";
  flush();
  showSaved();
  try {
    localStorage.setItem(name, entry);
  } catch {
    // Storage is full. The answer is still sent, and leaving the page meanwhile is queried.
  }
  return key;
}

/** Resolves once nothing is waiting, however long that takes. */
export function flush() {
  flushing ??= drain().finally(() => (flushing = null));
  return flushing;
}

async function drain() {
  // The next row is drawn first: sending wakes the server, which competes for the processor.
  if (own.size) await new Promise((resolve) => setTimeout(resolve));
  for (let name; (name = waiting()[0]); ) {
    const entry = entryOf(name);
    const slow = setTimeout(showUnsaved, SLOW_MS, `The ${SERVER} is slow to reply.`);
    const saved = ({ headers }) => void (headers.has("nextlabel-outdated") && outbox.onOutdated(entry.body));
    const error = entry && (await send(entry.method ?? "POST", entry.path, entry.body, 15).then(saved, (e) => e));
    clearTimeout(slow);
    if (error && !error.isFinal) {
      showUnsaved(error.status === 401 ? "" : error.message);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      continue;
    }
    own.delete(name);
    localStorage.removeItem(name);
    outcome = error ? "Not saved" : outcome || "Saved";
    if (error) outbox.onRefusal[entry.path.split("/")[0]](entry, error);
  }
  setText("unsaved", "");
  showSaved();
}

function showUnsaved(cause) {
  const names = waiting();
  const what = counted(names.length, names.some((name) => entryOf(name)?.method) ? "change" : "answer");
  setText("unsaved", `${what} not saved yet. ${cause} This browser keeps trying, even after a reload.`);
  showSaved();
}

/** A field of the class `draft` has what is saved as its default value. */
const hasDraft = () => [...document.querySelectorAll(".draft")].some((one) => one.value !== one.defaultValue);

/** "Saved" speaks of all that the person has given or typed. */
export function showSaved() {
  const settled = outcome === "Saved" && hasDraft() ? "" : outcome;
  setText("saved", $("unsaved").textContent ? "Not saved" : waiting().length ? "Saving…" : settled);
}

addEventListener("input", showSaved);
// A refusal stays on show until the person does something else.
for (const type of ["click", "keydown"]) {
  addEventListener(type, () => outcome === "Not saved" && ((outcome = ""), showSaved()), true);
}
addEventListener("beforeunload", (event) => {
  if ($("unsaved").textContent || own.size || hasDraft()) event.preventDefault();
});
