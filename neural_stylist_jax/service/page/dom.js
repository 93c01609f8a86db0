// Builds elements. Text only ever enters the page as text.

export const $ = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

// The second click of a double click would land on whatever took the first one's place.
export const once = (action) => (event) => event.detail < 2 && action();

export const button = (text, action, more = {}) =>
  el("button", { type: "button", onclick: once(action), ...more }, text);

// `choices` are [value, text] pairs.
export function select(choices, value, more = {}) {
  const node = el("select", more, choices.map(([own, text]) => new Option(text, own)));
  node.value = value;
  return node;
}

const drawnFrom = new Map();

// Builds a part of the page anew if any of its inputs has changed, and keeps the focus in it.
export function part(id, inputs, build) {
  const before = drawnFrom.get(id);
  if (before?.length === inputs.length && inputs.every((x, n) => x === before[n])) return;
  drawnFrom.set(id, inputs);
  const focused = $(id).contains(document.activeElement) && document.activeElement;
  $(id).replaceChildren(...[build()].flat(2).filter(Boolean));
  if (focused) ($(focused.id) ?? $(id)).focus({ preventScroll: true });
}
