// Choose among many classes by typing part of a name.

import { send } from "./api.js";
import { el } from "./dom.js";
import { me, refresh } from "./project.js";

const MOST_LISTED = 150;
const plain = (text) =>
  text.normalize("NFKD").replace(/[\p{M}'‘’ʼ]/gu, "").toLowerCase().replace(/[\s_\p{Pd}/.]+/gu, " ").trim();

/** Lower is better; null is no match. */
function fit({ spelt, about }, typed) {
  const words = typed.split(" ");
  const tests = [
    spelt === typed,
    spelt.startsWith(typed),
    words.every((word) => ` ${spelt}`.includes(` ${word}`)),
    words.every((word) => spelt.includes(word)),
    words.every((word) => `${spelt} ${about}`.includes(word)),
  ];
  return tests.includes(true) ? tests.indexOf(true) : null;
}

export function typeahead(classes, choose) {
  const inOrder = new Intl.Collator(undefined, { numeric: true }).compare;
  const all = classes
    .map((one) => ({ ...one, spelt: plain(one.name), about: plain(one.description) }))
    .sort((a, b) => inOrder(a.name, b.name));
  const digitsAreFree = !all.some(({ spelt }) => /^\d/.test(spelt));
  const list = el("ul", { id: "choices", role: "listbox", "aria-label": "Classes", tabindex: -1 });
  const input = el("input", {
    role: "combobox",
    "aria-label": "Class",
    "aria-controls": "choices",
    "aria-expanded": "true",
    "aria-autocomplete": "list",
    placeholder: "Type part of a class, then press Enter",
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
    oninput: fill,
    onkeydown: steer,
  });
  let guesses = [];
  let active = -1;

  function fill() {
    const typed = plain(input.value);
    const place = ({ key }) => (guesses.includes(key) ? guesses.indexOf(key) : guesses.length);
    const ranked = all.map((one) => [typed ? fit(one, typed) : 0, one]).filter(([rank]) => rank !== null);
    ranked.sort(([a, one], [b, other]) => a - b || place(one) - place(other));
    const line = ([, one], at) => {
      const isGuess = !typed && at < guesses.length;
      const key = isGuess && digitsAreFree && el("kbd", { "aria-hidden": "true" }, `${at + 1}`);
      const parts = [key, el("bdi", {}, one.name), el("small", {}, one.description)];
      return entry(isGuess && "guess", () => choose(one.key), parts);
    };
    const lines = ranked.slice(0, MOST_LISTED).map(line);
    const mayAdd = me.isOwner && typed && ranked[0]?.[0] !== 0;
    if (mayAdd) lines.push(entry("muted", () => choose(add()), `Add the class “${input.value.trim()}”`));
    lines.forEach((one, at) => (one.id = `choice-${at}`));
    list.replaceChildren(...lines);
    list.scrollTop = 0;
    // Enter alone must neither take the model's word nor make a class of a slip.
    highlight(typed && ranked.length ? 0 : -1);
  }

  const entry = (kind, onclick, parts) => el("li", { role: "option", class: kind, onclick }, parts);

  async function add() {
    const key = await (await send("POST", "classes", { name: input.value })).json();
    await refresh();
    return key;
  }

  function highlight(at) {
    list.children[active]?.removeAttribute("aria-selected");
    const chosen = list.children[(active = at)];
    chosen?.setAttribute("aria-selected", "true");
    if (at > 0) chosen.scrollIntoView({ block: "nearest" });
    else list.scrollTop = 0;
    input.setAttribute("aria-activedescendant", chosen?.id ?? "");
  }

  function steer(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step) highlight(Math.min(Math.max(active + step, 0), list.children.length - 1));
    else if (event.key === "Enter") list.children[active]?.click();
    else if (event.key === "Escape" && input.value) show({ guesses });
    else return;
    event.preventDefault();
  }

  function show(card) {
    guesses = (card?.guesses ?? []).filter((guess) => all.some(({ key }) => key === guess));
    input.value = "";
    fill();
  }

  return {
    elements: [input, list],
    input,
    keys: Object.fromEntries([1, 2, 3, 4, 5].map((digit) => [digit, digitsAreFree ? "a guess" : "typed"])),
    show,
    press(key) {
      const guess = digitsAreFree ? guesses[key - 1] : undefined;
      if (guess !== undefined) choose(guess);
      return guess !== undefined;
    },
  };
}
