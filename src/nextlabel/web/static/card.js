// A row, set out in full or as a line in a list.

import { get, loadImage } from "./api.js";
import { complain, el } from "./dom.js";
import { nameOf, project } from "./project.js";
import { widget } from "./widget.js";

const CELL_CHARACTERS = 40;
const BRIEF_CHARACTERS = 280;
const LISTED_CHARACTERS = 400;
const SMALLEST_IMAGE = 200;
const CHAT_ROLES = ["system", "user", "assistant", "tool"];

const imagePath = (card, field) => `rows/${card.row}/images/${field.image}`;
const texts = (card) => card.fields.filter((field) => field.image === null);
const isProse = ({ side, text }) => side === null && (text.length > CELL_CHARACTERS || text.split(" ").length > 3);

/** Images start to load at once, so a row that is set out ahead of its turn is ready for it. */
export function fullCard(card) {
  const fields = (side) => {
    const own = card.fields.filter((one) => one.side === side);
    const field = (one) => {
      const size = side === null && !one.turns ? own.length : 0;
      const kind = one.image === null ? textKind(one.text ?? "", size) : "picture";
      const value = one.image === null ? (one.turns ? chat : text)(card, one, card.fields.indexOf(one)) : image(card, one);
      const isPlain = own.length === 1 && (side !== null || card.fields.length === 1);
      return el("div", { class: kind }, el("dt", { hidden: isPlain }, one.name), value);
    };
    return own.length ? el("dl", {}, own.map(field)) : null;
  };
  const id = el("div", { class: "id" }, `${widget.idName} ${card.id}`);
  return el("div", { class: "row" }, id, answers(card), widget.layout(fields, card));
}

function textKind(text, fields) {
  if (text.length <= CELL_CHARACTERS && fields > 2) return "cell";
  return text.length <= BRIEF_CHARACTERS && [1, 2].includes(fields) ? "prose brief" : "prose";
}

function text(card, field, at) {
  if (!field.text?.trim()) return el("dd", { class: "muted" }, el("i", {}, "empty"));
  return withTheRest(el("dd", { dir: "auto" }, field.text), field.cut, card, ({ fields }) => fields[at].text);
}

/** A long system prompt is folded away, as it is often the same in every row. */
function chat(card, field, at) {
  const turn = ({ role, text, cut }, number) => {
    const said = withTheRest(el("p", { dir: "auto" }, text), cut, card, ({ fields }) => fields[at].turns[number].text);
    const kind = `turn ${CHAT_ROLES.includes(role) ? role : ""}`;
    if (role !== "system" || text.length <= BRIEF_CHARACTERS) return el("div", { class: kind }, el("b", {}, role), said);
    const start = el("span", { class: "muted" }, ` ${text.slice(0, 2 * BRIEF_CHARACTERS)}`);
    return el("details", { class: kind }, el("summary", {}, el("b", {}, role), start), said);
  };
  return el("dd", { class: "chat" }, field.turns.map(turn));
}

/** `pick` finds the text in the whole row. */
function withTheRest(value, isCut, card, pick) {
  const showAll = async () => (value.textContent = pick(await get(`rows/${card.row}`, { whole: true })));
  if (isCut) value.append("… ", el("button", { onclick: () => showAll().catch(complain) }, "Show all"));
  return value;
}

function image(card, field) {
  const explain = (error) => value.replaceChildren(el("i", { class: "muted" }, error.message));
  const onload = ({ target }) => (target.style.maxHeight = `${Math.max(2 * target.naturalHeight, SMALLEST_IMAGE)}px`);
  const alt = `${field.name} of row ${card.id}`;
  const value = el("dd", {}, el("img", { alt, onload }));
  loadImage(value.firstChild, imagePath(card, field)).catch(explain);
  return value;
}

function answers(card) {
  const said = ({ who, source, value, note, guideline }) => {
    const by = source === "import" ? "imported" : source === "judge" ? `judge ${who}` : who;
    const how = source === "bulk" && " (in bulk)";
    const under = project.guidelines && source === "person" ? ` (${guideline ? `guidelines ${guideline}` : "no guidelines"})` : null;
    return el("span", {}, by && `${by}: `, el("b", {}, nameOf(value, card)), how, note && el("bdi", {}, ` – ${note}`), under && el("small", {}, under));
  };
  return card.answers?.length ? el("span", { class: "said" }, card.answers.map(said)) : null;
}

/** Its pictures, its text and a line about it. `onerror` is told of a picture that fails. */
export function briefCard(card, onerror = () => {}) {
  const pictures = card.fields.filter((field) => field.image !== null);
  const cells = texts(card).filter((field) => field.text);
  const named = ({ name, text }) => (texts(card).length > 2 ? `${name}: ${text}` : text);
  // The line may be cut short, so prose goes before the ids and dates beside it.
  const line = [...cells.filter(isProse), ...cells.filter((field) => !isProse(field))].map(named).join(" · ");
  const isCut = line.length > LISTED_CHARACTERS || cells.some((field) => field.cut);
  const thumbnail = (field) => {
    const picture = el("img", { alt: "" });
    loadImage(picture, imagePath(card, field)).catch(onerror);
    return picture;
  };
  return [
    el("span", {}, pictures.map(thumbnail)),
    el("span", { dir: "auto" }, line.slice(0, LISTED_CHARACTERS), isCut && "…"),
    el("span", { class: "bar small" }, answers(card), el("span", { class: "muted" }, `Row ${card.id}`)),
  ];
}
