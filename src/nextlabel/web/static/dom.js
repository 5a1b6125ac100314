// Elements are only ever built from nodes and text, so nothing a user wrote can become markup.

export const $ = (id) => document.getElementById(id);

export function el(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...children.flat().filter((child) => child !== false && child != null));
  return element;
}

export const option = (value, text) => el("option", { value }, text);

export function table(header, lines) {
  const line = ([first, ...rest]) =>
    el("tr", {}, el("th", { scope: "row", dir: "auto" }, first), rest.map((cell) => el("td", {}, cell)));
  const head = el("thead", {}, el("tr", {}, header.map((name) => el("th", { scope: "col" }, name))));
  return el("div", { class: "scrolls" }, el("table", {}, head, el("tbody", {}, lines.map(line))));
}

/** As a field of one line can hold it. */
export const oneLine = (text) => text.replace(/\s*[\r\n]\s*/g, " ");
export const figure = (number) => number.toLocaleString("en");
export const counted = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

/** Screen readers repeat a live region whenever it is written to. */
export function setText(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

const fading = {};
function flash(id, text, seconds) {
  $(id).textContent = text;
  clearTimeout(fading[id]);
  fading[id] = setTimeout(() => ($(id).textContent = ""), seconds * 1000);
}
export const notify = (text, seconds = 6) => flash("notice", text, seconds);
export function complain(error) {
  flash("trouble", error.message, 12);
  if ($("saved").textContent === "Saved") $("saved").textContent = "";
}

export function onSubmit(id, act) {
  $(id).addEventListener("submit", async (event) => {
    event.preventDefault();
    const form = event.target;
    if (form.ariaBusy) return;
    form.ariaBusy = "true";
    $("trouble").textContent = "";
    await Promise.resolve(act(event)).catch(complain);
    form.ariaBusy = null;
  });
}

/** Show a dialog, and resolve to the value of the button that closed it. */
export function prompt(id) {
  $(id).returnValue = "";
  $(id).showModal();
  return new Promise((resolve) =>
    $(id).addEventListener("close", () => resolve($(id).returnValue), { once: true }),
  );
}
