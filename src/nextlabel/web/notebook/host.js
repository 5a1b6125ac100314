// Shows the page in a frame, which keeps its keys and styles apart from the notebook's.
// The frame loads nothing from any server: its files are blobs, and its calls go to the kernel.

const PREFIX = "nextlabel/";
const TYPES = { js: "text/javascript", css: "text/css", svg: "image/svg+xml", html: "text/html" };
const random = () => crypto.getRandomValues(new Uint32Array(4)).join("");
const urlOf = (name, text) => URL.createObjectURL(new Blob([text], { type: `${TYPES[name.split(".").pop()]};charset=utf-8` }));

/** `urls` has an address for each of the page's files. */
function pageWith(html, urls) {
  const page = new DOMParser().parseFromString(html, "text/html");
  for (const [selector, name] of [["[src]", "src"], ["link", "href"]]) {
    for (const element of page.querySelectorAll(selector)) element.setAttribute(name, urls[PREFIX + element.getAttribute(name)]);
  }
  const [policy, imports, nonce] = [page.createElement("meta"), page.createElement("script"), random()];
  policy.httpEquiv = "content-security-policy";
  policy.content = `default-src 'none'; script-src blob: 'nonce-${nonce}'; style-src blob:; img-src blob:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'`;
  Object.assign(imports, { type: "importmap", textContent: JSON.stringify({ imports: urls }) }).setAttribute("nonce", nonce);
  page.head.prepend(policy, imports);
  return `<!doctype html>${page.documentElement.outerHTML}`;
}

/** Like `fetch`. Every view of a widget gets every reply, so each call has a random id. */
function fetchThrough(model, waiting) {
  return (path, { method, headers, body, signal }) =>
    new Promise((resolve, reject) => {
      const id = random();
      waiting.set(id, resolve);
      signal?.addEventListener("abort", () => (waiting.delete(id), reject(signal.reason)));
      model.send({ id, path, method, headers, body });
    });
}

/** The page follows the notebook's theme, which shows in the colour of its text. */
function schemeOf(element) {
  const [red, green, blue] = getComputedStyle(element).color.match(/[\d.]+/g) ?? [];
  return +red + +green + +blue > 384 ? "dark" : "light";
}

function render({ model, el }) {
  const [files, waiting] = [model.get("_files"), new Map()];
  const urls = Object.fromEntries(Object.entries(files).map(([name, text]) => [name, urlOf(name, text)]));
  const frame = Object.assign(document.createElement("iframe"), { title: "nextlabel" });
  frame.style.cssText = "display: block; box-sizing: border-box; width: 100%; border: 1px solid #8886; border-radius: 6px; resize: vertical";
  frame.nextlabel = {
    fetch: fetchThrough(model, waiting),
    leave: () => el.parentElement.closest("[tabindex]")?.focus({ preventScroll: true }),
    scheme: () => schemeOf(el),
  };
  const resize = () => (frame.style.height = `${model.get("height")}px`);
  function receive({ id, status, headers }, [body]) {
    waiting.get(id)?.(new Response(body.byteLength ? body : null, { status, headers }));
    waiting.delete(id);
  }
  resize();
  model.on("change:height", resize);
  model.on("msg:custom", receive);
  frame.src = urlOf("index.html", pageWith(files[`${PREFIX}index.html`], urls));
  el.append(frame);
  return () => {
    model.off("change:height", resize);
    model.off("msg:custom", receive);
    for (const url of [frame.src, ...Object.values(urls)]) URL.revokeObjectURL(url);
    frame.remove();
  };
}

export default { render };
