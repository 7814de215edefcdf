// Runs in the browser for `browsing.rs`. It follows links, and throws if one breaks its promise.

async function load(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} answers ${response.status}`);
  return new DOMParser().parseFromString(await response.text(), "text/html");
}

function check(what, found, promised) {
  if (found !== promised) throw new Error(`${what} promises ${promised} and gives ${found}`);
}

const all = (root, selector) => [...root.querySelectorAll(selector)];
const numberIn = (element) => Number(element.textContent.match(/\d[\d,]*/)[0].replaceAll(",", ""));
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** The page of a search, or of a collection, starts with the number of its servers. */
const totalOf = (page) => numberIn(page.querySelector(".bar strong, section > h2 > .muted"));

/** A page, and those that its "next" links lead to. */
async function pagesFrom(url) {
  const pages = [await load(url)];
  for (let next; (next = pages.at(-1).querySelector("a[rel=next]")); ) {
    url = new URL(next.getAttribute("href"), new URL(url, location));
    pages.push(await load(url));
  }
  return pages;
}

function countedLinks(page) {
  const counted = (link, count) => ({ href: link.getAttribute("href"), count: numberIn(count) });
  return [
    ...all(page, ":is(.tiles, .filters) a > .muted").map((count) => counted(count.parentNode, count)),
    ...all(page, ".bars a").map((link) => counted(link, link.parentNode.querySelector("span"))),
    ...all(page, ".hero a").map((link) => counted(link, link)),
  ];
}

async function followCounts(links) {
  const waiting = [...links];
  const follow = async () => {
    for (let link; (link = waiting.pop()); ) {
      const page = await load(link.href);
      check(link.href, totalOf(page), link.count);
      check(`the rows of ${link.href}`, all(page, ".servers > li").length > 0, true);
    }
  };
  await Promise.all([follow(), follow(), follow(), follow()]);
}

/** "More choices" must have more. Their counts are followed for the first and last of each page. */
async function followMoreChoices(link) {
  const shown = link.closest("ul").children.length - 1;
  const pages = (await pagesFrom(link.getAttribute("href"))).map(countedLinks);

  check(`more than ${shown} at ${link.href}`, pages.flat().length > shown, true);
  await followCounts(pages.flatMap((links) => [links[0], links.at(-1)]));
}

async function followMoreDifferences(link) {
  const shown = all(link.closest("li, .card"), ".diff").length;
  const pages = await pagesFrom(link.getAttribute("href"));
  const found = sum(pages.map((page) => all(page, ".diff").length));
  check(link.getAttribute("href"), found, shown + numberIn(link));
}

/** Follows every count and "more" link of the open page, and returns how many there were. */
// oxlint-disable-next-line no-unused-vars -- `browsing.rs` calls it
async function followAll() {
  const counts = countedLinks(document);
  await followCounts(counts);

  const more = all(document, "a.more, a.aside");
  for (const link of more) {
    if (link.closest(".filters")) {
      await followMoreChoices(link);
    } else if (link.closest(".events, .card")) {
      await followMoreDifferences(link);
    } else if (link.closest(".side")) {
      const version = document.querySelector(".versions a").textContent.trim();
      const { body } = await load(link.href);
      check(`${version} at ${link.href}`, body.textContent.includes(version), true);
    } else {
      const items = all(await load(link.href), ".servers > li, .events > li, .tiles > li");
      check(`something at ${link.href}`, items.length > 0, true);
    }
  }
  return counts.length + more.length;
}

/** The texts of what the selector finds, on a page and all that follow it. */
// oxlint-disable-next-line no-unused-vars -- `browsing.rs` calls it
async function textsFrom(url, selector) {
  const pages = await pagesFrom(url);
  return pages.flatMap((page) => all(page, selector).map((found) => found.textContent.trim()));
}

/** Links within a sentence may be smaller. */
// oxlint-disable-next-line no-unused-vars -- `browsing.rs` calls it
function smallTargets() {
  const targets = all(document, "a, button, input, summary").filter((target) => {
    const { width, height } = target.getBoundingClientRect();
    const isInSentence = target.closest("p") && !target.matches(".more, .button");
    return width > 0 && !isInSentence && Math.min(width, height) < 43.5;
  });
  return targets.map((target) => target.outerHTML);
}
