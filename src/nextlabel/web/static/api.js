const headers = { "content-type": "application/json" };

/** From now on, a server with another project refuses this page's requests. */
export function keepTo(projectId) {
  headers["nextlabel-project"] = projectId;
}

/** An error has `isFinal` if sending the same request again cannot help. */
export async function send(method, path, body, seconds = 60) {
  const signal = seconds ? AbortSignal.timeout(seconds * 1000) : null;
  const sent = { method, headers, signal, body: body && JSON.stringify(body, wellFormed) };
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

export async function get(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  return (await send("GET", `${path}?${new URLSearchParams(given)}`)).json();
}
