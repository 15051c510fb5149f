// Turn the mouse, pen and touch events of a pane into zooming, panning and drawing.

import { getFractions } from "./viewport.js";

const WHEEL_PIXELS_PER_DOUBLING = 400;

// Without a `pen`, or with its tool "pan", dragging pans. Two fingers always pan and zoom.
export function addGestures(pane, viewport, pen) {
  const pointers = new Map();
  let isDrawing = false;

  function releasePointer(event) {
    pointers.delete(event.pointerId);
    if (isDrawing && event.type === "pointerup") pen.finishMark();
    else if (isDrawing) pen.cancelMark();
    isDrawing = false;
  }

  pane.onpointerdown = (event) => {
    pane.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, event);
    pen?.cancelMark();
    isDrawing = Boolean(pen) && pen.tool !== "pan" && event.button === 0 && pointers.size === 1;
    if (!isDrawing) return;
    pen.moveCursor(getFractions(pane, event));
    pen.startMark();
  };
  pane.onpointermove = (event) => {
    const previous = pointers.get(event.pointerId);
    // A mouse that is nudged must not disturb a mark that the keyboard is drawing.
    if (isDrawing || !pen?.hasDraft) pen?.moveCursor(getFractions(pane, event));
    if (!previous || isDrawing) return;
    pointers.set(event.pointerId, event);
    const [x, y] = [event.clientX - previous.clientX, event.clientY - previous.clientY];
    viewport.panBy(pane, x / pointers.size, y / pointers.size);
    const other = [...pointers.values()].find((pointer) => pointer !== event);
    if (!other) return;
    const measureDistance = ({ clientX, clientY }) =>
      Math.hypot(clientX - other.clientX, clientY - other.clientY) || 1;
    viewport.zoomBy(measureDistance(event) / measureDistance(previous), getFractions(pane, other));
  };
  pane.onpointerup = pane.onpointercancel = releasePointer;
  pane.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      viewport.zoomBy(2 ** (-event.deltaY / WHEEL_PIXELS_PER_DOUBLING), getFractions(pane, event));
    },
    { passive: false },
  );
}
