// What the visitor can do.

import { call, useKey } from "./api.js";
import { renewPhotos, stopReading } from "./photos.js";
import { PAGE, askAgain } from "./questions.js";
import { change, has, idOf, known, lastingProblem, state, update } from "./state.js";

export const nameOf = (item) => item.title || idOf(item);

export async function connect(key) {
  if (key !== undefined) useKey(key);
  try {
    const info = await call("info");
    // The shop's filters may have changed since these were chosen.
    const where = Object.entries(state.settings.where).filter(([name, [x]]) => info.filters[name]?.includes(x));
    const aspect = info.aspects.includes(state.settings.aspect) ? state.settings.aspect : "overall";
    const settings = { ...state.settings, aspect, where: Object.fromEntries(where) };
    update({ info, settings, needsKey: false, problem: null });
    await renewPhotos();
    askAgain();
  } catch (error) {
    if (error.status === 401) update({ needsKey: true, problem: key ? { text: "That key is wrong." } : null });
    else update({ problem: { text: error.message, retry: connect } });
  }
}

// A refusal may mean that the shop has changed its model since the page was opened.
export async function checkRun() {
  const info = await call("info").catch(() => state.info);
  if (info.encoding !== state.info.encoding) connect();
}

export function eraseWardrobe() {
  stopReading();
  update({ wardrobe: [], history: [], problem: null });
}

// `list` is outfit, cart or wardrobe.
export function remove(list, item) {
  change(`removing ${nameOf(item)}`, { [list]: state[list].filter((x) => idOf(x) !== idOf(item)) });
}

export function toggle(list, item) {
  const limit = state.info.limits.outfit;
  if (has(state[list], idOf(item))) remove(list, item);
  else if (state[list].length >= limit) update({ problem: { text: `Your ${list} can hold ${limit} items at most.` } });
  else change(`adding ${nameOf(item)}`, { [list]: [...state[list], item] });
}

export function toggleKeep(item) {
  const others = state.kept.filter((id) => id !== idOf(item));
  change("Keep", { kept: others.length < state.kept.length ? others : [...others, idOf(item)] });
}

export const clear = (list) => change(`clearing the ${list}`, { [list]: [], idea: null });
export const wear = (items) =>
  change("the change of outfit", { outfit: items.map((x) => known(x)), idea: null, wish: "" });
export const suggest = (use, options = {}) => update({ idea: { use, options }, problem: lastingProblem(), swapTo: null });
export const choose = (changes) => update({ settings: { ...state.settings, ...changes } });

export function filter(name, value) {
  const { [name]: _, ...others } = state.settings.where;
  choose({ where: value ? { ...others, [name]: [value] } : others });
}

export const openShop = (into) => update({ picker: { into, type: "", search: "", count: PAGE } });
export const browse = (changes) => state.picker && update({ picker: { ...state.picker, count: PAGE, ...changes } });
export const closeShop = () => update({ picker: null });
