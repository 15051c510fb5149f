// Zoom and pan. All stages show the same region, in fractions of their own width and height.

import { clamp } from "./dom.js";

const MAX_ZOOM = 64;
const FIT_FRACTION = 0.96; // The margin lets a box start outside the image.

export class Viewport extends EventTarget {
  zoom = 1;
  #center = [0.5, 0.5];
  #sizes = new Map();
  #observer = new ResizeObserver(() => this.#layOut());

  // Show `stage`, whose content has this `size` in pixels, within its parent.
  setStageSize(stage, size) {
    this.#sizes.set(stage, size);
    this.#observer.observe(stage.parentElement);
    this.#layOut();
  }

  fitView() {
    this.zoom = 1;
    this.#layOut();
  }

  // Multiply the zoom by `factor`. The point `anchor`, in fractions, stays where it is.
  zoomBy(factor, anchor = this.#center) {
    const zoom = clamp(this.zoom * factor, 1, MAX_ZOOM);
    this.#center = anchor.map((value, axis) => value + ((this.#center[axis] - value) * this.zoom) / zoom);
    this.zoom = zoom;
    this.#layOut();
  }

  // Move the content of `pane` by these screen pixels.
  panBy(pane, x, y) {
    const bounds = getStageBounds(pane);
    if (!bounds) return;
    this.#center = [this.#center[0] - x / bounds.width, this.#center[1] - y / bounds.height];
    this.#layOut();
  }

  // Pan as little as it takes to show `point`, in fractions, in `pane`.
  revealPoint(pane, point) {
    const { left, top, width, height } = getStageBounds(pane);
    const outer = pane.getBoundingClientRect();
    const [x, y] = [left + point[0] * width, top + point[1] * height];
    const margin = 24;
    this.panBy(
      pane,
      clamp(x, outer.left + margin, outer.right - margin) - x,
      clamp(y, outer.top + margin, outer.bottom - margin) - y,
    );
  }

  get center() {
    return this.#center;
  }

  #layOut() {
    const limit = 0.5 / this.zoom;
    this.#center = this.#center.map((value) => clamp(value, limit, 1 - limit));
    for (const [stage, size] of this.#sizes) {
      const { clientWidth, clientHeight } = stage.parentElement;
      const scale = FIT_FRACTION * this.zoom * Math.min(clientWidth / size[0], clientHeight / size[1]);
      const [width, height] = size.map((length) => length * scale);
      Object.assign(stage.style, {
        left: `${clientWidth / 2 - this.#center[0] * width}px`,
        top: `${clientHeight / 2 - this.#center[1] * height}px`,
        width: `${width}px`,
        height: `${height}px`,
      });
    }
    this.dispatchEvent(new Event("change"));
  }
}

export const getStageBounds = (pane) =>
  pane.querySelector(".stage:not([hidden])")?.getBoundingClientRect();

// Return the position of a pointer `event` in fractions of the stage of `pane`.
export function getFractions(pane, event) {
  const bounds = getStageBounds(pane);
  if (!bounds?.width) return [0.5, 0.5];
  return [(event.clientX - bounds.left) / bounds.width, (event.clientY - bounds.top) / bounds.height];
}
