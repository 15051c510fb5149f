// File names are untrusted, so they are only ever inserted as text, never as markup.

export const findElement = (selector) => document.querySelector(selector);
export const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

// Show `text` in the element, or hide the element if there is none.
export function showText(selector, text) {
  Object.assign(findElement(selector), { textContent: text ?? "", hidden: !text });
}

// `options` are [value, label] pairs. Unchanged ones stay, so that an open menu does not close.
export function setOptions(select, options, value) {
  const current = [...select.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(current) !== JSON.stringify(options)) {
    select.replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  }
  select.value = value;
}

// Replace the children of `list`. If one had the focus, the one now at its index gets it.
export function replaceItems(list, items, fallback) {
  const index = [...list.children].findIndex((item) => item.contains(document.activeElement));
  list.replaceChildren(...items);
  if (index >= 0) ((items[index] ?? items.at(-1))?.querySelector("button") ?? fallback)?.focus();
}

export function showConfidence(element, result) {
  element.textContent = result.failure ? "failed" : (result.confidence?.toFixed(2) ?? "");
  element.className = result.failure || result.hasLowConfidence ? "confidence low" : "confidence";
  return element;
}
