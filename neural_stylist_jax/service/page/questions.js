// What the state asks of the service. A reply is dropped as soon as its question changes.

import { call } from "./api.js";
import { has, idOf, isPhoto, listen, stalePhotos, state, update } from "./state.js";

export const PAGE = 24; // Items of the shop at a time.

function asking(use, outfit, options = {}) {
  const { source, aspect, where } = state.settings;
  const searches = !["diagnose", "cart"].includes(use);
  const photos = searches && source !== "catalog" ? state.wardrobe.filter((item) => item.encoded) : outfit.filter(isPhoto);
  return {
    path: use,
    body: { outfit: outfit.map(idOf), aspect, ...(searches && { source, where }), ...options },
    photos,
  };
}

const isKept = (item) => state.kept.includes(idOf(item));

function forOffers({ use, options }) {
  const locked = state.kept;
  if (use === "afresh") return asking("complete", state.outfit.filter(isKept), options);
  if (use === "cart") {
    const items = [...state.cart, ...state.outfit.filter((x) => isKept(x) && !has(state.cart, idOf(x)))];
    return items.length > 1 && asking("cart", items, { locked, ...options });
  }
  return (use === "complete" || state.outfit.length > 1) && asking(use, state.outfit, { locked, ...options });
}

function questions() {
  const { info, outfit, kept, idea, picker } = state;
  const isReady = info && !state.needsKey && !stalePhotos().length;
  const isWhole = isReady && outfit.length > 1;
  const query = picker && { type: picker.type, search: picker.search };
  return {
    verdict: isWhole && asking("diagnose", outfit),
    repair: isWhole && asking("recommend", outfit, { locked: kept }),
    offers: isReady && idea && forOffers(idea),
    shop: picker && { path: `items?${new URLSearchParams(query)}`, count: picker.count },
  };
}

async function answer({ path, body, photos, count }, signal) {
  if (body) return call(path, { ...body, uploads: photos.map(({ item_id, encoded }) => ({ item_id, encoded })) }, signal);
  const offsets = Array.from({ length: count / PAGE }, (_, n) => n * PAGE);
  return (await Promise.all(offsets.map((offset) => call(`${path}&offset=${offset}`, null, signal)))).flat();
}

// A photo's type and encoding stand for its long text. While photos come in, only worn ones count.
function nameOf(question) {
  const counted = question?.photos?.filter((x) => !state.progress || question.body.outfit.includes(idOf(x)));
  return JSON.stringify({ ...question, photos: counted?.map((x) => [idOf(x), x.type, x.encoding]) });
}

const asked = {}; // By question: { name, controller }

function ask(kind, question) {
  asked[kind]?.controller.abort();
  const controller = new AbortController();
  asked[kind] = { name: nameOf(question), controller };
  const settle = (reply) =>
    controller.signal.aborted ||
    update({ replies: { ...state.replies, [kind]: reply }, needsKey: reply.error?.status === 401 });
  if (!question) return undefined;
  answer(question, controller.signal).then((data) => settle({ data }), (error) => settle({ error }));
  // The shop's shelves stay while more of them load, so that the list does not jump.
  return kind === "shop" ? { stale: state.replies.shop?.data ?? state.replies.shop?.stale } : {};
}

function refresh() {
  const changed = Object.entries(questions()).filter(([kind, x]) => nameOf(x) !== asked[kind]?.name);
  const replies = Object.fromEntries(changed.map(([kind, question]) => [kind, ask(kind, question)]));
  if (changed.length) update({ replies: { ...state.replies, ...replies } });
}

export const keepAsking = () => listen(refresh);

export function askAgain() {
  for (const [kind, reply] of Object.entries(state.replies)) if (reply?.error) asked[kind].name = null;
  refresh();
}
