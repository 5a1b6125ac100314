// The first run: classes and columns.

import { send } from "./api.js";
import { $, counted, el, onSubmit, option } from "./dom.js";
import { goalChoices } from "./goal.js";

const [USUAL_GOAL, TYPING_MS] = [0.95, 300];
/** The columns that may be hints, each with its confidence's column or null. */
const offered = new Map();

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

/** A column that is the label or a hint is neither shown nor learnt from. */
function markTaken() {
  const label = $("setup-label").value;
  for (const box of $("setup-hints").querySelectorAll("input")) box.disabled = box.value === label;
  const taken = [label, ...Object.entries(chosenHints()).flat()];
  for (const box of $("setup-columns").querySelectorAll("input")) box.disabled = taken.includes(box.value);
}

const chosenHints = () => Object.fromEntries(new FormData($("view-setup")).getAll("hint").map((name) => [name, offered.get(name)]));

/** Which columns look like guesses depends on the classes. An offer stays, as does the answer to it. */
async function offerHints() {
  const found = await (await send("POST", "setup/hints", { classes: typedClasses() })).json();
  for (const [name, confidence] of Object.entries(found).filter(([name]) => !offered.has(name))) {
    offered.set(name, confidence);
    const box = el("input", { type: "checkbox", name: "hint", value: name, checked: true });
    $("setup-hints").lastElementChild.before(el("label", {}, box, el("bdi", {}, name), confidence && ` with ${confidence}`));
  }
  $("setup-hints").hidden = !offered.size;
  markTaken();
}

/** Resolves once the project is made. */
export function setUp({ file, rows, account, columns, own_label, goal, capabilities }) {
  $("setup-file").textContent = file;
  $("setup-account").textContent = `${counted(rows, "row")} (${account.join("; ")}). The file is not changed.`;
  $("setup-columns").replaceChildren(...columns.map(line));
  $("setup-label").replaceChildren(option("", "none"), ...columns.map(({ name }) => option(name, name)));
  if (own_label) $("setup-label").append(option(own_label, own_label));
  $("view-setup").addEventListener("change", markTaken);
  $("setup-goal").hidden = !capabilities.includes("goal");
  $("setup-explore").hidden = !capabilities.includes("bulk");
  const chosenGoal = goalChoices("setup-goal", $("setup-goal").hidden ? null : (goal ?? USUAL_GOAL));
  if (capabilities.includes("hints")) {
    let typing;
    const offer = () => offerHints().catch(() => {}); // a name that is refused is explained on submitting
    $("setup-classes").addEventListener("input", () => (clearTimeout(typing), (typing = setTimeout(offer, TYPING_MS))));
    offer();
  }
  $("view-setup").hidden = false;
  $("setup-classes").focus();
  return new Promise((resolve) =>
    onSubmit("view-setup", async (event) => {
      const isExploring = event.submitter === $("setup-explore");
      const form = new FormData($("view-setup"));
      const columns = { show: form.getAll("show"), learn: form.getAll("learn"), label: $("setup-label").value || null };
      await send("POST", "setup", { classes: typedClasses(), goal: chosenGoal(), hints: chosenHints(), explore: isExploring, ...columns }, 0);
      if (isExploring) location.hash = "explore";
      $("view-setup").hidden = true;
      resolve();
    }),
  );
}
