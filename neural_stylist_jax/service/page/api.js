// Talks to the service, and builds elements. Text only ever enters the page as text.

export const session = { key: "" };

export function el(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

async function request(path, body) {
  const headers = { "Content-Type": "application/json" };
  if (session.key) headers.Authorization = `Bearer ${session.key}`;
  const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
  const reply = await fetch(`api/${path}`, { headers, ...options });
  if (reply.ok) return reply;
  const { detail } = await reply.json().catch(() => ({ detail: reply.statusText }));
  throw Object.assign(new Error(detail), { status: reply.status });
}

// An empty list of offers comes with its reason in a header.
export async function call(path, body) {
  const reply = await request(path, body);
  const why = reply.headers.get("Stylist-Why");
  return Object.assign(await reply.json(), why && { why: decodeURIComponent(why) });
}

// Fetched rather than linked, so that the key can go in a header.
const photos = new Map();
export function photoOf(id) {
  if (!photos.has(id)) {
    const blob = request(`photo?${new URLSearchParams({ item_id: id })}`).then((r) => r.blob());
    photos.set(id, blob.then(URL.createObjectURL));
  }
  return photos.get(id);
}

// Photos travel with every request, so a large one is made smaller first.
async function shrunk(file) {
  const image = file.size > 1e6 && (await createImageBitmap(file).catch(() => null));
  if (!image) return file;
  const scale = Math.min(1, 1024 / Math.max(image.width, image.height));
  const canvas = new OffscreenCanvas(image.width * scale, image.height * scale);
  const pen = canvas.getContext("2d");
  pen.fillStyle = "white";
  pen.imageSmoothingQuality = "high";
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.95 });
}

export async function dataUrl(file) {
  const reader = new FileReader();
  reader.readAsDataURL(await shrunk(file));
  await new Promise((resolve, reject) => Object.assign(reader, { onload: resolve, onerror: reject }));
  return reader.result;
}
