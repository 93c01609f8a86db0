// The one state that the page is drawn from. It is replaced, never changed in place.
//
// An item is what the API shows of it. One of the visitor's photos also has `encoded`, the
// `encoding` that made that, a `preview`, and when it was `added`.

export let state = {
  info: null,
  needsKey: false,
  // The visitor's own choices, which undo restores.
  outfit: [],
  kept: [], // Ids in the outfit.
  cart: [],
  wardrobe: [], // Every photo that they added.
  history: [], // { label, before }
  settings: { source: "both", aspect: "overall", where: {} },
  idea: null, // { use, options }: the offers that are asked for.
  picker: null, // { into, type, search, count }, while the shop is open.
  replies: {}, // By question: { data }, { error }, or {} while it waits.
  progress: null, // Text, while photos are read.
  problem: null, // { text, retry }
};

const UNDONE = ["outfit", "kept", "cart", "wardrobe"];
const STEPS = 30;
const listeners = [];

export const listen = (listener) => listeners.push(listener);
export const idOf = (item) => item.item_id;
export const has = (items, id) => items.some((item) => idOf(item) === id);
export const isPhoto = (item) => "encoded" in item;

export function update(changes) {
  state = tidied({ ...state, ...changes });
  for (const listener of listeners) listener(); // One may update again, so each reads `state` itself.
}

// An update that can be undone.
export function change(label, changes) {
  const before = Object.fromEntries(UNDONE.map((name) => [name, state[name]]));
  update({ problem: null, ...changes, history: [...state.history.slice(1 - STEPS), { label, before }] });
}

export function undo() {
  const last = state.history.at(-1);
  if (last) update({ ...last.before, history: state.history.slice(0, -1), problem: null });
}

// The item as the page knows it: a reply has no preview, and a photo's type may have been corrected.
export const known = (item, wardrobe = state.wardrobe) => wardrobe.find((own) => idOf(own) === idOf(item)) ?? item;

const unlessSame = (before, after) =>
  before.length === after.length && before.every((x, n) => x === after[n]) ? before : after;

// Nothing may refer to a photo that is gone, or to an item that is no longer worn.
function tidied(next) {
  const [outfit, cart] = [next.outfit, next.cart].map((items) => {
    const present = items.filter((item) => !isPhoto(item) || has(next.wardrobe, idOf(item)));
    return unlessSame(items, present.map((item) => known(item, next.wardrobe)));
  });
  const kept = unlessSame(next.kept, next.kept.filter((id) => has(outfit, id)));
  const removed = next.idea?.options.remove;
  const isMoot = removed !== undefined && (!has(outfit, removed) || kept.includes(removed));
  return { ...next, outfit, cart, kept, idea: isMoot ? null : next.idea };
}
