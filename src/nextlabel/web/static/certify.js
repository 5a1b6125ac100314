// Test a claim about today's labels, and tell the verdict.

import { send } from "./api.js";
import { $, complain, onSubmit, prompt } from "./dom.js";
import { plain } from "./figures.js";
import { flush } from "./outbox.js";
import { can, project, watch } from "./project.js";
import { labelThem } from "./steps.js";

export function showCertifying({ certificates, stream }) {
  $("certify").hidden = !can("certify") || stream !== null || Boolean(project.goal);
  $("certify-measure").textContent = project.screening ? "recall" : "accuracy";
  $("certify-above").parentElement.hidden = project.screening;
  $("certify-drop").hidden = !certificates.some(({ state }) => state === "open" || state === "shown");
  $("certify-drop").textContent = certificates.at(-1)?.state === "open" ? "End the attempt…" : "Give up the certificate…";
}

onSubmit("certify-form", async () => {
  const share = (id) => ($(id).value ? $(id).valueAsNumber / 100 : null);
  const claim = { target: share("certify-target"), above: share("certify-above") };
  await flush();
  $("certify-plan").textContent = plain(await (await send("POST", "certificate", claim, 0)).json());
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
    $("verdict-text").textContent = plain(project.verdict ?? "");
  },
);
$("verdict-seen").addEventListener("click", () => ($("verdict").hidden = true));
