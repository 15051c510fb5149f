// The page's state, and the order of its requests. The server holds all edits; the page holds none.

import { fetchImage, fetchListing, fetchResult, saveOperation } from "./api.js";
import { connectControls, showControls } from "./controls.js";
import { findElement, showText } from "./dom.js";
import { addGestures } from "./gestures.js";
import { addShortcuts } from "./keyboard.js";
import { NAVIGATION_BUTTONS, showListing } from "./listing.js";
import { Panes } from "./panes.js";
import { Pen } from "./pen.js";
import { Viewport } from "./viewport.js";

const viewport = new Viewport();
const pen = new Pen(submitOperation);
const panes = new Panes(viewport, pen);
// It is kept in the URL, so that a reload returns to the same result.
const selection = { filter: "all", query: "", id: "" };
Object.assign(selection, Object.fromEntries(new URLSearchParams(location.hash.slice(1))));
let listing = null;
let result = null;
let lastAction = Promise.resolve();
let actionCount = 0;
let unsavedCount = 0;
let isPolling = false;

// Run `action` after all earlier ones, so that fast typing acts on the right result.
function enqueueAction(action) {
  actionCount += 1;
  findElement("main").ariaBusy = true;
  lastAction = lastAction
    .then(action)
    .catch((error) => showText("#load-error", `Not loaded: ${error.message}.`))
    .finally(() => (findElement("main").ariaBusy = --actionCount > 0));
}

function showState() {
  const savedState = result?.isPending ? "Saved; updating the file…" : "Saved";
  const hasEdit = result?.revision || (result && result.status !== "unreviewed");
  const isSaved = hasEdit && !findElement("#save-error").textContent;
  findElement("#state").textContent = unsavedCount ? "Saving…" : isSaved ? savedState : "";
}

function showResult(newResult) {
  result = newResult;
  showControls(result, listing, submitOperation);
  panes.showResult(result, findElement("#output-index").value);
  showState();
  if (result.isPending && !isPolling) pollResult();
}

async function pollResult() {
  isPolling = true;
  const isDone = await fetchResult(result.id, true).then(({ isPending }) => !isPending, () => true);
  enqueueAction(async () => {
    isPolling = false;
    if (result) showResult(await fetchResult(result.id));
    if (isDone) await loadListing();
  });
}

async function loadListing(changes = {}) {
  listing = await fetchListing({ ...selection, ...changes });
  showText("#load-error", "");
  Object.assign(selection, changes, { id: listing.ids.current ?? "" });
  history.replaceState(null, "", `#${new URLSearchParams(selection)}`);
  showListing(listing, selection.filter, (id) => enqueueAction(() => loadSelection({ id })));
}

async function loadSelection(changes) {
  await loadListing(changes);
  if (!selection.id) return void (result = null);
  showResult(await fetchResult(selection.id));
  if (listing.ids.next) fetchResult(listing.ids.next).then(fetchImage).catch(() => {}); // Prefetch.
}

// `save` returns once the server has confirmed the edit.
function enqueueSave(save) {
  unsavedCount += 1;
  showState();
  enqueueAction(async () => {
    try {
      await save();
      showText("#save-error", "");
    } catch (error) {
      showText("#save-error", `Not saved: ${error.message}.`);
      await loadSelection().catch(() => {});
    } finally {
      unsavedCount -= 1;
      showState();
    }
  });
}

function submitOperation(operation) {
  const target = result; // What the user saw, even if a move to another result is queued.
  if (!target?.source) return;
  enqueueSave(async () => {
    const { revision } = result?.id === target.id ? result : target;
    const hasRevision = ["Undo", "Redo"].includes(operation.type);
    const saved = await saveOperation(target, hasRevision ? { ...operation, revision } : operation);
    if (saved.id === result?.id) showResult(saved);
  });
}

function toggleStatus(status) {
  enqueueSave(async () => {
    if (!result?.source) return;
    const isWithdrawn = result.status === status;
    await saveOperation(result, { type: "SetStatus", status: isWithdrawn ? "unreviewed" : status });
    await loadSelection({ id: (!isWithdrawn && listing.ids.next) || result.id });
  });
}

for (const [key, selector] of Object.entries(NAVIGATION_BUTTONS)) {
  findElement(selector).onclick = () =>
    enqueueAction(() => listing.ids[key] && loadSelection({ id: listing.ids[key] }));
}
findElement("#approve").onclick = () => toggleStatus("approved");
findElement("#reject").onclick = () => toggleStatus("rejected");
findElement("#filter").onchange = ({ target: { value } }) =>
  enqueueAction(() => loadSelection({ filter: value, id: "" }));
findElement("#search").value = selection.query;
findElement("#search").oninput = ({ target }) =>
  enqueueAction(() => target.value === selection.query || loadSelection({ query: target.value, id: "" }));
findElement("#output-index").onchange = () => showResult(result);
connectControls(viewport, pen, submitOperation);
addGestures(findElement("#canvas"), viewport, pen);
addGestures(findElement("#result"), viewport);
addShortcuts(viewport, pen);
addEventListener("focus", () => enqueueAction(() => loadSelection())); // Another tab may have made edits.
addEventListener("beforeunload", (event) => unsavedCount && event.preventDefault());
enqueueAction(() => loadSelection());
