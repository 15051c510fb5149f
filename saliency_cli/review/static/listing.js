// Show the filters with their counts, and the list of results around the current one.

import { createElement, findElement, replaceItems, setOptions, showConfidence, showText } from "./dom.js";

const STATUS_SYMBOLS = { approved: "✓", rejected: "✗", unreviewed: "" };
export const NAVIGATION_BUTTONS = {
  previous: "#previous",
  next: "#next",
  previousWindow: "#previous-window",
  nextWindow: "#next-window",
};

// A row's button calls `openResult` with its id.
export function showListing(listing, filter, openResult) {
  const { counts, ids, index, matchCount } = listing;
  const options = listing.filters.map((name) => [name, `${name} (${counts[name]})`]);
  setOptions(findElement("#filter"), options, filter);
  showText("#note", listing.note);
  findElement("#position").textContent = matchCount ? `${index + 1} of ${matchCount}` : "none";
  findElement("#empty").hidden = matchCount > 0;
  findElement("#editor").hidden = matchCount === 0;
  for (const [key, selector] of Object.entries(NAVIGATION_BUTTONS)) {
    findElement(selector).ariaDisabled = !ids[key]; // A queued move may still enable it.
  }
  const items = listing.rows.map((row) => {
    const button = createElement(
      "button",
      { ariaCurrent: row.id === ids.current, title: row.label, onclick: () => openResult(row.id) },
      showConfidence(createElement("span"), row),
      createElement("span", { className: "name" }, createElement("bdi", {}, row.label)),
      createElement("span", { ariaLabel: row.status }, STATUS_SYMBOLS[row.status]),
    );
    return createElement("li", {}, button);
  });
  replaceItems(findElement("#rows"), items);
  const row = findElement("#rows [aria-current=true]");
  const list = findElement("nav");
  // Only the list may scroll, not the page.
  if (row) list.scrollTop = row.offsetTop - list.offsetTop - list.clientHeight / 2;
}
