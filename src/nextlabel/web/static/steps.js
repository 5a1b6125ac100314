// The one thing that is best done next, and the button that does it.

import { send } from "./api.js";
import { $, counted, figure, notify } from "./dom.js";
import { changeGoal } from "./goal.js";
import { flush } from "./outbox.js";
import { can, me, project, refresh } from "./project.js";
import { queue, refill } from "./queue.js";
import { go, views } from "./views.js";

const REMEDIES = {
  earlier: ["Some earlier labels may be out of date.", "Ask again for the earlier rows"],
  later: ["Some later labels may be wrong.", "Ask again for the later rows"],
  added: ["The added rows differ from the earlier ones.", "Label some of them"],
};

/** The rows that were asked for come after the two that this tab already holds. */
export function labelThem(message) {
  notify(queue.cards.length ? `${message} They come after the next ${counted(queue.cards.length, "row")}.` : message);
  refill().then(refresh);
  go("label");
}

async function recheck(which, rows = null) {
  await flush();
  const asked = await (await send("POST", "recheck", { which, rows }, 0)).json();
  if (asked) labelThem(`${counted(asked, "row")} to look at.`);
  else notify("No row needs a recheck.");
}

export const remedy = (which) => [...REMEDIES[which], () => recheck(which)];

const listed = (only) => go("history", only);

/** Its words, its button's words and what the button does. The first that applies is the step. */
export function nextStep({ advice, notices, doubts, blocked, outlook, estimate }) {
  const { conflicts, skipped, labelled, finished, unasked } = project.status;
  const { isOwner } = me;
  const label = () => go("label");
  const download = (words) => (isOwner ? [words, "Save the labelled file", () => $("export-form").requestSubmit()] : [words]);
  const settle = () => [`People disagree on ${counted(conflicts, "row")}.`, "Settle them", () => listed("conflicts")];
  const answerSkipped = (why) => [`${counted(skipped, "row")} skipped. ${why}`, "Answer them", () => listed("skipped")];
  const unseen = project.classes.filter(({ labels }) => !labels);

  if (project.goal && project.done) return download("You can stop here.");
  if (views.explore && can("bulk") && project.classes.length < 2 && isOwner) {
    return ["First find the classes that your rows fall in.", "Explore the rows", () => go("explore")];
  }
  if (conflicts && isOwner && (blocked || !project.goal)) return settle();
  if (blocked && skipped) return answerSkipped("The goal cannot be met while so many lack a label.");
  if (blocked) return ["The goal is waiting for an owner to settle the conflicts."];
  if (project.second_looks) return [`${counted(project.second_looks, "row")} waiting to be rechecked.`, "Go on", label];
  if (notices.length && isOwner) return remedy(notices[0].remedies[0]);
  if (doubts && isOwner) return [`The model thinks that ${counted(doubts, "label")} may be wrong.`, "Recheck them", () => recheck("doubted", doubts)];
  if (finished) return download("Every row is labelled.");
  if (project.goal) return ["Answer more rows. You will be told when the goal is met.", "Label", label];
  if (advice.action === "stop" && outlook) return download("At least 95% of the relevant rows are likely to be found. You can stop.");
  if (advice.action === "stop") return download("More answers would hardly improve the model.");
  if (project.status.only_estimates && (unasked || !skipped)) return ["Answer more rows, until the margin is small enough for you.", "Label", label];
  if (outlook) return ["Read on: the likeliest rows come first.", "Label", label];
  if (!unasked && skipped) return answerSkipped("No other row is left.");
  if (views.search && unseen.length && labelled > 10 * project.classes.length) {
    const others = unseen.length > 1 ? ` or ${counted(unseen.length - 1, "other")}` : "";
    return [`No row has the class “${unseen[0].name}”${others} yet.`, "Search for one", () => go("search")];
  }
  if (advice.gain?.value < 0.005 && isOwner && can("goal")) {
    return ["The model has nearly stopped improving. With a goal, you are told when the file is right enough.", "Set a goal", changeGoal];
  }
  const gain = estimate && advice.gain?.value >= 0.005 ? Math.round(100 * advice.gain.value) : 0;
  return [gain ? `100 more answers should get about ${figure(gain)} more rows in 100 right.` : "Answer more rows.", "Label", label];
}
