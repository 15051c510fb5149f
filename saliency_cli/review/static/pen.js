// The cursor on the image, and the mark that it is drawing. A pointer and the keyboard both drive it.

import { clamp, findElement, setAttributes } from "./dom.js";
import { createShape } from "./marks.js";
import { getStageBounds } from "./viewport.js";

const MIN_BOX_LENGTH = 6; // In screen pixels. A shorter drag is a click.

export class Pen {
  tool = "keep";
  cursor = [0.5, 0.5]; // In fractions of the image.
  #imageSize = null;
  #points = null; // In pixels of the image.
  #radius = 0;
  #submitOperation;

  constructor(submitOperation) {
    this.#submitOperation = submitOperation;
  }

  get hasDraft() {
    return this.#points !== null;
  }

  // Until it has the size of the current image, the pen draws nothing.
  setImageSize(size) {
    this.#imageSize = size;
    this.cancelMark();
    if (size) findElement("#overlay").setAttribute("viewBox", `0 0 ${size.join(" ")}`);
  }

  moveCursor(fractions) {
    this.cursor = fractions;
    if (this.hasDraft) this.#points.push(this.#getPosition());
    this.render();
  }

  startMark() {
    if (!this.#imageSize || this.tool === "pan") return;
    this.#points = [this.#getPosition()];
    this.#radius = this.#getBrushRadius();
    this.render();
  }

  finishMark() {
    if (!this.hasDraft) return;
    const { box, ...stroke } = this.#getMark();
    this.cancelMark();
    if (!box) {
      if (this.#touchesImage(stroke)) this.#submitOperation({ type: "AddStroke", stroke });
    } else if (Math.min(box[2] - box[0], box[3] - box[1]) >= MIN_BOX_LENGTH * this.#getPixelRatio()) {
      this.#submitOperation({ type: "AddBox", box });
    }
  }

  cancelMark() {
    this.#points = null;
    this.render();
  }

  render() {
    findElement("#draft").replaceChildren(...(this.hasDraft ? [createShape(this.#getMark())] : []));
    if (!this.#imageSize) return;
    const [cx, cy] = this.#getPosition();
    setAttributes(findElement("#cursor"), { cx, cy, r: this.#getBrushRadius() });
  }

  #getMark() {
    if (this.tool !== "box") return { action: this.tool, radius: this.#radius, points: this.#points };
    const [first, last] = [this.#points[0], this.#points.at(-1)];
    const getCorner = (select) =>
      this.#imageSize.map((length, axis) => clamp(Math.round(select(first[axis], last[axis])), 0, length));
    return { box: [...getCorner(Math.min), ...getCorner(Math.max)] };
  }

  #touchesImage({ points, radius }) {
    const isInside = (value, axis) => value > -radius && value < this.#imageSize[axis] + radius;
    return points.some((point) => point.every(isInside));
  }

  #getPosition() {
    return this.cursor.map((fraction, axis) => Math.round(10 * fraction * this.#imageSize[axis]) / 10);
  }

  // The brush has a constant size on the screen, so it gets finer with the zoom.
  #getBrushRadius() {
    return Math.max(findElement("#brush").valueAsNumber * this.#getPixelRatio(), 0.5);
  }

  // Return the number of image pixels per screen pixel.
  #getPixelRatio() {
    return this.#imageSize[0] / (getStageBounds(findElement("#canvas")).width || 1);
  }
}
