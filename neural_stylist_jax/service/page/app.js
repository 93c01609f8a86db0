import { call, dataUrl, el, photoOf, session } from "./api.js";

const $ = (id) => document.getElementById(id);
const state = { info: null, outfit: [], wardrobe: [], locked: new Set(), culprit: null };
const uploads = new Map(); // By id. They live in this tab only.
const turns = {}; // A slow reply must not overwrite a newer one.

const points = (score) => Math.round(100 * score);
const local = (item) => uploads.get(item.item_id) ?? item;
const lockedIds = () => state.outfit.map((item) => item.item_id).filter((id) => state.locked.has(id));
const nameOf = (item) => local(item).title || item.item_id;

// Wraps an action: shows its error, and tells it whether it is still the newest of its kind.
function action(kind, work) {
  return async (event) => {
    event?.preventDefault?.();
    const turn = (turns[kind] = Symbol());
    $("error").textContent = "";
    document.body.classList.add("busy");
    try {
      await work(() => turns[kind] === turn);
    } catch (error) {
      if (error.status === 401) $("key-form").hidden = false;
      else if (turns[kind] === turn) $("error").textContent = error.message;
    }
    document.body.classList.remove("busy");
  };
}

function ask(use, options = {}, searching = true) {
  const own = new Set([...state.outfit, ...(searching ? state.wardrobe : [])].filter((item) => item.url));
  const filters = [...document.querySelectorAll(".filter")].filter((select) => select.value);
  return call(use, {
    outfit: state.outfit.map((item) => item.item_id),
    uploads: [...own].map(({ item_id, type, url }) => ({ item_id, type, photo: url.split(",")[1] })),
    aspect: $("aspect").value,
    ...(searching && { source: $("source").value, where: Object.fromEntries(filters.map((s) => [s.name, [s.value]])) }),
    ...options,
  });
}

function picture(item) {
  const image = el("img", { alt: `${item.type}: ${nameOf(item)}` });
  Promise.resolve(local(item).url ?? photoOf(item.item_id)).then((url) => (image.src = url), () => {});
  return image;
}

const options = (names) => names.map((name) => new Option(name, name));
const button = (text, onclick, more) => el("button", { textContent: text, onclick, ...more });
const caption = (item) => el("span", { className: "name" }, nameOf(item));
const badge = (text) => el("span", { className: "badge" }, text);
const level = ({ level, score }) =>
  el("span", {}, el("strong", { className: `level ${level}` }, level), " ", el("span", { className: "score" }, `${points(score)}`), " out of 100");

function editable(item, list) {
  const id = item.item_id;
  const kind = item.url ? el("select", { id: `type ${list} ${id}`, ariaLabel: `Type of ${nameOf(item)}` }, ...options(state.info.types)) : el("small", {}, item.type);
  if (item.url) Object.assign(kind, { value: item.type, onchange: () => (Object.assign(item, { type: kind.value, type_guessed: false }), check()) });
  const remove = () => ((state[list] = state[list].filter((other) => other !== item)), $("pick").focus(), check());
  const lock = () => (state.locked.delete(id) || state.locked.add(id), check());
  const worn = list === "outfit";
  const culprit = worn && state.culprit === id;
  return el("li", { className: culprit ? "tile culprit" : "tile" }, culprit && badge("At fault"), picture(item), kind, item.type_guessed && el("small", {}, "Type guessed"), caption(item),
    el("div", { className: "bar" },
      worn && button("Keep", lock, { id: `keep ${id}`, ariaPressed: `${state.locked.has(id)}`, title: "Never suggest replacing this" }),
      worn && button("Swap", () => offer("swap", { remove: id, to_type: $("kind").value }), { id: `swap ${id}`, disabled: state.outfit.length < 2 }),
      button("✕", remove, { id: `remove ${list} ${id}`, ariaLabel: `Remove ${nameOf(item)}` })));
}

function draw() {
  const focused = document.activeElement.id;
  for (const list of ["outfit", "wardrobe"]) $(list).replaceChildren(...state[list].map((item) => editable(item, list)));
  $("empty").hidden = state.outfit.length > 0;
  $("similar").disabled = $("cart").disabled = state.outfit.length < 2;
  $(focused)?.focus();
}

function wear(items) {
  state.outfit = items.map(local);
  $("offers").replaceChildren();
  $("pick").focus();
  check();
}

const check = action("check", async (current) => {
  state.culprit = null;
  draw();
  $("repair").replaceChildren();
  $("verdict").replaceChildren(...(state.outfit.length === 1 ? ["Add another item, or complete the outfit below."] : []));
  if (state.outfit.length < 2) return;
  const diagnosis = await ask("diagnose", {}, false);
  if (!current()) return;
  state.culprit = diagnosis.level === state.info.levels[0] ? null : diagnosis.items[0].item_id;
  draw();
  $("verdict").replaceChildren(level(diagnosis), el("p", {}, diagnosis.reason));
  const repair = await ask("recommend", { locked: lockedIds(), max_swaps: 1 });
  if (!current()) return;
  const [swap] = repair.swaps;
  if (!swap) return $("repair").append(repair.stopped === "no_gain" ? el("p", {}, "No swap on offer improves it.") : "");
  const old = state.outfit.find((item) => item.item_id === swap.remove);
  const added = repair.items.find((item) => item.item_id === swap.add);
  const text = `Try ${nameOf(added)}${added.owned ? ", which you own" : ""}. The score goes from ${points(repair.score_before)} to ${points(swap.score)}.`;
  $("repair").append(el("div", { className: "swap" }, picture(old), "→", picture(added), el("p", {}, text),
    button("Make this swap", () => wear(repair.items), { id: "accept", className: "primary" })));
});

