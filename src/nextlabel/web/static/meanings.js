// Fingers run ahead of eyes, so a key that now means something else must stop them.

import { prompt } from "./dom.js";
import { project } from "./project.js";

/**
 * Stop the person if one of `keys` meant something else when they last had it, even on another day.
 * Gives whether it did.
 */
export function stopIfMoved(keys) {
  const name = `keys of ${project.id}`;
  // A tab goes by its own last keys: another tab's stop may not have been seen in this one.
  const before = JSON.parse(sessionStorage.getItem(name) ?? localStorage.getItem(name)) ?? {};
  const hasMoved = (key) => key in before && JSON.stringify(before[key]) !== JSON.stringify(keys[key]);
  const haveMoved = Object.keys(keys).some(hasMoved);
  for (const storage of [sessionStorage, localStorage]) storage.setItem(name, JSON.stringify({ ...before, ...keys }));
  if (haveMoved) prompt("moved-dialog");
  return haveMoved;
}
