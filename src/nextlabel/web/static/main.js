// Start the page, and keep it in step with the server.

import { get, signIn } from "./api.js";
import { classes } from "./classes.js";
import { confirm } from "./confirm.js";
import { $, figure, prompt, setText } from "./dom.js";
import { explore } from "./explore.js";
import "./gestures.js";
import "./guidelines.js";
import { queue, refill } from "./queue.js";
import { history as past } from "./history.js";
import "./keys.js";
import { labelling } from "./labelling.js";
import { progress } from "./progress.js";
import { can, me, project, refresh, watch } from "./project.js";
import { search } from "./search.js";
import { setUp } from "./setup.js";
import { goByAddress, views } from "./views.js";

const BEAT_MS = 3000;
/** An untouched tab stops renewing its leases after this long, so that its rows come back. */
const IDLE_MS = 5 * 60_000;
let touchedAt = Date.now();

function become(name) {
  me.name = name?.trim().replace(/\s+/g, " ") || null;
  $("me").textContent = me.name ?? "No name";
  $("me").ariaLabel = `${$("me").textContent}: change your name`;
  if (me.name) localStorage.setItem(`name of ${project.id}`, me.name);
  else localStorage.removeItem(`name of ${project.id}`);
}

async function askName() {
  $("name").value = me.name ?? "";
  $("name").required = project.needs_names;
  do await prompt("name-dialog");
  while (project.needs_names && !$("name").value.trim());
  become($("name").value);
}

function beat() {
  if (document.hidden) return;
  refresh().catch(() => {});
  if (Date.now() - touchedAt < IDLE_MS) refill();
}

async function start() {
  await signIn();
  const unmade = await get("setup");
  if (unmade) await setUp(unmade);
  await refresh();
  $("title").textContent = project.name;
  document.title = `${project.name} – nextlabel`;
  become(project.who ?? localStorage.getItem(`name of ${project.id}`));
  if (project.needs_names && !me.name) await askName();
  Object.assign(views, { label: labelling, confirm, explore, search, history: past, classes, progress });
  for (const [name, capability] of Object.entries({ classes: "class_changes", search: "search", explore: "search", confirm: "bulk" })) {
    if (can(capability) && !(name === "confirm" && project.screening)) continue;
    delete views[name];
    $("views").querySelector(`[href="#${name}"]`).remove();
  }
  $("views").hidden = $("me").hidden = false;
  labelling.start();
  goByAddress();
  addEventListener("hashchange", goByAddress);
  setInterval(beat, BEAT_MS);
  document.addEventListener("visibilitychange", () => document.hidden || refill({ swap: true }));
  for (const type of ["keydown", "pointermove", "pointerdown", "wheel"]) {
    addEventListener(type, () => (touchedAt = Date.now()), { passive: true });
  }
}

watch(
  () => project.status.labelled,
  () => ($("count").textContent = `${figure(project.status.labelled)} labelled`),
);
$("me").addEventListener("click", async () => {
  const before = me.name;
  await askName();
  if (me.name === before) return;
  queue.cards = [];
  refill();
});
start().catch((error) => setText("trouble", error.message));
