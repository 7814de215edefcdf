// @ts-check
// Copy buttons and search suggestions. Every page works without them.

const COPY_FEEDBACK_MS = 1500;
const TYPING_PAUSE_MS = 150;
const MIN_QUERY_LENGTH = 2;
const MAX_SUGGESTIONS = 6;

/** The site's path prefix. */
const root = document.documentElement.dataset.root ?? "";

/** @typedef {{name: string, title: string}} Hit */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/** @param {Element} snippet */
function addCopyButton(snippet) {
  const button = element("button", {
    className: "copy quiet",
    type: "button",
    textContent: "Copy",
    ariaLive: "polite",
  });

  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(snippet.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      getSelection()?.selectAllChildren(snippet);
      button.textContent = "Selected";
    }
    setTimeout(() => {
      button.textContent = "Copy";
    }, COPY_FEEDBACK_MS);
  });
  snippet.after(button);
}

/**
 * A search that fails finds nothing.
 * @param {string} text
 * @param {HTMLFormElement | null} form Its hidden inputs are the filters.
 * @returns {Promise<Hit[]>}
 */
async function search(text, form) {
  if (text.length < MIN_QUERY_LENGTH) return [];

  const query = new URLSearchParams({ limit: `${MAX_SUGGESTIONS}`, q: text });
  for (const input of form?.querySelectorAll("input") ?? []) {
    if (input.type === "hidden") query.append(input.name, input.value);
  }
  try {
    const response = await fetch(`${root}/v0.1/x/dev.mcpdex/search?${query}`);
    return response.ok ? (await response.json()).hits : [];
  } catch {
    return [];
  }
}

/** @param {Hit} hit */
function suggestion(hit) {
  // An invisible character in a title could hide text, or turn it around.
  const title = hit.title.replace(/\p{C}/gu, "\ufffd");
  const link = element("a", { href: `${root}/servers/${hit.name}`, textContent: `${title} ` });
  link.append(element("code", { className: "muted", textContent: hit.name }));

  const item = element("li", {});
  item.append(link);
  return item;
}

/**
 * @param {HTMLInputElement} input
 * @param {HTMLElement} list
 */
async function suggest(input, list) {
  const text = input.value.trim();
  const hits = await search(text, input.form);

  const isStale = text !== input.value.trim();
  if (isStale) return;
  list.replaceChildren(...hits.map(suggestion));
  list.hidden = hits.length === 0;
}

/**
 * Escape closes the list. The arrow keys go round the input and the suggestions.
 * @param {KeyboardEvent} event
 * @param {HTMLInputElement} input
 * @param {HTMLElement} list
 */
function handleKey(event, input, list) {
  if (event.key === "Escape") {
    input.focus();
    list.hidden = true;
    return;
  }

  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!step || list.hidden) return;
  event.preventDefault();

  const stops = [input, ...list.querySelectorAll("a")];
  const current = stops.findIndex((stop) => stop === document.activeElement);
  stops.at((current + step) % stops.length)?.focus();
}

/** @param {HTMLInputElement} input */
function addSuggestions(input) {
  const form = /** @type {HTMLFormElement} */ (input.form);
  const list = element("ul", { className: "suggestions", hidden: true, ariaLabel: "Suggestions" });
  form.append(list);

  let timer = 0;
  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(() => suggest(input, list), TYPING_PAUSE_MS);
  });
  form.addEventListener("keydown", (event) => handleKey(event, input, list));

  for (const kind of ["click", "focusin"]) {
    document.addEventListener(kind, ({ target }) => {
      const isInForm = target instanceof Node && form.contains(target);
      if (!isInForm) list.hidden = true;
    });
  }
}

// A refused form is the answer to a POST. This makes Back load the form, and not ask to resend it.
if (document.querySelector(".notice[role=alert]")) {
  history.replaceState(null, "", location.href);
}

// Back can restore a private page after signing out: over plain HTTP, Clear-Site-Data is ignored.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted && document.querySelector("form[action$='/sign-out']")) {
    document.body.replaceChildren();
    location.reload();
  }
});

for (const snippet of document.querySelectorAll(".snippet pre")) {
  addCopyButton(snippet);
}
for (const input of document.querySelectorAll("[data-suggest] input[type=search]")) {
  if (input instanceof HTMLInputElement) addSuggestions(input);
}
