// Shortcuts, and the dialog that lists them.

import { isLocked } from "./api.js";
import { $, prompt } from "./dom.js";
import { labelling } from "./labelling.js";
import { current, go, goBy, views } from "./views.js";

const EVERYWHERE = {
  "/": () => views.search && go("search"),
  "[": () => goBy(-1),
  "]": () => goBy(1),
  "?": () => prompt("help-dialog"),
};

function isTyping({ target }) {
  const isIdlePicker = target.matches("#picker input, #search-words") && !target.value;
  return target.matches("#guidelines-form *, textarea, select, input:not([type=checkbox])") && !isIdlePicker;
}

function handle(event) {
  const { key } = event;
  // AltGr, which some keyboards need for brackets, reports Ctrl and Alt both.
  const isCommand = event.metaKey || (event.ctrlKey && !event.altKey);
  if (key === "Escape" && current !== "label") return go("label"), true;
  if (isTyping(event)) return false;
  if (isCommand) return key === "z" && !event.repeat && current === "label" && (labelling.undo(), true);
  if (key.length === 1 && !$("single-keys").checked) return false;
  if (Object.hasOwn(EVERYWHERE, key)) return EVERYWHERE[key](), true;
  return current === "label" && !event.altKey && labelling.press(event);
}

addEventListener("keydown", (event) => {
  const isTaken = event.defaultPrevented || event.isComposing || isLocked() || document.querySelector("dialog[open]");
  if (current && event.key && !isTaken && handle(event)) event.preventDefault();
});

function remember(id, property, usual, apply = () => {}) {
  $(id)[property] = JSON.parse(localStorage.getItem(id)) ?? usual;
  apply($(id)[property]);
  $(id).addEventListener("change", () => {
    localStorage.setItem(id, JSON.stringify($(id)[property]));
    apply($(id)[property]);
  });
}

remember("single-keys", "checked", true);
remember("theme", "value", "", (theme) => (document.documentElement.style.colorScheme = theme));
$("show-help").addEventListener("click", EVERYWHERE["?"]);
