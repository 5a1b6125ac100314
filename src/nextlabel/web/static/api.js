const headers = { "content-type": "application/json" };
const imageUrls = new FinalizationRegistry(URL.revokeObjectURL);

/** Move the link's token from the address bar to storage, which only this host and port can read. */
export async function signIn() {
  const token = new URLSearchParams(location.search).get("token");
  if (!token) return;
  // Any site can link here, so a wrong token must not replace a right one.
  const { status } = await fetch("api/", { method: "HEAD", headers: bearing(token) });
  if (status !== 401) localStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname + location.hash);
}

const bearing = (token) => ({ ...headers, "nextlabel-token": encodeURIComponent(token) });

/** From now on, a server with another project refuses this page's requests. */
export function keepTo(projectId) {
  headers["nextlabel-project"] = projectId;
}

/** An error has `isFinal` if sending the same request again cannot help. */
export async function send(method, path, body, seconds = 60) {
  const signal = seconds ? AbortSignal.timeout(seconds * 1000) : null;
  const token = localStorage.getItem("token");
  const sent = { method, headers: bearing(token), signal, body: body && JSON.stringify(body, wellFormed) };
  const response = await fetch(`api/${path}`, sent).catch(() => {
    throw new Error("The server cannot be reached. Is nextlabel still running?");
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  const cause = Array.isArray(detail) ? detail[0].msg : detail;
  const error = new Error(cause ?? `The server failed, with status ${response.status}.`);
  throw Object.assign(error, { isFinal: [400, 422].includes(response.status) });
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
