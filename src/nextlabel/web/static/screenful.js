// A grid of ticked rows: untick the wrong ones, and confirm the rest.

import { isLocked, send } from "./api.js";
import { briefCard } from "./card.js";
import { $, complain, counted, el, notify, onSubmit } from "./dom.js";
import { guidelines } from "./guidelines.js";
import { me, project, refresh } from "./project.js";

const LETTERS = [..."abcdefghijklmnopqrstuvwx"];
/** A second Enter must not confirm rows that have only just appeared. */
const READING_MS = 600;
const newKey = () => crypto.getRandomValues(new Uint32Array(3)).join("-");

export const fetchScreenful = async (wanted) => (await send("POST", "screenful", { who: me.name, ...wanted }, 0)).json();

/**
 * Runs the form of that id, and gives a function that shows a screenful in it, or none.
 * `destination(screenful)` gives the path to post to, the fields that name the class, and its name.
 * `done()` follows a confirmation, and `undone(screenful)` its undoing.
 */
export function screenfulForm(id, lastId, { destination, done, undone, leave }) {
  const form = $(id);
  const boxes = () => [...form.querySelectorAll(".tile input")];
  const accept = el("button", { class: "primary" }, el("span"), el("kbd", { "aria-hidden": "true" }, "Enter"));
  const main = form.closest("main");
  const confirmed = [];
  let shown = null;

  function count() {
    shown.key = newKey(); // only the very same ticks are a resend
    look();
  }

  /** No row is confirmed that has not been in sight. Until all have, the button scrolls, and says so. */
  function look() {
    if (!shown || !form.checkVisibility()) return;
    shown.wasSeen ||= form.querySelector(".tiles").getBoundingClientRect().bottom < accept.getBoundingClientRect().top;
    const ticked = boxes().filter((box) => box.checked).length;
    const words = !shown.wasSeen ? "Show the rest" : ticked ? `Confirm ${counted(ticked, "row")}` : "None is right";
    accept.firstChild.textContent = `${words} `;
  }

  function tile(card, at) {
    const box = el("input", { type: "checkbox", value: card.row, checked: !shown.unticked?.includes(card.row) });
    const unseen = () => box.isConnected && ((box.checked = false), count());
    const [pictures, text] = briefCard(card, unseen);
    const name = el("span", { class: "unseen" }, `Row ${card.id}`);
    return el("label", { class: "tile" }, box, el("kbd", { "aria-hidden": "true" }, LETTERS[at]), name, pictures, text);
  }

  function show(screenful, ...head) {
    form.hidden = !screenful;
    const seen = { row: screenful?.version, classes: project.classes_version, guidelines: guidelines.version };
    shown = screenful && { ...screenful, seen, at: performance.now() };
    if (!shown) return form.replaceChildren();
    const untickAll = () => (boxes().forEach((box) => (box.checked = false)), count());
    form.replaceChildren(
      ...head,
      el("div", { class: "tiles", role: "group", "aria-label": "Rows" }, shown.cards.map(tile)),
      el(
        "div",
        { class: "bar pinned" },
        accept,
        el("button", { type: "button", class: "quiet", onclick: untickAll }, "Untick all"),
        el("button", { type: "button", class: "quiet", onclick: leave.act }, leave.words),
      ),
    );
    main.scrollTop = 0;
    count();
  }

  function isAllSeen() {
    if (!shown.wasSeen) {
      main.scrollBy(0, 0.7 * main.clientHeight);
      shown.at = performance.now();
    }
    const areLoaded = [...form.querySelectorAll(".tile:has(:checked) img")].every((image) => image.naturalWidth);
    return shown.wasSeen && areLoaded && performance.now() - shown.at > READING_MS;
  }

  async function confirm() {
    if (!shown || !isAllSeen()) return;
    const screenful = shown;
    const [path, fields, name] = destination(screenful);
    const rows = screenful.cards.map((card) => card.row);
    const unticked = boxes().filter((box) => !box.checked).map((box) => Number(box.value));
    const body = { key: screenful.key, who: me.name, rows, unticked, seen: screenful.seen, ...fields };
    const { key, labelled, passed_over, asked } = await (await send("POST", path, body)).json();
    const rest = asked ? ` Label will ask about ${counted(asked, "unticked row")}.` : "";
    confirmed.push({ key, screenful: { ...screenful, unticked }, words: `${counted(labelled, "row")} confirmed as ${name}.${rest}` });
    if (passed_over) notify(`${counted(passed_over, "row")} had changed or gone to someone else meanwhile, and got no label.`);
    show(null);
    showLast();
    await refresh();
    done();
  }

  async function undo() {
    const last = confirmed.pop();
    if (!last) return;
    try {
      await send("DELETE", `confirmations/${last.key}`);
    } catch (error) {
      if (!error.isFinal) confirmed.push(last);
      return complain(error);
    } finally {
      showLast();
    }
    await refresh();
    const open = await fetchScreenful({ rows: last.screenful.cards.map((card) => card.row) }).catch(() => ({ cards: [] }));
    undone({ ...last.screenful, cards: open.cards, version: open.version, wasSeen: false });
  }

  function showLast() {
    const button = el("button", { onclick: () => undo().catch(complain) }, "Undo");
    $(lastId).replaceChildren(...(confirmed.length ? [el("span", { role: "status" }, confirmed.at(-1).words), button] : []));
  }

  function press({ key, target, ctrlKey, metaKey, altKey, repeat }) {
    if (repeat || altKey || target.matches("select, input:not([type=checkbox])")) return false;
    if (ctrlKey || metaKey) return key === "z" && (undo().catch(complain), true);
    if (key === "Enter") return Boolean(shown) && !target.matches("button, a") && (form.requestSubmit(), true);
    if (!$("single-keys").checked) return false;
    if (key === ",") return undo().catch(complain), true;
    if (key === "." && shown) return leave.act(), true;
    const box = boxes()[LETTERS.indexOf(key.toLowerCase())];
    box?.click();
    return Boolean(box);
  }

  form.addEventListener("change", count);
  main.addEventListener("scroll", look);
  const sizes = new ResizeObserver(look);
  for (const part of [main, form]) sizes.observe(part);
  onSubmit(id, confirm);
  addEventListener("keydown", (event) => {
    const isAway = form.closest("section").hidden || event.defaultPrevented || isLocked() || document.querySelector("dialog[open]");
    if (!isAway && event.key && press(event)) event.preventDefault();
  });
  return show;
}
