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
  history: [], // { label, before, replaced }
  isRemembered: true, // Whether this browser stores the wardrobe.
  swapTo: null, // { id, type }: chosen for the next swap.
  settings: { source: "both", aspect: "overall", where: {} },
  wish: "",
  idea: null, // { use, options }: the offers that are asked for.
  picker: null, // { into, type, search, count }, while the shop is open.
  replies: {}, // By question: { data }, { error }, or {} while it waits.
  progress: null, // Text, while photos are read.
  problem: null, // { text, retry }
};

const STEPS = 30;
const listeners = [];

export const listen = (listener) => listeners.push(listener);
export const idOf = (item) => item.item_id;
export const has = (items, id) => items.some((item) => idOf(item) === id);
export const isPhoto = (item) => "encoded" in item;
export const byAge = (a, b) => a.added - b.added;
export const stalePhotos = () => state.wardrobe.filter((item) => item.encoding !== state.info.encoding);

export function update(changes) {
  state = tidied({ ...state, ...changes });
  for (const listener of listeners) listener(); // One may update again, so each reads `state` itself.
}

// A problem stays for as long as there is something to try again.
export const lastingProblem = () => (state.problem?.retry ? state.problem : null);

// An update that can be undone.
export function change(label, changes) {
  const { outfit, kept, cart, wardrobe } = state;
  const replaced = wardrobe.filter((item) => !(changes.wardrobe ?? wardrobe).includes(item));
  const history = [...state.history.slice(1 - STEPS), { label, before: { outfit, kept, cart }, replaced }];
  update({ problem: lastingProblem(), ...changes, history });
}

// It brings photos back, but never takes one away: more may have come in since.
export function undo() {
  const { before, replaced } = state.history.at(-1);
  const wardrobe = [...state.wardrobe.filter((item) => !has(replaced, idOf(item))), ...replaced].sort(byAge);
  update({ ...before, wardrobe, history: state.history.slice(0, -1), problem: lastingProblem() });
}

// The item as the page knows it: a reply has no preview, and a photo's type may have been corrected.
export const known = (item, wardrobe = state.wardrobe) => wardrobe.find((own) => idOf(own) === idOf(item)) ?? item;

const unlessSame = (before, after) =>
  before.length === after.length && before.every((x, n) => x === after[n]) ? before : after;

// Nothing may refer to a photo that is gone or unusable, or to an item that is no longer worn.
function tidied(next) {
  const [outfit, cart] = [next.outfit, next.cart].map((items) => {
    const current = items.map((item) => known(item, next.wardrobe));
    return unlessSame(items, current.filter((item) => !isPhoto(item) || (next.wardrobe.includes(item) && item.encoded)));
  });
  const kept = unlessSame(next.kept, next.kept.filter((id) => has(outfit, id)));
  const removed = next.idea?.options.remove;
  const isMoot = removed !== undefined && (!has(outfit, removed) || kept.includes(removed));
  return { ...next, outfit, cart, kept, idea: isMoot ? null : next.idea };
}
