// Draws the page from the state.

import { browse, choose, connect, filter, nameOf, suggest, wear } from "./actions.js";
import { sentence } from "./api.js";
import { $, button, el, list, part, select } from "./dom.js";
import { PAGE } from "./questions.js";
import { has, idOf, known, stalePhotos, state, update } from "./state.js";
import { cartTile, offeredTile, picture, shopTile, wardrobeTile, wornTile } from "./tiles.js";

export const OFFERS = 3; // At a time.

const points = (score) => Math.round(100 * score);
const waiting = (text) => el("p", { className: "waiting" }, text);
const isWaiting = (reply) => reply && !reply.data && !reply.error;

const level = ({ level, score }) =>
  el("span", {}, el("strong", { className: `level ${level}` }, level), " ",
    el("span", { className: "score" }, `${points(score)}`), " out of 100");

// The service names items by id, and words its reasons for a developer.
function inWords(text) {
  const gone = [...state.outfit, ...state.cart].find((item) => text.startsWith(`unknown item '${idOf(item)}'`));
  if (gone) return `${nameOf(gone)} is no longer in the shop. Please remove it.`;
  if (/no item of type|passes the filters/.test(text)) {
    return "There is too little to choose from. Add photos, or change where suggestions come from or the filters.";
  }
  const named = state.wardrobe.reduce((x, item) => x.replaceAll(idOf(item), () => nameOf(item)), text);
  return sentence(named);
}

const failed = (error) =>
  el("p", { className: "failed" }, inWords(error.message), " ", button("Try again", () => connect()));

function verdict() {
  const reply = state.replies.verdict;
  if (!reply) return state.outfit.length === 1 && el("p", {}, "Add another item, or complete the outfit below.");
  if (reply.error) return failed(reply.error);
  return reply.data ? [level(reply.data), el("p", {}, reply.data.reason)] : waiting("Judging…");
}

function repair() {
  const { data, error } = state.replies.repair ?? {};
  if (error) return !state.replies.verdict?.error && failed(error);
  if (!data?.swaps.length) {
    const isPoor = data && data.level_before !== state.info.levels[0];
    return isPoor && el("p", {}, "Swapping one or two items would not help.");
  }
  const pairs = data.swaps.map(({ remove, add }) => [
    state.outfit.find((item) => idOf(item) === remove),
    known(data.items.find((item) => idOf(item) === add)),
  ]);
  const names = pairs.map(([, added]) => `${nameOf(added)}${added.owned ? " (yours)" : ""}`).join(" and ");
  const gain = `The score goes from ${points(data.score_before)} to ${points(data.score_after)}.`;
  return el("div", { className: "swap" },
    pairs.map(([old, added]) => el("span", { className: "pair" }, picture(old), "→", picture(added))),
    el("p", {}, `Try ${names}. ${gain}`),
    button(pairs.length > 1 ? "Make these swaps" : "Make this swap", () => wear(data.items), { id: "accept", className: "primary" }));
}

function wearAndShow(items) {
  wear(items);
  $("outfit").focus({ preventScroll: true });
  $("outfit-title").scrollIntoView();
}

function offer(outfit) {
  const lacking = outfit.missing.length > 0 && `Nothing on offer for: ${outfit.missing.join(", ")}`;
  const note = outfit.finished ? "This outfit is finished. To add more, choose a type." : lacking;
  const isWorn = outfit.finished && outfit.items.length === state.outfit.length;
  return el("div", { className: "offer" },
    el("div", { className: "bar" }, level(outfit), note && el("small", {}, note),
      !isWorn && button("Wear this", () => wearAndShow(outfit.items))),
    el("ul", { className: "tiles" }, outfit.items.map((item) => offeredTile(known(item), outfit.wished[idOf(item)]))));
}

function offers() {
  const reply = state.replies.offers;
  if (!reply) return null;
  if (reply.error) return failed(reply.error);
  if (!reply.data) return waiting("Looking…");
  if (!reply.data.length) return el("p", {}, `Nothing fits. ${inWords(reply.data.why)}`);
  const { use, options } = state.idea;
  const count = options.count ?? OFFERS;
  const more = () => suggest(use, { ...options, count: count + OFFERS });
  return [
    options.wish && el("p", {}, `Chosen for “${options.wish}”`),
    reply.data.map(offer),
    reply.data.length === count && count < 4 * OFFERS && button("More ideas", more, { id: "more-ideas" }),
  ];
}

// What goes below the shop's items.
function endOfShelves() {
  const { data, error } = state.replies.shop ?? {};
  if (!state.picker) return null;
  if (error) return failed(error);
  if (!data) return waiting("Looking…");
  if (!data.length) return el("p", {}, "Nothing in the shop fits that search.");
  const more = () => {
    $("shelves").lastChild.querySelector("button").focus();
    browse({ count: state.picker.count + PAGE });
  };
  return data.length === state.picker.count && button("Show more", more, { id: "more" });
}

