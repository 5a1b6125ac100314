// One gesture is one action. These listeners run before any control's own, so no control need ask.
//
// An action puts something new under the pointer, such as the next row or a dialog. The second
// half of a double click or a double tap must not land on that. Separate key presses all count.

const DOUBLE_MS = 550;
const MOUSE_PIXELS = 12;
const FINGER_PIXELS = 30;
const CONTROLS = "button, a, summary, [role=option], [role=button]";
const FIELDS = "textarea, select, input:not([type=checkbox], [type=radio])";
/** Where and when the last click was, and the control that its gesture began on. */
let last = null;
let isRepeat = false;

function repeats({ timeStamp, clientX, clientY, pointerType, target }) {
  if (!last || timeStamp - last.at > DOUBLE_MS) return false;
  const reach = pointerType === "mouse" ? MOUSE_PIXELS : FINGER_PIXELS;
  return Math.hypot(clientX - last.x, clientY - last.y) <= reach || Boolean(last.control?.contains(target));
}

function swallow(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

const first = (type, listener) => addEventListener(type, (event) => event.isTrusted && listener(event), true);

first("pointerdown", (event) => (isRepeat = repeats(event)));
// A double click that began on plain text still selects a word.
for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "dblclick"]) {
  first(type, (event) => isRepeat && last.control && swallow(event));
}
first("click", (event) => {
  if (!event.detail) return; // a key made it
  const control = isRepeat ? last.control : event.target.closest(CONTROLS);
  last = { at: event.timeStamp, x: event.clientX, y: event.clientY, control };
  if (isRepeat && (control || !event.target.matches(FIELDS))) swallow(event);
});
// A held Enter would press whichever button has the focus, again and again.
first("keydown", (event) => {
  [last, isRepeat] = [null, false];
  if (event.repeat && event.key === "Enter" && !event.target.matches("textarea")) swallow(event);
});
