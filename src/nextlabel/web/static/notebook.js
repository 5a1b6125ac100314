// In a notebook the page is in a frame, and has the keys only after the person has gone into it.

import { $ } from "./dom.js";

/** What the widget gives its frame, or undefined in a tab of its own. */
export const notebook = frameElement?.nextlabel;
const THEME_MS = 1000;

/** If the page took the focus by itself, what is typed for a cell would label rows. */
function neverTakeTheFocus() {
  const { focus } = HTMLElement.prototype;
  const { showModal } = HTMLDialogElement.prototype;
  HTMLElement.prototype.focus = function (options) {
    if (document.hasFocus()) focus.call(this, options);
  };
  HTMLDialogElement.prototype.showModal = function () {
    this.inert = !document.hasFocus();
    showModal.call(this);
    this.inert = false;
  };
}

function leave(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
  notebook.leave();
}

if (notebook) {
  const root = document.documentElement;
  root.classList.add("notebook");
  neverTakeTheFocus();
  const followTheme = () => (root.style.colorScheme = $("theme").value || notebook.scheme());
  addEventListener("load", followTheme);
  setInterval(followTheme, THEME_MS);
  for (const type of ["focus", "blur"]) addEventListener(type, () => root.classList.toggle("has-keys", type === "focus"));
  // Fingers that are used to running a cell must not confirm an answer.
  const runsACell = ({ key, shiftKey, ctrlKey, metaKey, altKey }) => key === "Enter" && (shiftKey || ctrlKey || metaKey || altKey);
  addEventListener("keydown", (event) => runsACell(event) && !event.target.matches("textarea") && leave(event), true);
  // Added last, so that it gets an Escape that nothing else had a use for.
  addEventListener("load", () =>
    addEventListener("keydown", (event) => event.key === "Escape" && !event.defaultPrevented && !document.querySelector("dialog[open]") && leave(event)),
  );
}
