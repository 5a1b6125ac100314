// What the page knows of the project, and who is at it.

import { get, keepTo } from "./api.js";
import { loadWidget, widget } from "./widget.js";

export const project = {};
/** `key` stays the same when the name changes. */
export const me = { key: null, name: null, isOwner: false, isInvited: false };
const watchers = [];
let asked = 0;
let applied = 0;

/** Call `react` whenever `view` of the project comes out differently. */
export function watch(view, react) {
  watchers.push({ view, react });
}

export async function refresh() {
  const turn = ++asked;
  const latest = await get("project");
  await loadWidget(latest.status.task);
  if (turn < applied) return;
  applied = turn;
  Object.assign(project, latest);
  keepTo(project.id);
  for (const watcher of watchers) {
    const [before, now] = [watcher.seen, JSON.stringify(watcher.view())];
    watcher.seen = now;
    if (now !== before) watcher.react(before === undefined);
  }
}

/** Whether the project's task has one of the capabilities that only some have. */
export const can = (capability) => project.capabilities.includes(capability);
export const className = (key) => project.classes.find((one) => one.key === key)?.name ?? "a former class";
export const nameOf = (value, card) => (value === null ? "skipped" : widget.describe(value, card));
