// The first run: classes and columns.

import { send } from "./api.js";
import { $, counted, el, onSubmit, option } from "./dom.js";

function typedClasses() {
  const text = $("setup-classes").value.trim();
  return text.split(text.includes("\n") ? "\n" : ",").map((name) => name.trim()).filter(Boolean);
}

function line(column) {
  const box = (use, words) => {
    const attributes = { type: "checkbox", name: use, value: column.name, checked: column[use] };
    return el("td", {}, el("input", { ...attributes, "aria-label": `${words} ${column.name}` }));
  };
  const kind = column.kind === "unused" ? `nothing: ${column.remark}` : column.kind;
  return el(
    "tr",
    {},
    el("th", { scope: "row", dir: "auto" }, column.name),
    box("show", "Show"),
    box("learn", "Learn from"),
    el("td", { class: "muted" }, kind),
    el("td", { class: "samples", dir: "auto" }, column.samples.join(" · ")),
  );
}

/** Resolves once the project is made. */
export function setUp({ file, rows, account, columns, own_label }) {
  $("setup-file").textContent = file;
  $("setup-account").textContent = `${counted(rows, "row")} (${account.join("; ")}). The file is not changed.`;
  $("setup-columns").replaceChildren(...columns.map(line));
  $("setup-label").replaceChildren(option("", "none"), ...columns.map(({ name }) => option(name, name)));
  if (own_label) $("setup-label").append(option(own_label, own_label));
  $("setup-label").addEventListener("change", ({ target }) => {
    for (const box of $("setup-columns").querySelectorAll("input")) box.disabled = box.value === target.value;
  });
  $("view-setup").hidden = false;
  $("setup-classes").focus();
  return new Promise((resolve) =>
    onSubmit("view-setup", async (event) => {
      const isExploring = event.submitter === $("setup-explore");
      const form = new FormData($("view-setup"));
      const columns = { show: form.getAll("show"), learn: form.getAll("learn"), label: $("setup-label").value || null };
      await send("POST", "setup", { classes: typedClasses(), explore: isExploring, ...columns }, 0);
      if (isExploring) location.hash = "explore";
      $("view-setup").hidden = true;
      resolve();
    }),
  );
}
