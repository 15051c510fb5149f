// Show boxes and strokes: as shapes on the image, and as buttons that remove them.

import { createElement, findElement, replaceItems, setAttributes } from "./dom.js";

const createSvgElement = (tag, attributes) =>
  setAttributes(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes);

// `mark` is {box}, a polyline {action, radius, points}, or the {url} of a strokes file.
export function createShape({ box, action, radius, points, url }) {
  if (url) return createSvgElement("image", { href: url, width: "100%", height: "100%" });
  if (box) {
    const [x, y, right, bottom] = box;
    return createSvgElement("rect", { x, y, width: right - x, height: bottom - y });
  }
  const attributes = { class: action, "stroke-width": 2 * radius };
  return createSvgElement("polyline", { ...attributes, points: [points[0], ...points].join(" ") });
}

// Show the marks of `result`. A mark's button calls `submitOperation` to remove it.
export function showMarks({ boxes = [], strokes = [] }, submitOperation) {
  const marks = [...boxes.map((box) => ({ box })), ...strokes];
  const shapes = marks.map(createShape);
  const items = marks.map(({ box, action, name }, index) => {
    const label = `${box ? "box" : (action ?? "strokes file")} ${index + 1}`;
    const highlight = (isOn) => () => shapes[index].classList.toggle("highlighted", isOn);
    const button = createElement("button", {
      textContent: `${label} ×`,
      ariaLabel: `Remove ${label}`,
      onclick: () => submitOperation(box ? { type: "RemoveBox", box } : { type: "RemoveStroke", name }),
      onkeydown: ({ key }) => void (["Delete", "Backspace"].includes(key) && button.click()),
      onfocus: highlight(true),
      onpointerenter: highlight(true),
      onblur: highlight(false),
      onpointerleave: highlight(false),
    });
    return createElement("li", {}, button);
  });
  findElement("#saved-marks").replaceChildren(...shapes);
  replaceItems(findElement("#marks"), items, findElement("#canvas"));
}