function offer(use, more = {}) {
  return action("offer", async (current) => {
    const worn = new Set(state.outfit.map((item) => item.item_id));
    const outfits = await ask(use, { locked: lockedIds(), ...more }, use !== "cart");
    if (!current()) return;
    const tile = (item) => el("li", { className: worn.has(item.item_id) || use === "similar" || !worn.size ? "tile" : "tile new" }, item.owned && badge("You own this"), picture(item), el("small", {}, item.type), caption(item));
    $("offers").replaceChildren(...outfits.map((outfit) =>
      el("div", { className: "offer" },
        el("div", { className: "bar" }, level(outfit), outfit.finished && el("small", {}, "This outfit is finished."), outfit.missing.length > 0 && el("small", {}, `Nothing on offer for: ${outfit.missing.join(", ")}`), button("Wear this", () => wear(outfit.items))),
        el("ul", { className: "tiles" }, ...outfit.items.map(tile)))));
    if (!outfits.length) $("offers").append(el("p", {}, `Nothing on offer fits that: ${outfits.why}.`));
    $("offers").firstChild.scrollIntoView({ block: "nearest" });
  })();
}

// A run of version 0.1.0 cannot tell a type, so the file's name or the outfit's first gap does.
function likelyType(file, list) {
  const { types, usual } = state.info;
  const gap = usual.find((type) => !state[list].some((item) => item.type === type));
  return types.find((name) => file.name.toLowerCase().includes(name)) ?? gap ?? types[0];
}

async function recognise(file, list) {
  const url = await dataUrl(file);
  const upload = { item_id: file.name.slice(0, 100), photo: url.split(",")[1], type: state.info.guesses_types ? "" : likelyType(file, list) };
  const [{ type, instead }] = await call("describe", { uploads: [upload] });
  if (instead) throw new Error(`${file.name} shows no garment: it looks like ${instead}`);
  return { item_id: `${upload.item_id} (photo ${uploads.size + 1})`, title: file.name, type, type_guessed: true, url };
}

async function addPhotos(files, list) {
  const refusals = [];
  for (const file of [...files]) {
    try {
      const item = await recognise(file, list);
      uploads.set(item.item_id, item);
      state[list].push(item);
      draw();
    } catch (error) {
      refusals.push(error.message);
    }
  }
  check();
  $("error").textContent = refusals.join(". ");
}

function browse(offset) {
  return action("browse", async (current) => {
    const query = new URLSearchParams({ type: $("pick-type").value, search: $("search").value, offset });
    const items = await call(`items?${query}`);
    if (!current()) return;
    if (!offset) $("shop").replaceChildren();
    for (const item of items) {
      const others = () => state.outfit.filter((other) => other.item_id !== item.item_id);
      const worn = () => others().length < state.outfit.length;
      const tile = el("button", { className: "tile", ariaPressed: `${worn()}` }, picture(item), el("small", {}, item.type), caption(item));
      tile.onclick = () => {
        state.outfit = worn() ? others() : [...state.outfit, item];
        tile.ariaPressed = `${worn()}`;
      };
      $("shop").append(el("li", {}, tile));
    }
    $("more").hidden = items.length < 24;
  })();
}

const start = action("start", async () => {
  session.key = $("key").value;
  state.info = await call("info").catch((error) => {
    if (session.key && error.status === 401) $("error").textContent = "That key is wrong.";
    throw error;
  });
  $("key-form").hidden = true;
  $("caveat").textContent = state.info.caveat;
  for (const id of ["kind", "pick-type"]) $(id).append(...options(state.info.types));
  $("aspect").parentElement.hidden = !state.info.aspects.includes("color");
  for (const [name, values] of Object.entries(state.info.filters)) {
    $("settings").append(el("label", {}, `${name} `, el("select", { name, className: "filter" }, new Option("any", ""), ...options(values))));
  }
  draw();
});

let target = "outfit";
const types = () => ($("kind").value ? [$("kind").value] : []);
$("key-form").onsubmit = start;
$("add").onclick = () => ((target = "outfit"), $("files").click());
$("add-own").onclick = () => ((target = "wardrobe"), $("files").click());
$("files").onchange = () => addPhotos($("files").files, target).finally(() => ($("files").value = ""));
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  addPhotos(event.dataTransfer.files, $("wardrobe").parentElement.contains(event.target) ? "wardrobe" : "outfit");
};
$("clear").onclick = () => wear([]);
$("pick").onclick = () => ($("picker").showModal(), browse(0));
$("pick-type").onchange = $("search").oninput = () => browse(0);
$("more").onclick = () => browse($("shop").children.length);
$("done").onclick = () => $("picker").close();
$("picker").onclose = $("settings").onchange = () => check();
$("complete").onclick = () => offer("complete", { types: types() });
$("similar").onclick = () => offer("similar");
$("cart").onclick = () => offer("cart");
$("color-form").onsubmit = (event) => {
  event.preventDefault();
  offer("complete", { color: $("color").value, types: state.outfit.length ? types() : [] });
};
start();
