// Show the current image, the preview of its alpha, and its output.

import { fetchImage, fetchPreview } from "./api.js";
import { findElement, showText } from "./dom.js";

const PREVIEW_DELAY = 250; // In milliseconds. An image that is only passed gets no preview.
const ZOOM_FOR_FULL_SIZE = 1.5;
const REJECTION_ADVICE = ". To write it anyway, paint any keep or erase stroke.";

export class Panes {
  #viewport;
  #pen;
  #result = null;
  #previewRequest = null;
  #previewUrl = null;
  #outputUrl = null;
  #isZoomed = false;

  constructor(viewport, pen) {
    this.#viewport = viewport;
    this.#pen = pen;
    viewport.addEventListener("change", () => {
      if (this.#isZoomed || viewport.zoom < ZOOM_FOR_FULL_SIZE || !this.#result) return;
      this.#isZoomed = true;
      this.#showImage(this.#result);
    });
  }

  showResult(result, outputIndex) {
    const previous = this.#result;
    const isNewImage = !isSameImage(previous, result);
    this.#result = result;
    if (isNewImage) this.#clearPanes();
    if (isNewImage && result.source) this.#showImage(result);
    if (isNewImage || previous.revision !== result.revision) {
      this.#showPreview(result, isNewImage && !result.isPending ? PREVIEW_DELAY : 0);
    }
    const isMissing = !result.outputs.length && !result.isPending;
    const isRejected = isMissing && result.confidence > 0; // By --min-confidence.
    const failure = result.failure && result.failure + (isRejected ? REJECTION_ADVICE : "");
    showText("#failure", result.isPending ? "" : failure || (isMissing && "No output yet."));
    if (!result.isPending) this.#showOutput(result.outputs[outputIndex]?.url ?? null);
    else if (isNewImage) this.#showOutput(null);
  }

  #clearPanes() {
    this.#isZoomed = false;
    this.#outputUrl = null;
    this.#pen.setImageSize(null);
    this.#viewport.fitView();
    this.#pen.moveCursor([0.5, 0.5]);
    this.#showStage(null);
    findElement("#panes").classList.remove("has-preview");
    for (const image of document.querySelectorAll(".stage img")) image.removeAttribute("src");
  }

  async #showImage(result) {
    const isZoomed = this.#isZoomed;
    const image = await fetchImage(result, isZoomed).catch(() => null); // `failure` has the reason.
    if (!image || !isSameImage(this.#result, result) || isZoomed !== this.#isZoomed) return;
    const isFirst = !findElement("#image").hasAttribute("src");
    for (const selector of ["#image", "#kept", "#preview"]) findElement(selector).src = image.url;
    this.#viewport.setStageSize(findElement("#canvas .stage"), image.size);
    this.#viewport.setStageSize(findElement("#preview-stage"), image.size);
    if (isFirst) this.#pen.setImageSize(image.size);
  }

  // Requesting it also makes the server compute the stages that a first stroke will need.
  async #showPreview(result, delay) {
    this.#previewRequest?.abort();
    const { signal } = (this.#previewRequest = new AbortController());
    await new Promise((resolve) => setTimeout(resolve, delay));
    const url = await fetchPreview(result.id, signal).catch(() => null); // The redo reports errors.
    if (!url || signal.aborted) return;
    URL.revokeObjectURL(this.#previewUrl);
    this.#previewUrl = url;
    findElement("#panes").style.setProperty("--preview", `url(${url})`);
    findElement("#panes").classList.add("has-preview");
    if (this.#result.isPending) {
      this.#outputUrl = null;
      this.#showStage("#preview-stage");
    }
  }

  async #showOutput(url) {
    if (url === this.#outputUrl && url) return;
    this.#outputUrl = url;
    if (!url) return this.#showStage(null);
    const image = Object.assign(findElement("#output").cloneNode(), { src: url });
    await image.decode().catch(() => {}); // A damaged file shows as a broken image.
    if (url !== this.#outputUrl) return;
    findElement("#output").replaceWith(image);
    const size = [image.naturalWidth || 1, image.naturalHeight || 1];
    this.#viewport.setStageSize(findElement("#output-stage"), size);
    this.#showStage("#output-stage");
  }

  #showStage(selector) {
    for (const stage of findElement("#result").querySelectorAll(".stage")) {
      stage.hidden = !selector || !stage.matches(selector);
    }
  }
}

const isSameImage = (first, second) => first?.id === second.id && first.source === second.source;
