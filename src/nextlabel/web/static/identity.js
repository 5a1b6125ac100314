// Who is at this tab. A personal link says so. The owner's link may name anyone, so it is asked.

import { get, send } from "./api.js";
import { $, complain, counted, prompt, setText } from "./dom.js";
import { me, project } from "./project.js";

const stored = () => `name of ${project.id}`;
/** How many answers were given with no name, if nobody has claimed them. */
let nameless = 0;

/** Learn what the server now calls this person, and what they may do. */
export async function recognise(who = me.name) {
  const before = me.name;
  const found = await get("me", { who });
  if (me.name !== before) return; // a later name has been given meanwhile
  const name = found.is_invited || who ? found.name : null;
  Object.assign(me, { key: found.key, name, isOwner: found.is_owner, isInvited: found.is_invited });
  nameless = found.nameless;
  document.body.classList.toggle("labeller", !me.isOwner);
  document.body.classList.toggle("alone", !project.needs_names);
  $("me").hidden = !project.needs_names && !me.name;
  setText("me", me.name ?? "No name");
  $("me").ariaLabel = `${$("me").textContent}: change your name`;
}

/** Resolves to whether the tab now answers as another person. */
export async function askName() {
  await recognise();
  const before = me.key;
  $("name").value = me.name ?? "";
  $("name-trouble").textContent = "";
  $("name-cancel").hidden = !me.name;
  $("name-other").hidden = !me.name || me.isInvited;
  $("name-claim").parentElement.hidden = Boolean(me.name) || !nameless;
  $("name-claim-text").textContent = `The ${counted(nameless, "answer")} given without a name came from me`;
  for (let isDone = false; !isDone; ) {
    const choice = await prompt("name-dialog");
    const explain = (error) => void ($("name-trouble").textContent = error.message);
    isDone = choice ? await take($("name").value.trim(), choice === "other").catch(explain) : me.name;
  }
  return me.key !== before;
}

async function take(name, isAnother) {
  if (!name) throw new Error("A name is needed.");
  // Another tab of this browser may have given a name meanwhile. It is the same person.
  const own = me.name ?? localStorage.getItem(stored());
  if (!isAnother && (own || (nameless && $("name-claim").checked))) await send("PATCH", "me", { who: own, name });
  else if (!(await isMeant(name))) throw new Error("Give a name that tells you apart, such as with your surname.");
  await recognise(name);
  if (!me.isInvited) localStorage.setItem(stored(), me.name);
  return true;
}

async function isMeant(name) {
  const found = await get("me", { who: name });
  $("namesake-text").textContent = `Someone called “${found.name}” works on this project already. Is that you?`;
  return !found.is_known || prompt("namesake-dialog");
}

export async function identify() {
  await recognise(null);
  if (me.isInvited) return;
  const name = project.who ?? localStorage.getItem(stored());
  if (name) await recognise(name);
  else if (project.needs_names) await askName();
}

// What a tab holds, and can undo, belongs to one person. So another person starts afresh.
$("me").addEventListener("click", () => askName().then((isAnother) => isAnother && location.reload(), complain));
addEventListener("storage", async ({ key, newValue }) => {
  if (key !== stored() || me.isInvited || project.who) return;
  const before = me.key;
  await recognise(newValue);
  if (me.key !== before || $("name-dialog").open) location.reload();
});
