// Takes the visitor's photos into the wardrobe. Each is encoded once, and checked as it comes.

import { call } from "./api.js";
import { change, idOf, lastingProblem, stalePhotos, state, update } from "./state.js";

const WORN_AT_ONCE = 8; // More photos than this are a wardrobe, not an outfit.
const NAMED = 3; // Refused files that a message names.

// A large photo is made smaller first, where the browser can read it.
async function shrunk(file) {
  const image = file.size > 1e6 && (await createImageBitmap(file).catch(() => null));
  if (!image) return file;
  const scale = Math.min(1, 1024 / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(Math.ceil(image.width * scale), Math.ceil(image.height * scale));
  const pen = canvas.getContext("2d");
  pen.fillStyle = "white";
  pen.imageSmoothingQuality = "high";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(image, 0, 0, canvas.width, canvas.height);
  image.close();
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 });
}

async function base64(blob) {
  const reader = new FileReader();
  reader.readAsDataURL(blob);
  await new Promise((resolve, reject) => Object.assign(reader, { onload: resolve, onerror: reject }));
  return reader.result.split(",")[1] ?? "";
}

async function encoded(photo, type) {
  const [item] = await call("encode", { uploads: [{ item_id: "photo", photo, type }] });
  return { ...item, encoding: state.info.encoding };
}

// A run of version 0.1.0 cannot tell a type, so the file's name is all there is to go by.
function typeByName(name) {
  const { guesses_types, types } = state.info;
  return guesses_types ? "" : (types.find((type) => name.toLowerCase().includes(type)) ?? types[0]);
}

async function read(file) {
  const small = await shrunk(file);
  const limit = state.info.limits.photo_bytes;
  if (small.size > limit) throw new Error(`it is over ${limit / 1e6} MB`);
  const item = await encoded(await base64(small), typeByName(file.name));
  const item_id = `photo-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
  return { ...item, item_id, title: file.name.trim(), type_guessed: true, added: Date.now() };
}

function whyRefused(error) {
  if (error.status !== 422) return error.message ?? "it cannot be read";
  const [, instead] = error.message.match(/no garment: (.*)/) ?? [];
  if (instead) return `it shows no garment: ${instead}`;
  if (/pixels/.test(error.message)) return "it has too many pixels";
  if (/corrupt/.test(error.message)) return "the photo is damaged or cut off";
  return /not an image/.test(error.message) ? "it is not a photo" : error.message;
}

const isPassing = (error) => error.status !== undefined && ![413, 422].includes(error.status);

// Photos are read in turn, even those that are added while others are being read.
let queue = Promise.resolve();
const inTurn = (work) => (queue = queue.then(work).finally(() => update({ progress: null })));

let reading = new AbortController();

export function stopReading() {
  reading.abort();
  reading = new AbortController();
}

export function addPhotos(files, isForOutfit) {
  const { signal } = reading;
  return inTurn(() => addEach(files, isForOutfit, signal));
}

async function addEach(files, isForOutfit, signal) {
  const wears = isForOutfit && files.length <= WORN_AT_ONCE;
  const notes = isForOutfit && !wears ? ["So many photos went into your wardrobe. Tap one to wear it."] : [];
  const refusals = [];
  let [retry, twins] = [undefined, 0];
  for (const [n, file] of files.entries()) {
    if (signal.aborted) return;
    update({ progress: `Reading photo ${n + 1} of ${files.length}…` });
    if (state.wardrobe.length >= state.info.limits.uploads) {
      notes.push(`A wardrobe holds up to ${state.info.limits.uploads} photos.`);
      break;
    }
    try {
      const item = await read(file);
      if (signal.aborted) return;
      if (!take(item, wears, n === refusals.length) && !wears) twins += 1;
    } catch (error) {
      if (!isPassing(error)) {
        refusals.push(`${file.name} was not added: ${whyRefused(error)}.`);
        continue;
      }
      notes.push(`${error.message} ${files.length - n} of your photos are not added yet.`);
      retry = () => addPhotos(files.slice(n), wears);
      break;
    }
  }
  if (twins) notes.push(`${twins} of these photos ${twins > 1 ? "were" : "was"} in your wardrobe already.`);
  const more = refusals.length > NAMED ? [`Nor were ${refusals.length - NAMED} more.`] : [];
  const text = [...refusals.slice(0, NAMED), ...more, ...notes].join(" ");
  if (text) update({ problem: { text, retry: retry ?? lastingProblem()?.retry } });
}

// One undo takes off all the photos that came together. It returns whether this one is new.
function take(item, wears, isFirst) {
  const twin = state.wardrobe.find((own) => own.preview === item.preview);
  const hasRoom = state.outfit.length < state.info.limits.outfit && !state.outfit.includes(twin);
  const changes = {
    wardrobe: twin ? state.wardrobe : [...state.wardrobe, item],
    outfit: wears && hasRoom ? [...state.outfit, twin ?? item] : state.outfit,
  };
  if (isFirst && wears) change("wearing these photos", changes);
  else update(changes);
  return !twin;
}

async function encodedAgain(item, type, type_guessed) {
  const fresh = await encoded(item.preview, type);
  const changed = { ...item, type: fresh.type, type_guessed, encoded: fresh.encoded, encoding: fresh.encoding };
  return state.wardrobe.map((own) => (idOf(own) === idOf(item) ? changed : own));
}

export async function correctType(item, type) {
  try {
    change("the change of type", { wardrobe: await encodedAgain(item, type, false) });
  } catch (error) {
    // A copy is drawn anew, and so shows the old type again.
    const wardrobe = state.wardrobe.map((own) => (own === item ? { ...item } : own));
    update({ wardrobe, problem: { text: error.message, retry: () => correctType(item, type) } });
  }
}

// After the shop has changed its model.
export const renewPhotos = () =>
  inTurn(async () => {
    const stale = stalePhotos();
    for (const [n, item] of stale.entries()) {
      update({ progress: `Bringing photo ${n + 1} of ${stale.length} up to date…`, history: [] });
      const isTold = !item.type_guessed && state.info.types.includes(item.type);
      try {
        update({ wardrobe: await encodedAgain(item, isTold ? item.type : typeByName(item.title), !isTold) });
      } catch (error) {
        if (isPassing(error)) return;
        const unusable = { ...item, encoded: "", encoding: state.info.encoding };
        update({ wardrobe: state.wardrobe.map((own) => (own === item ? unusable : own)) });
      }
    }
  });
