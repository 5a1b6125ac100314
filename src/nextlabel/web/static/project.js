// What the page knows of the project, and who is at it.

import { get, keepTo } from "./api.js";

export const project = {};
export const me = { name: null };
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

export function nameOf(value) {
  if (value === null) return "skipped";
  if (project.status.task === "number") return String(value);
  return project.classes.find(({ key }) => key === value)?.name ?? "a former class";
}
