// Talks to the service. Its errors are in words for a shopper.

const ROOT = new URL("api/", import.meta.url);
const PLAIN = {
  0: "The stylist cannot be reached. Check your connection.",
  401: "The stylist needs a key.",
  408: "Sending took too long.",
  413: "That is too much to send at once.",
  429: "The stylist is busy.",
};

let key = sessionStorage.getItem("key") ?? "";

export function useKey(text) {
  key = text.trim();
  sessionStorage.setItem("key", key);
}

export const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}${/[.?!]$/.test(text) ? "" : "."}`;

const failure = (status, detail) =>
  Object.assign(new Error(PLAIN[status] ?? (detail || "The stylist has a problem.")), { status });

async function request(path, body, signal) {
  const headers = body ? { "Content-Type": "application/json" } : {};
  // A header holds bytes, so a key is sent as its UTF-8.
  if (key) headers.Authorization = `Bearer ${String.fromCharCode(...new TextEncoder().encode(key))}`;
  const sending = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const reply = await fetch(new URL(path, ROOT), { headers, signal, ...sending }).catch(() => null);
  if (reply?.ok) return reply;
  const refusal = await reply?.json().catch(() => null);
  throw failure(reply?.status ?? 0, refusal?.detail);
}

export async function call(path, body, signal) {
  const reply = await request(path, body, signal);
  const data = await reply.json().catch(() => Promise.reject(failure(0)));
  const why = reply.headers.get("Stylist-Why");
  return Object.assign(data, why && { why: decodeURIComponent(why) });
}

const photos = new Map();

// Fetched rather than linked, so that the key can go in a header.
export function shopPhoto(item_id, stock) {
  const path = `photo?${new URLSearchParams({ item_id, stock })}`;
  if (!photos.has(path)) {
    const address = request(path).then((reply) => reply.blob()).then(URL.createObjectURL);
    photos.set(path, address);
    address.catch(() => photos.delete(path));
  }
  return photos.get(path);
}
