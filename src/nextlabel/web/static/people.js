// Invite people, and revoke their links.

import { get, send } from "./api.js";
import { $, complain, el, figure, notify, onSubmit, table } from "./dom.js";
import { askName, recognise } from "./identity.js";
import { me, refresh } from "./project.js";
import { queue, refill } from "./queue.js";

function line({ name, rows, is_invited, is_owner }) {
  const [verb, act] = is_invited ? ["Revoke", revoke] : ["Invite", invite];
  const onclick = () => act(name, is_owner).catch(complain);
  const button = el("button", { class: "quiet", "aria-label": `${verb} ${name}`, onclick }, verb);
  const link = is_invited ? (is_owner ? "Owner" : "Labeller") : name === me.name ? "The project's own" : "None";
  return [name === me.name ? `${name} (you)` : name, figure(rows), link, name !== me.name && button];
}

async function render() {
  const people = await get("people");
  $("people-list").replaceChildren(people.length ? table(["Name", "Rows", "Link", ""], people.map(line)) : "");
}

async function invite(name, owner) {
  if (!me.name && (await askName())) {
    queue.cards = [];
    refill();
  }
  const invitation = await (await send("POST", "invitations", { name, owner })).json();
  $("invitation").hidden = false;
  $("invitation-text").textContent = invitation.remarks.join(" ").replaceAll("`", "");
  $("invitation-link").value = invitation.link;
  $("invitation-link").select();
  await refresh();
  await Promise.all([recognise(), render()]);
}

async function revoke(name) {
  await send("POST", "revocations", { name });
  $("invitation").hidden = true;
  notify(`The link of ${name} no longer works. Their answers stay.`);
  await render();
}

onSubmit("invite-form", async () => {
  await invite($("invite-name").value, $("invite-owner").checked);
  $("invite-form").reset();
});
// A browser offers its clipboard only over HTTPS, or to this machine.
$("invitation-copy").hidden = !navigator.clipboard;
$("invitation-copy").addEventListener("click", () =>
  navigator.clipboard.writeText($("invitation-link").value).then(() => notify("Copied."), complain),
);
$("to-people").addEventListener("click", () => $("help-dialog").close());

export const people = {
  enter: () => render().catch(complain),
  leave() {
    $("invitation").hidden = true;
    $("invitation-link").value = "";
  },
};
