// The controls of the current result: what they show, and the operations that they submit.

import { findElement, setOptions, showConfidence } from "./dom.js";
import { showMarks } from "./marks.js";

const OBJECT_SELECTIONS = ["all", "largest", "each"];
const ZOOM_STEP = 1.5;

let shownMarks = null;

export function showControls(result, listing, submitOperation) {
  findElement("#name").textContent = result.label;
  showConfidence(findElement("#confidence"), result);
  findElement("#approve").ariaPressed = result.status === "approved";
  findElement("#reject").ariaPressed = result.status === "rejected";
  findElement("#undo").ariaDisabled = !result.canUndo;
  findElement("#redo").ariaDisabled = !result.canRedo;

  const listOptions = (runValue, values) => [["", `${runValue}, as run`], ...values.map((v) => [v, v])];
  setOptions(findElement("#method"), listOptions(listing.method, listing.methods), result.method ?? "");
  const objects = findElement("#objects");
  setOptions(objects, listOptions(listing.objects, OBJECT_SELECTIONS), result.objects ?? "");
  objects.parentElement.hidden = !listing.objects;
  const outputs = findElement("#output-index");
  const outputOptions = result.outputs.map(({ name }, index) => [`${index}`, name.split("/").at(-1)]);
  setOptions(outputs, outputOptions, result.outputs[outputs.value] ? outputs.value : "0");
  outputs.parentElement.hidden = result.outputs.length < 2;

  const marks = `${result.id} ${JSON.stringify([result.boxes, result.strokes?.map(({ name }) => name)])}`;
  if (marks !== shownMarks) showMarks(result, submitOperation);
  shownMarks = marks;
}

export function connectControls(viewport, pen, submitOperation) {
  const canvas = findElement("#canvas");
  const toolButtons = [...document.querySelectorAll("[data-tool]")];

  function selectTool(tool) {
    pen.cancelMark();
    pen.tool = canvas.dataset.activeTool = tool;
    for (const button of toolButtons) button.ariaPressed = button.dataset.tool === tool;
  }

  for (const button of toolButtons) {
    button.onclick = () => {
      selectTool(button.dataset.tool);
      canvas.focus({ preventScroll: true });
    };
  }
  selectTool(pen.tool);
  findElement("#undo").onclick = () => submitOperation({ type: "Undo" });
  findElement("#redo").onclick = () => submitOperation({ type: "Redo" });
  findElement("#clear").onclick = () => submitOperation({ type: "Clear" });
  findElement("#method").onchange = ({ target }) =>
    submitOperation({ type: "SetMethod", method: target.value || null });
  findElement("#objects").onchange = ({ target }) =>
    submitOperation({ type: "SetObjects", objects: target.value || null });

  const getZoomAnchor = () => (canvas.matches(":focus") ? pen.cursor : undefined);
  findElement("#zoom-in").onclick = () => viewport.zoomBy(ZOOM_STEP, getZoomAnchor());
  findElement("#zoom-out").onclick = () => viewport.zoomBy(1 / ZOOM_STEP, getZoomAnchor());
  findElement("#zoom-fit").onclick = () => viewport.fitView();
  viewport.addEventListener("change", () => pen.render());
  findElement("#dim").onclick = ({ target }) => {
    target.ariaPressed = findElement("#panes").classList.toggle("dims");
  };
  findElement("#background").onchange = ({ target }) => {
    findElement("#panes").dataset.background = target.value;
  };
  findElement("#show-help").onclick = () => findElement("#help").showModal();
}
