// The requests to the server. Their URLs are relative, so they carry the page's token.

const MAX_CACHED_IMAGE_COUNT = 6;
const cachedImages = new Map();

async function sendRequest(url, options) {
  const response = await fetch(url, options).catch((error) => {
    if (error.name === "AbortError") throw error;
    throw new Error("the server does not answer. Start it again, and open its new URL");
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({ error: response.statusText }));
  throw new Error(body.error);
}

const fetchJson = async (url, options) => (await sendRequest(url, options)).json();

export const fetchListing = (parameters) => fetchJson(`results?${new URLSearchParams(parameters)}`);

export const fetchResult = (id, waits) => fetchJson(`results/${id}${waits ? "?wait" : ""}`);

export const saveOperation = ({ id, source }, operation) =>
  fetchJson(`results/${id}/edits`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ source, operation }),
  });

// Return an object URL of the alpha with the saved edit. The caller revokes it.
export async function fetchPreview(id, signal) {
  for (;;) {
    const response = await sendRequest(`results/${id}/preview`, { signal });
    if (response.status !== 204) return URL.createObjectURL(await response.blob());
    await new Promise((resolve) => setTimeout(resolve, 1000 * Math.random())); // Another tab asked.
  }
}

// Return {url, size}: the upright image, and its full width and height.
export function fetchImage({ id, source }, isZoomed = false) {
  const url = `results/${id}/image?source=${source}${isZoomed ? "&zoom" : ""}`;
  const promise =
    cachedImages.get(url) ??
    sendRequest(url).then(async (response) => ({
      url: URL.createObjectURL(await response.blob()),
      size: response.headers.get("Image-Size").split("x").map(Number),
    }));
  promise.catch(() => cachedImages.delete(url));
  cachedImages.delete(url); // The most recently used comes last.
  cachedImages.set(url, promise);
  if (cachedImages.size > MAX_CACHED_IMAGE_COUNT) {
    const [[oldestUrl, oldest]] = cachedImages;
    cachedImages.delete(oldestUrl);
    oldest.then((image) => URL.revokeObjectURL(image.url), () => {});
  }
  return promise;
}