function settings() {
  const { info, settings } = state;
  const labelled = (text, id, choices, value, action) =>
    el("label", {}, `${text} `, select(choices, value, { id, onchange: (event) => action(event.target.value) }));
  const sources = [["both", "shop and wardrobe"], ["catalog", "the shop"], ["wardrobe", "my wardrobe"]];
  const aspects = [["overall", "overall"], ["color", "colour only"]];
  return [
    labelled("Suggest from", "source", sources, settings.source, (source) => choose({ source })),
    info.aspects.includes("color") && labelled("Judge", "aspect", aspects, settings.aspect, (aspect) => choose({ aspect })),
    Object.entries(info.filters).map(([name, values]) => {
      const choices = [["", "any"], ...values.map((value) => [value, value])];
      return labelled(name, `filter ${name}`, choices, settings.where[name]?.[0] ?? "", (value) => filter(name, value));
    }),
  ];
}

function problem() {
  if (state.problem) {
    const { text, retry } = state.problem;
    return [
      el("span", {}, text),
      retry && button("Try again", () => (update({ problem: null }), retry()), { id: "retry" }),
      button("✕", () => update({ problem: null }), { ariaLabel: "Dismiss", className: "quiet" }),
    ];
  }
  const isStuck = state.info && !state.progress && stalePhotos().length > 0;
  return isStuck && [
    el("span", {}, "The shop's stylist has changed, and could not be reached to read your photos again."),
    button("Try again", () => connect(), { id: "retry" }),
  ];
}

// It stays in view, wherever the page is scrolled to.
function drawStatus() {
  const { replies: { verdict, offers }, progress, history } = state;
  const busy = progress || (isWaiting(offers) && "Looking…") || (isWaiting(verdict) && "Judging…");
  const judged = () => (verdict.data ? level(verdict.data) : "No verdict: see why");
  part("activity", [busy, verdict], () =>
    busy ? waiting(busy) : verdict && el("a", { href: "#verdict" }, el("small", {}, "Your outfit"), judged()));
  $("stop").hidden = !progress?.startsWith("Reading");
  $("undo").hidden = !history.length || Boolean(progress);
  $("undone").textContent = history.at(-1)?.label ?? "";
  $("status").hidden = !busy && !verdict && !history.length;
}

function drawShop() {
  const { picker, replies } = state;
  if (Boolean(picker) !== $("picker").open) {
    $("picker-form").reset();
    if (picker) $("picker").showModal();
    else $("picker").close();
  }
  $("picked").textContent = picker ? `${state[picker.into].length} in your ${picker.into}` : "";
  const items = (picker && (replies.shop?.data ?? replies.shop?.stale)) || [];
  list("shelves", items.map((x) => [idOf(x), [has(state[picker.into], idOf(x))], () => shopTile(x, picker.into)]));
  part("shelves-end", [Boolean(picker), replies.shop], endOfShelves);
  part("shop-problem", [picker && state.problem], () => picker && problem());
}

function drawChoices() {
  const { info, outfit, kept, cart, wardrobe, replies } = state;
  const judged = replies.verdict?.data;
  const culprit = judged && judged.level !== info.levels[0] && idOf(judged.items[0]);
  list("outfit", outfit.map((item) => {
    const id = idOf(item);
    const inputs = [item, kept.includes(id), id === culprit, outfit.length < 2, state.swapTo?.id === id && state.swapTo];
    return [id, inputs, () => wornTile(item, id === culprit)];
  }));
  list("cart", cart.map((item) => [idOf(item), [item], () => cartTile(item)]));
  list("wardrobe", wardrobe.map((item) => {
    const inputs = [item, has(outfit, idOf(item)), has(cart, idOf(item))];
    return [idOf(item), inputs, () => wardrobeTile(item)];
  }));
  part("settings", [info, state.settings], settings);
  for (const [id, any] of [["add-type", "the usual"], ["pick-type", "all"]]) {
    part(id, [info], () => [new Option(any, ""), ...info.types.map((name) => new Option(name, name))]);
  }
  if ($("wish").value !== state.wish) $("wish").value = state.wish;
  $("empty").hidden = outfit.length > 0;
  $("clear").hidden = $("complete").hidden = $("add-type").parentElement.hidden = !outfit.length;
  $("similar").hidden = outfit.length < 2;
  $("clear-cart").hidden = !cart.length;
  $("best").disabled = cart.length < 2;
  $("erase").hidden = !wardrobe.length;
  $("remembered").hidden = !state.isRemembered;
  $("forgotten").hidden = state.isRemembered;
  $("caveat").textContent = info.caveat;
}

export function draw() {
  const { info, needsKey, replies, idea } = state;
  const asksNow = needsKey && $("key-form").hidden;
  $("key-form").hidden = !needsKey;
  if (asksNow) $("key").focus();
  $("app").hidden = !info || needsKey;
  part("problem", [state.problem, state.progress, state.wardrobe, info], problem);
  drawStatus();
  if (!info) return;
  drawChoices();
  drawShop();
  part("verdict", [replies.verdict, state.outfit.length], verdict);
  part("repair", [replies.repair, replies.verdict], repair);
  const place = idea?.use === "cart" ? "cart-offers" : "offers";
  for (const id of ["offers", "cart-offers"]) part(id, [id === place && replies.offers], () => id === place && offers());
}
