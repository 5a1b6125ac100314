// Start the page, and keep it in step with the server.

import { get, signIn } from "./api.js";
import { classes } from "./classes.js";
import { confirm } from "./confirm.js";
import { $, figure, setText } from "./dom.js";
import { explore } from "./explore.js";
import "./gestures.js";
import "./guidelines.js";
import { queue, refill } from "./queue.js";
import { history as past } from "./history.js";
import { identify, recognise } from "./identity.js";
import "./keys.js";
import { labelling } from "./labelling.js";
import { people } from "./people.js";
import { progress } from "./progress.js";
import { can, me, project, refresh, watch } from "./project.js";
import { search } from "./search.js";
import { setUp } from "./setup.js";
import { goByAddress, views } from "./views.js";

const BEAT_MS = 3000;
/** An untouched tab stops renewing its leases after this long, so that its rows come back. */
const IDLE_MS = 5 * 60_000;
let touchedAt = Date.now();

function beat() {
  if (document.hidden) return;
  refresh().then(() => recognise()).catch(() => {});
  if (Date.now() - touchedAt < IDLE_MS || !queue.cards.length) refill();
}

async function start() {
  await signIn();
  const unmade = await get("setup");
  if (unmade) await setUp(unmade);
  await refresh();
  $("title").textContent = project.name;
  document.title = `${project.name} – nextlabel`;
  await identify();
  await refresh(); // some of what is said depends on who is here
  Object.assign(views, { label: labelling, confirm, explore, search, history: past, classes, progress });
  for (const [name, capability] of Object.entries({ classes: "class_changes", search: "search", explore: "search", confirm: "bulk" })) {
    if (can(capability) && !(name === "confirm" && project.screening)) continue;
    delete views[name];
    $("views").querySelector(`[href="#${name}"]`).remove();
  }
  views.people = people;
  for (const { hash } of me.isOwner ? [] : $("views").querySelectorAll(".owners")) delete views[hash.slice(1)];
  $("views").hidden = false;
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
start().catch((error) => setText("trouble", error.message));
