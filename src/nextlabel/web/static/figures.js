// How good the model is, in the server's words, and what can be done about it.

import { send } from "./api.js";
import { $, complain, counted, el, notify, onSubmit, prompt, table } from "./dom.js";
import { queue, refill } from "./queue.js";
import { flush } from "./outbox.js";
import { can, project, watch } from "./project.js";
import { go } from "./views.js";

const REMEDIES = {
  doubted: "Take a second look",
  earlier: "Ask again for the earlier rows",
  later: "Ask again for the later rows",
  added: "Label some added rows",
};
const paragraph = (line) => el("p", {}, line.split("`").map((part, at) => (at % 2 ? el("code", {}, part) : part)));
const paragraphs = (lines = []) => lines.map(paragraph);

/** The rows that were asked for come after the two that this tab already holds. */
function labelThem(message) {
  notify(queue.cards.length ? `${message} They come after the next ${counted(queue.cards.length, "row")}.` : message);
  refill();
  go("label");
}

async function recheck(which) {
  await flush();
  const rows = await (await send("POST", "recheck", { which }, 0)).json();
  if (rows) labelThem(`${counted(rows, "row")} to look at.`);
  else notify("No row needs another look.");
}

const remedy = (which) => el("button", { onclick: () => recheck(which).catch(complain) }, REMEDIES[which]);

export function figures({ sentences, notices, class_table: [header, ...lines], certificates, stream }) {
  $("certify-form").hidden = !can("certify") || stream !== null;
  $("second-look").hidden = !can("second_look") || stream !== null;
  $("figures-move").hidden = !project.audited;
  $("certify-measure").textContent = project.screening ? "recall" : "accuracy";
  $("certify-above").parentElement.hidden = project.screening;
  $("certify-drop").hidden = !certificates.some(({ state }) => state === "open" || state === "shown");
  $("certify-drop").textContent = certificates.at(-1)?.state === "open" ? "End the attempt…" : "Give up the certificate…";
  const topics = ["accuracy", "systems", "baseline", "certificate", "advice"];
  return [
    ...topics.flatMap((topic) => paragraphs(sentences[topic])),
    ...notices.map(({ text, remedies }) => el("div", { class: "banner" }, paragraph(text), remedies.map(remedy))),
    ...(header ? [el("details", {}, el("summary", {}, sentences.classes[0]), table(header, lines))] : []),
  ];
}

onSubmit("certify-form", async () => {
  const share = (id) => ($(id).value ? $(id).valueAsNumber / 100 : null);
  const claim = { target: share("certify-target"), above: share("certify-above") };
  await flush();
  $("certify-plan").textContent = await (await send("POST", "certificate", claim, 0)).json();
  if (!(await prompt("certify-dialog"))) return;
  await send("POST", "certificate", { ...claim, start: true }, 0);
  labelThem("Random rows are drawn. You will be told the verdict.");
});
$("certify-drop").addEventListener("click", async () => {
  if (await prompt("drop-dialog")) send("DELETE", "certificate", null, 0).catch(complain);
});
watch(
  () => project.verdict?.split(" ")[0] ?? null,
  (isFirst) => {
    $("verdict").hidden = isFirst || !project.verdict;
    $("verdict-text").textContent = project.verdict ?? "";
  },
);
$("verdict-seen").addEventListener("click", () => ($("verdict").hidden = true));
$("second-look").addEventListener("click", () => recheck("doubted").catch(complain));
