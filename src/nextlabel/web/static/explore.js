// The rows in groups, any of which can become a class.

import { get } from "./api.js";
import { briefCard } from "./card.js";
import { $, complain, counted, el, figure, option, setText } from "./dom.js";
import { newClassCost } from "./goal.js";
import { flush } from "./outbox.js";
import { can, className, me, project, watch } from "./project.js";
import { fetchScreenful, screenfulForm } from "./screenful.js";

const [TEXTS, CLASSES] = [3, 2];
const name = el("input", { id: "group-name", list: "class-names", maxlength: 300, required: true, dir: "auto" });
let turn = 0;
let [described, scrolled] = ["", 0];

const splitKey = () => (/^\d+$/.test($("explore-of").value) ? Number($("explore-of").value) : null);
const isNew = () => $("explore-of").value === "new";

const showRows = screenfulForm("group-form", "explore-last", {
  destination() {
    const typed = name.value.trim();
    const known = splitKey() === null && project.classes.find((one) => one.name === typed);
    return known ? ["confirmations", { value: known.key }, typed] : ["groups/class", { name: typed }, typed];
  },
  done: load,
  undone: (screenful) => load().then(() => screenful.cards.length && showNaming(screenful)),
  leave: { words: "Back to the groups", act: () => showNaming(null) },
});

function showNaming(screenful) {
  if (screenful) scrolled = $("groups").closest("main").scrollTop;
  const from = splitKey() === null ? "Class of these rows" : `New class, split from ${className(splitKey())}`;
  name.setAttribute("list", splitKey() === null ? "class-names" : "");
  $("groups").hidden = $("explore-filters").hidden = Boolean(screenful);
  setText("explore-state", screenful ? `Untick any row that does not belong. Only the ticked rows get the label. ${newClassCost()}` : described);
  showRows(screenful, el("div", { class: "bar" }, el("label", { for: name.id }, el("b", {}, from)), name));
  if (!screenful) $("groups").closest("main").scrollTop = scrolled;
  else if (!matchMedia("(hover: none)").matches) name.select();
}

async function open({ typical, phrases }) {
  const screenful = await fetchScreenful({ rows: typical });
  name.value = phrases[0] ?? "";
  if (screenful.cards.length) showNaming(screenful);
  else await load();
}

function group(one, at, all) {
  const { phrases, size, examples, typical, labels } = one;
  const hasPictures = examples[0]?.fields.some((field) => field.image !== null);
  const example = (card) => el("li", {}, briefCard(card)[hasPictures ? 0 : 1]);
  const amount = el("div", { class: "amount" });
  amount.style.width = `${(100 * size) / all[0].size}%`;
  const label = ([text, count]) => el("span", {}, el("bdi", {}, text), ` ${figure(count)}`);
  const verb = splitKey() === null ? "Make a class" : "Split off";
  const title = phrases[0] ?? `Group ${at + 1}`;
  const button = el("button", { onclick: () => open(one).catch(complain), "aria-label": `${verb}: ${title}` }, verb);
  return el(
    "li",
    { class: "group" },
    el("div", { class: "bar heading" }, el("h3", { dir: "auto" }, title), el("span", { class: "muted small" }, `about ${counted(size, "row")}`)),
    el("div", { class: "track" }, amount),
    phrases.length > 1 && el("p", { class: "muted", dir: "auto" }, phrases.slice(1).join(" · ")),
    el("ul", { class: hasPictures ? "thumbnails" : "examples" }, examples.slice(0, hasPictures ? undefined : TEXTS).map(example)),
    el("div", { class: "bar heading" }, el("span", { class: "said" }, labels.slice(0, CLASSES).map(label)), typical.length > 0 && mayMakeClasses() && button),
  );
}

const mayMakeClasses = () => me.isOwner && can("bulk") && !project.screening;

function describe(groups) {
  if (isNew()) {
    const rows = groups.reduce((sum, { size }) => sum + size, 0);
    return rows ? `About ${figure(rows)} of the added rows are unlike the rest. They may need a new class.` : "The added rows are all like earlier ones.";
  }
  if (!groups.length) return "There are no rows to put in groups.";
  return `${counted(groups.length, "group")} of rows that are alike, each with its most typical rows.`;
}

async function load() {
  const mine = ++turn;
  described = project.model ?? "Finding groups…";
  showNaming(null);
  $("groups").inert = true;
  try {
    await flush();
    const groups = await get("groups", { groups: $("explore-groups").value, split: splitKey(), new: isNew() }, 0);
    if (mine !== turn) return;
    $("groups").replaceChildren(...groups.map(group));
    $("groups").inert = false;
    setText("explore-state", (described = describe(groups)));
  } catch (error) {
    setText("explore-state", (described = error.message));
  }
}

watch(
  () => [project.classes.map(({ key, name }) => [key, name]), project.has_added_rows],
  () => {
    const { value } = $("explore-of");
    const parts = can("bulk") && !project.screening ? project.classes.map((one) => option(one.key, `Within ${one.name}`)) : [];
    const added = project.has_added_rows ? [option("new", "Added rows unlike the rest")] : [];
    $("explore-of").replaceChildren(option("", "The whole file"), ...added, ...parts);
    if ([...$("explore-of").options].some((one) => one.value === value)) $("explore-of").value = value;
    $("class-names").replaceChildren(...project.classes.map((one) => option(one.name, "")));
  },
);
$("explore-filters").addEventListener("change", () => ((scrolled = 0), load()));

export const explore = {
  /** `of` is "new", or the key of a class to split. */
  enter(of) {
    if (of !== undefined) $("explore-of").value = of;
    scrolled = 0;
    load();
  },
  leave: () => turn++,
};
