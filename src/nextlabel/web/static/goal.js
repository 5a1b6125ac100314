// Choose how right the file must be, and say in Label when it is.

import { send } from "./api.js";
import { $, counted, el, figure, notify, prompt } from "./dom.js";
import { can, me, project, refresh, watch } from "./project.js";
import { linkTo } from "./views.js";

const USUAL = [0.9, 0.95, 0.97, 0.99];
let mostToLookAt = 0;

export const share = (goal) => `${+(100 * goal).toFixed(6)}%`;
export const claim = (goal) => `at least ${share(goal)} of the ${project.screening ? "relevant rows are found" : "labels are right"}`;
export const newClassCost = () =>
  project.goal && project.status.labelled ? "After a new class, the goal checks the earlier labels again, which takes more answers." : "";

/** Fill a fieldset, and give a function that reads the goal from it, or null for none. */
export function goalChoices(id, chosen) {
  const radio = (value, checked, ...words) => el("label", {}, el("input", { type: "radio", name: id, value, checked }), ...words);
  const isOther = chosen !== null && !USUAL.includes(chosen);
  const typed = el("input", { type: "number", min: 1, max: 100, step: "any", "aria-label": "Another goal, in percent", value: isOther ? +(100 * chosen).toFixed(6) : null });
  const picked = () => $(id).querySelector(":checked").value;
  $(id).replaceChildren(
    $(id).querySelector("legend"),
    ...USUAL.map((goal) => radio(goal, goal === chosen, share(goal))),
    radio("other", isOther, typed, "%"),
    radio("", chosen === null, "No goal"),
  );
  $(id).oninput = ({ target }) => {
    if (target === typed) typed.previousSibling.checked = true;
    typed.required = picked() === "other";
    if (!typed.required) typed.value = "";
  };
  return () => (picked() === "other" ? +(typed.valueAsNumber / 100).toFixed(8) : Number(picked()) || null);
}

export async function changeGoal() {
  $("goal-question").textContent = project.screening ? "How many of the relevant rows must be found?" : "How right must the file be?";
  const chosen = goalChoices("goal-choices", project.goal ?? USUAL[1]);
  if (!(await prompt("goal-dialog"))) return;
  await send("PUT", "goal", { goal: chosen() });
  await refresh();
}

const lacksClasses = () => can("bulk") && !project.classes.length;

function showMilestone() {
  const { goal, done, second_looks: left, promise_rows: wanted } = project;
  if (mostToLookAt && !left) notify("The recheck is finished.");
  mostToLookAt = left && Math.max(left, mostToLookAt);
  const link = me.isOwner && linkTo("progress", "Export the labels");
  const looking = `Recheck: ${figure(mostToLookAt - left)} of ${counted(mostToLookAt, "row")} done.`;
  const testing = `A model's precision is being tested, with ${counted(wanted, "random row")} left to answer.`;
  const met = () => [el("b", {}, "The goal is met: "), `${claim(goal)}. You can stop. `, link || ""];
  const explore = () => (me.isOwner ? [linkTo("explore", "Find them in Explore"), ", or type one below."] : ["An owner adds them."]);
  const parts = lacksClasses() ? ["There are no classes yet. ", ...explore()] : left ? [looking] : wanted ? [testing] : goal && done ? met() : [];
  $("milestone").classList.toggle("good", Boolean(done && !left && !wanted));
  $("milestone").replaceChildren(...parts);
}

watch(() => [project.goal, project.done, project.second_looks, project.promise_rows, me.isOwner, lacksClasses()], showMilestone);
