// Answers wait here, in the browser's storage, until the server has them on disk.

import { send } from "./api.js";
import { $, counted, setText } from "./dom.js";
import { project } from "./project.js";

const RETRY_MS = 1000;
const SLOW_MS = 2000;
const tab = crypto.getRandomValues(new Uint32Array(2)).join("-");
const own = new Map();
let clock = 0;
let flushing = null;

export const outbox = { onRefusal() {}, onOutdated() {} };
export const isEmpty = () => !waiting().length;

/** Any tab sends what another left behind: the server passes over a key that it has seen. */
function waiting() {
  const stored = Object.keys(localStorage).filter((name) => name.startsWith(`${project.id}/`));
  return [...new Set([...stored, ...own.keys()])].sort();
}

export function post(path, fields) {
  clock = Math.max(clock + 1, Date.now());
  const key = `${clock}-${tab}`;
  const [name, entry] = [`${project.id}/${key}`, JSON.stringify({ path, body: { key, ...fields } })];
  own.set(name, entry);
  flush();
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
  for (let name; (name = waiting()[0]); ) {
    setText("saved", "Saving…");
    const entry = JSON.parse(own.get(name) ?? localStorage.getItem(name));
    const slow = setTimeout(showUnsaved, SLOW_MS, "The server is slow to reply.");
    const saved = ({ headers }) => void (headers.has("nextlabel-outdated") && outbox.onOutdated(entry.body));
    const error = entry && (await send("POST", entry.path, entry.body, 15).then(saved, (e) => e));
    clearTimeout(slow);
    if (error && !error.isFinal) {
      showUnsaved(error.message);
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      continue;
    }
    own.delete(name);
    localStorage.removeItem(name);
    setText("saved", error ? "Not saved" : "Saved");
    if (error) outbox.onRefusal(entry.body, error);
  }
  setText("unsaved", "");
}

function showUnsaved(cause) {
  const answers = counted(waiting().length, "answer");
  $("saved").textContent = "Not saved";
  setText("unsaved", `${answers} not saved yet. ${cause} This browser keeps trying, even after a reload.`);
}

addEventListener("beforeunload", (event) => {
  if ($("unsaved").textContent) event.preventDefault();
});
