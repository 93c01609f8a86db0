// Keeps the wardrobe in this browser, and the rest of the visitor's choices in this tab.

import { idOf, isPhoto, listen, state, update } from "./state.js";

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = request.onabort = () => reject(request.error);
  });

function openDatabase() {
  const request = indexedDB.open("neural-stylist");
  request.onupgradeneeded = () => request.result.createObjectStore("wardrobe", { keyPath: "item_id" });
  return settled(request);
}

function warn() {
  update({ problem: { text: "This browser will not keep your wardrobe once you leave the page." } });
}

// Only what changed is written, so that two tabs do not undo each other's work.
function write(database, before, after) {
  const transaction = database.transaction("wardrobe", "readwrite");
  const [store, remaining] = [transaction.objectStore("wardrobe"), new Set(after.map(idOf))];
  for (const item of before) if (!remaining.has(idOf(item))) store.delete(idOf(item));
  for (const item of after) if (!before.includes(item)) store.put(item);
  return settled(transaction);
}

let database;

export async function restore() {
  let wardrobe = [];
  try {
    database = await openDatabase();
    wardrobe = await settled(database.transaction("wardrobe").objectStore("wardrobe").getAll());
  } catch {
    warn();
  }
  wardrobe.sort((a, b) => a.added - b.added);
  update({ wardrobe, ...JSON.parse(sessionStorage.getItem("choices")) });

  let written = state.wardrobe;
  listen(() => {
    const { outfit, kept, cart, settings, wardrobe } = state;
    const brief = (item) => (isPhoto(item) ? { item_id: idOf(item), encoded: "" } : item);
    const choices = { outfit: outfit.map(brief), kept, cart: cart.map(brief), settings };
    sessionStorage.setItem("choices", JSON.stringify(choices));
    if (database && wardrobe !== written) write(database, written, wardrobe).catch(warn);
    written = wardrobe;
  });
}

// With whatever another tab has added.
export function eraseAll() {
  database?.transaction("wardrobe", "readwrite").objectStore("wardrobe").clear();
  update({ wardrobe: [], history: [], problem: null });
}
