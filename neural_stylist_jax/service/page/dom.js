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

const areSame = (before, after) => before?.length === after.length && after.every((x, n) => x === before[n]);

const drawnFrom = new Map();

// Builds a part of the page anew if any of its inputs has changed, and keeps the focus in it.
export function part(id, inputs, build) {
  if (areSame(drawnFrom.get(id), inputs)) return;
  drawnFrom.set(id, inputs);
  const focused = $(id).contains(document.activeElement) && document.activeElement;
  $(id).replaceChildren(...[build()].flat(2).filter(Boolean));
  if (focused) ($(focused.id) ?? $(id)).focus({ preventScroll: true });
}

const rowsOf = new Map();

// The same for a list, row by row, so that a row under the pointer outlives changes to the others.
// `rows` are [key, inputs, build].
export function list(id, rows) {
  const [parent, before, after] = [$(id), rowsOf.get(id) ?? new Map(), new Map()];
  const focused = parent.contains(document.activeElement) && document.activeElement;
  const place = [...parent.children].findIndex((row) => focused && row.contains(focused));
  for (const [key, inputs, build] of rows) {
    after.set(key, areSame(before.get(key)?.inputs, inputs) ? before.get(key) : { inputs, node: build() });
  }
  for (const [key, row] of before) if (after.get(key) !== row) row.node.remove();
  [...after.values()].forEach(({ node }, n) => parent.children[n] === node || parent.insertBefore(node, parent.children[n] ?? null));
  rowsOf.set(id, after);
  if (focused && !focused.isConnected) {
    const neighbour = parent.children[Math.min(place, rows.length - 1)]?.querySelector("button");
    ($(focused.id) ?? neighbour ?? parent).focus({ preventScroll: true });
  }
}
