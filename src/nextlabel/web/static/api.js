import { $, notify, setText } from "./dom.js";
import { notebook } from "./notebook.js";

const headers = { "content-type": "application/json" };
const imageUrls = new FinalizationRegistry(URL.revokeObjectURL);
const LOCKED = "This link no longer works. Open the whole of a new one, or ask the project's owner for one.";
export const SERVER = notebook ? "kernel" : "server";
const UNREACHED = notebook
  ? "The kernel does not answer. If it is not busy, run this cell again."
  : "The server cannot be reached. Is nextlabel still running?";
let token = null;

/**
 * Move the link's token from the address bar to storage, which only this host and port can read.
 * A tab keeps to its own, so opening someone else's link does not change who it answers as.
 */
export async function signIn() {
  if (notebook) return;
  const offered = new URLSearchParams(location.search).get("token");
  // Any site can link here, so a wrong token must not replace a right one.
  const isRight = offered && (await fetch("api/", { method: "HEAD", headers: bearing(offered) })).status !== 401;
  if (isRight) localStorage.setItem("token", offered);
  token = isRight ? offered : (sessionStorage.getItem("token") ?? localStorage.getItem("token"));
  history.replaceState(null, "", location.pathname + location.hash);
}

const bearing = (token) => ({ ...headers, "nextlabel-token": encodeURIComponent(token) });

/** While the token is refused, the page shows no rows and takes no answers. */
function lock(isLocked) {
  if (isLocked) sessionStorage.removeItem("token");
  else sessionStorage.setItem("token", token);
  if (headers["nextlabel-project"]) setText("locked", isLocked ? LOCKED : "");
}
export const isLocked = () => Boolean($("locked").textContent);

/** From now on, a server with another project refuses this page's requests. */
export function keepTo(projectId) {
  headers["nextlabel-project"] = projectId;
}

/** An error has `isFinal` if sending the same request again cannot help. */
export async function send(method, path, body, seconds = 60) {
  const signal = seconds ? AbortSignal.timeout(seconds * 1000) : null;
  const sent = { method, headers: bearing(token), signal, body: body && JSON.stringify(body, wellFormed) };
  const response = await (notebook?.fetch ?? fetch)(`api/${path}`, sent).catch(() => {
    throw new Error(UNREACHED);
  });
  const { ok, status } = response;
  if (!notebook && (ok || status === 401)) lock(!ok);
  if (response.headers.has("nextlabel-note")) notify(response.headers.get("nextlabel-note"), 30);
  if (ok) return response;
  const { detail, retry, row } = await response.json().catch(() => ({}));
  const cause = Array.isArray(detail) ? detail[0].msg : detail;
  const error = new Error(cause ?? `The ${SERVER} failed, with status ${status}.`);
  throw Object.assign(error, { status, row, isFinal: [400, 403, 412, 413, 422].includes(status) && !retry });
}

const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);

/** An image element cannot send the token by itself. */
export async function loadImage(image, path) {
  image.src = URL.createObjectURL(await (await send("GET", path)).blob());
  imageUrls.register(image, image.src);
}

export async function get(path, query = {}, seconds = 60) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return (await send("GET", `${path}?${new URLSearchParams(given)}`, undefined, seconds)).json();
}
