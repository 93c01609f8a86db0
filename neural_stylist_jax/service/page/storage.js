// Keeps the wardrobe in this browser, and the rest of the visitor's choices in this tab.

import { byAge, has, idOf, isPhoto, listen, state, update } from "./state.js";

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

const warn = () => update({ isRemembered: false });

let database;
let written; // The wardrobe as the database has it.
const otherTabs = new BroadcastChannel("wardrobe");

// Only what changed is written, so that two tabs do not undo each other's work.
function write() {
  const removed = written.filter((item) => !has(state.wardrobe, idOf(item))).map(idOf);
  const put = state.wardrobe.filter((item) => !written.includes(item));
  written = state.wardrobe;
  if (!removed.length && !put.length) return;
  otherTabs.postMessage({ removed, put });
  if (!database) return;
  const transaction = database.transaction("wardrobe", "readwrite");
  for (const id of removed) transaction.objectStore("wardrobe").delete(id);
  for (const item of put) transaction.objectStore("wardrobe").put(item);
  settled(transaction).catch(warn);
  transaction.commit(); // At once, in case the page is being left.
}

function follow({ data: { removed, put } }) {
  const untouched = state.wardrobe.filter((item) => !removed.includes(idOf(item)) && !has(put, idOf(item)));
  written = [...untouched, ...put].sort(byAge);
  update({ wardrobe: written, history: [] });
}

function save() {
  const { outfit, kept, cart, settings, wardrobe } = state;
  const brief = (item) => (isPhoto(item) ? { item_id: idOf(item), encoded: "" } : item);
  const choices = { outfit: outfit.map(brief), kept, cart: cart.map(brief), settings };
  sessionStorage.setItem("choices", JSON.stringify(choices));
  if (wardrobe !== written) write();
}

export async function restore() {
  try {
    database = await openDatabase();
    written = await settled(database.transaction("wardrobe").objectStore("wardrobe").getAll());
  } catch {
    written = [];
    warn();
  }
  update({ wardrobe: written.sort(byAge), ...JSON.parse(sessionStorage.getItem("choices")) });
  otherTabs.onmessage = follow;
  listen(save);
}
