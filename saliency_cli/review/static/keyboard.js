// The keyboard. A button's `data-keys` lists its shortcuts; the others are here.

import { clamp, findElement } from "./dom.js";
import { getStageBounds } from "./viewport.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CURSOR_STEP = 16; // In screen pixels, like the next two.
const FINE_CURSOR_STEP = 2;
const PAN_STEP = 60;

function handleCanvasKey({ key, shiftKey }, viewport, pen) {
  const canvas = findElement("#canvas");
  const direction = DIRECTIONS[key];
  if (direction && pen.tool === "pan") {
    viewport.panBy(canvas, ...direction.map((sign) => -sign * PAN_STEP));
    pen.moveCursor(viewport.center);
  } else if (direction) {
    const { width, height } = getStageBounds(canvas);
    const step = shiftKey ? FINE_CURSOR_STEP : CURSOR_STEP;
    const offsets = [(direction[0] * step) / width, (direction[1] * step) / height];
    pen.moveCursor(pen.cursor.map((value, axis) => clamp(value + offsets[axis], 0, 1)));
    viewport.revealPoint(canvas, pen.cursor);
  } else if (key === " " || key === "Enter") {
    if (pen.hasDraft) pen.finishMark();
    else pen.startMark();
  } else if (key === "Escape") pen.cancelMark();
  else return false;
  return true;
}

function selectNextOption(select) {
  select.selectedIndex = (select.selectedIndex + 1) % select.length;
  select.dispatchEvent(new Event("change"));
}

export function addShortcuts(viewport, pen) {
  const brush = findElement("#brush");
  const actions = new Map([
    ["[", () => brush.stepDown(2)],
    ["]", () => brush.stepUp(2)],
    ["g", () => selectNextOption(findElement("#background"))],
    ["m", () => findElement("#marks li:last-child button")?.focus()],
    ["f", () => findElement("#filter").focus()],
    ["/", () => findElement("#search").focus()],
  ]);
  for (const button of document.querySelectorAll("[data-keys]")) {
    const keys = button.dataset.keys.split(" ");
    button.title = `${button.ariaLabel ?? button.textContent} (${keys[0].toUpperCase()})`;
    for (const key of keys) actions.set(key.toLowerCase(), () => button.click());
  }

  addEventListener("keydown", (event) => {
    const { target, key, shiftKey } = event;
    if (findElement("#help").open) return;
    if (target.matches("#search")) {
      if (key === "Enter" || key === "Escape") findElement("#canvas").focus();
      return;
    }
    // AltGr, which some layouts need for brackets, is reported as Ctrl and Alt.
    const isCommand = event.metaKey || event.ctrlKey !== event.altKey;
    let name = key.toLowerCase();
    if (isCommand && !["z", "y"].includes(name)) return;
    if (name === "z" && isCommand && shiftKey) name = "y";
    if (event.repeat && [" ", "enter", "a", "r"].includes(name)) return event.preventDefault();
    if (!(target.matches("#canvas") && handleCanvasKey(event, viewport, pen))) {
      if (!actions.has(name)) return;
      actions.get(name)();
      pen.render();
    }
    event.preventDefault();
  });
}
