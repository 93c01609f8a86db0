// An item, as each part of the page shows it.

import { nameOf, remove, suggest, toggle, toggleKeep } from "./actions.js";
import { shopPhoto } from "./api.js";
import { button, el, select } from "./dom.js";
import { correctType } from "./photos.js";
import { has, idOf, isPhoto, state, update } from "./state.js";

export function picture(item) {
  const image = el("img", { alt: `${item.type}: ${nameOf(item)}` });
  if (isPhoto(item)) image.src = `data:image/jpeg;base64,${item.preview}`;
  else shopPhoto(idOf(item), state.info.stock).then((url) => (image.src = url), () => (image.alt = "No photo"));
  return image;
}

const badge = (text) => el("span", { className: "badge" }, text);
const caption = (item) => el("span", { className: "name" }, nameOf(item));
const typeChoices = () => state.info.types.map((name) => [name, name]);

function typeOf(item, list) {
  if (!isPhoto(item)) return el("small", {}, item.type);
  const chooser = select(typeChoices(), item.type, {
    id: `type ${list} ${idOf(item)}`,
    ariaLabel: `Type of ${nameOf(item)}`,
    onchange: () => correctType(item, chooser.value),
  });
  const note = item.encoded ? item.type_guessed && "Type guessed" : "Not recognised as a garment";
  return [chooser, note && el("small", { className: "guess" }, note)];
}

const remover = (list, item) =>
  button("✕", () => remove(list, item), {
    id: `remove ${list} ${idOf(item)}`,
    className: "remove",
    ariaLabel: `Remove ${nameOf(item)} from the ${list}`,
  });

function swapper(item, disabled) {
  const others = typeChoices().filter(([name]) => name !== item.type);
  const to_type = state.swapTo?.id === idOf(item) ? state.swapTo.type : "";
  const kind = select([["", "same"], ...others], to_type, {
    id: `swap-to ${idOf(item)}`,
    ariaLabel: `Swap ${nameOf(item)} for`,
    onchange: () => update({ swapTo: { id: idOf(item), type: kind.value } }),
    disabled,
  });
  const swap = () => suggest("swap", { remove: idOf(item), to_type, wish: state.wish.trim() });
  return el("div", { className: "swapper" }, button("Swap", swap, { id: `swap ${idOf(item)}`, disabled }), kind);
}

export function wornTile(item, isAtFault) {
  const isKept = state.kept.includes(idOf(item));
  const keep = { id: `keep ${idOf(item)}`, ariaPressed: `${isKept}`, title: "Every offer will have this" };
  return el("li", { className: isAtFault ? "tile culprit" : "tile" },
    isAtFault && badge("At fault"), picture(item), remover("outfit", item), caption(item), typeOf(item, "outfit"),
    el("div", { className: "controls" },
      button(isKept ? "Kept" : "Keep", () => toggleKeep(item), keep),
      swapper(item, isKept || state.outfit.length < 2)));
}

export const cartTile = (item) =>
  el("li", { className: "tile" }, picture(item), remover("cart", item), caption(item), el("small", {}, item.type));

export function wardrobeTile(item) {
  const [isWorn, isInCart] = [state.outfit, state.cart].map((items) => has(items, idOf(item)));
  const disabled = !item.encoded;
  const wearing = { id: `wear ${idOf(item)}`, className: "wear", ariaPressed: `${isWorn}`, disabled };
  const carting = { id: `cart ${idOf(item)}`, ariaPressed: `${isInCart}`, disabled };
  return el("li", { className: isWorn ? "tile new" : "tile" },
    button(picture(item), () => toggle("outfit", item), { ...wearing, ariaLabel: `Wear ${nameOf(item)}` }),
    isWorn && badge("Worn"), remover("wardrobe", item), caption(item), typeOf(item, "wardrobe"),
    el("div", { className: "controls" }, button(isInCart ? "In the cart" : "To the cart", () => toggle("cart", item), carting)));
}

export function shopTile(item, list) {
  const marks = { id: `pick ${idOf(item)}`, className: "tile", ariaPressed: `${has(state[list], idOf(item))}` };
  const columns = Object.entries(item.columns).map(([name, value]) => value && el("small", {}, `${name}: ${value}`));
  const face = [picture(item), caption(item), el("small", {}, item.type), ...columns];
  return el("li", {}, button(face, () => toggle(list, item), marks));
}

export function offeredTile(item, wished) {
  const isNew = state.outfit.length > 0 && !has(state.outfit, idOf(item));
  return el("li", { className: isNew ? "tile new" : "tile" },
    item.owned && badge("You own this"), picture(item), caption(item), el("small", {}, item.type),
    wished && el("small", { className: "wished" }, `Your wish: ${wished}`));
}
