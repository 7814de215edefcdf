// @ts-check
// Copy buttons and suggestions. Every page works without them.

const root = document.documentElement.dataset.root ?? "";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 */
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** @param {Element} text */
function addCopyButton(text) {
  const button = element("button", { className: "copy quiet", type: "button", textContent: "Copy", ariaLive: "polite" });
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(text.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      // A page served over plain HTTP has no clipboard.
      getSelection()?.selectAllChildren(text);
      button.textContent = "Selected";
    }
    setTimeout(() => (button.textContent = "Copy"), 1500);
  });
  text.after(button);
}

/** @param {HTMLInputElement} input */
function addSuggestions(input) {
  const list = element("ul", { className: "suggestions", hidden: true, ariaLabel: "Suggestions" });
  const form = /** @type {HTMLFormElement} */ (input.form);
  form.append(list);
  let timer = 0;

  async function suggest() {
    const text = input.value.trim();
    const url = `${root}/v0.1/x/dev.mcpdex/search?limit=6&q=${encodeURIComponent(text)}`;
    const answer = text.length > 1 ? await fetch(url).catch(() => null) : null;
    /** @type {{name: string, title: string}[]} */
    const hits = answer?.ok ? (await answer.json()).hits : [];
    if (text !== input.value.trim()) return;
    list.replaceChildren(
      ...hits.map(({ name, title }) => {
        const link = element("a", { href: `${root}/servers/${name}`, textContent: `${title.replace(/\p{C}/gu, "\ufffd")} ` });
        link.append(element("code", { className: "muted", textContent: name }));
        const item = element("li", {});
        item.append(link);
        return item;
      }),
    );
    list.hidden = hits.length === 0;
  }

  input.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(suggest, 150);
  });
  form.addEventListener("keydown", (event) => {
    const stops = [input, ...list.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") {
      input.focus();
      list.hidden = true;
    } else if (step && !list.hidden) {
      event.preventDefault();
      stops.at((stops.findIndex((stop) => stop === document.activeElement) + step) % stops.length)?.focus();
    }
  });
  for (const kind of ["click", "focusin"]) {
    document.addEventListener(kind, ({ target }) => (list.hidden ||= !(target instanceof Node && form.contains(target))));
  }
}

document.querySelectorAll(".snippet pre").forEach(addCopyButton);
for (const input of document.querySelectorAll("[data-suggest] input")) {
  if (input instanceof HTMLInputElement) addSuggestions(input);
}
