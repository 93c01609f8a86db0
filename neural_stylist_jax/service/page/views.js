// Draws the page from the state.

import { browse, choose, connect, filter, nameOf, wear } from "./actions.js";
import { sentence } from "./api.js";
import { $, button, el, part, select } from "./dom.js";
import { PAGE } from "./questions.js";
import { idOf, known, state, undo, update } from "./state.js";
import { cartTile, offeredTile, picture, shopTile, wardrobeTile, wornTile } from "./tiles.js";

const points = (score) => Math.round(100 * score);
const waiting = (text) => el("p", { className: "waiting" }, text);
const isWaiting = (reply) => reply && !reply.data && !reply.error;

const level = ({ level, score }) =>
  el("span", {}, el("strong", { className: `level ${level}` }, level), " ",
    el("span", { className: "score" }, `${points(score)}`), " out of 100");

// The service names items by id.
function inWords(text) {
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
    return isPoor && el("p", {}, "No swap or two on offer would improve it.");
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
  return reply.data.length ? reply.data.map(offer) : el("p", {}, `Nothing fits. ${inWords(reply.data.why)}`);
}

function shelves() {
  const { data, stale, error } = state.replies.shop ?? {};
  const items = data ?? stale;
  if (!state.picker) return null;
  if (error) return failed(error);
  if (!items) return waiting("Looking…");
  if (!items.length) return el("p", {}, "Nothing in the shop fits that search.");
  const more = () => browse({ count: state.picker.count + PAGE });
  return [
    el("ul", { className: "tiles" }, items.map((item) => shopTile(item, state.picker.into))),
    items.length >= state.picker.count - (data ? 0 : PAGE) && button("Show more", more, { id: "more" }),
  ];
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

const problem = () =>
  state.problem && [
    el("span", {}, state.problem.text),
    state.problem.retry && button("Try again", () => state.problem.retry(), { id: "retry" }),
    button("✕", () => update({ problem: null }), { ariaLabel: "Dismiss", className: "quiet" }),
  ];

// It stays in view, wherever the page is scrolled to.
function status() {
  const { verdict, offers } = state.replies;
  const busy = state.progress || (isWaiting(offers) && "Looking…") || (isWaiting(verdict) && "Judging…");
  const last = state.history.at(-1);
  const judged = verdict?.data ? level(verdict.data) : verdict?.error && "No verdict: see above";
  return [
    busy ? waiting(busy) : judged && el("a", { href: "#verdict" }, el("small", {}, "Your outfit"), judged),
    last && !state.progress && button("Undo", undo, { id: "undo", title: `Undo ${last.label}` }),
  ];
}

function drawShop() {
  const { picker, replies } = state;
  if (Boolean(picker) !== $("picker").open) {
    $("picker-form").reset();
    if (picker) $("picker").showModal();
    else $("picker").close();
  }
  $("picked").textContent = picker ? `${state[picker.into].length} in your ${picker.into}` : "";
  part("shop", [picker?.into, replies.shop, state.outfit, state.cart], shelves);
  part("shop-problem", [picker && state.problem], () => picker && problem());
}

function drawChoices() {
  const { info, outfit, kept, cart, wardrobe, replies } = state;
  const judged = replies.verdict?.data;
  const culprit = judged && judged.level !== info.levels[0] && idOf(judged.items[0]);
  part("outfit", [outfit, kept, culprit, wardrobe], () => outfit.map((item) => wornTile(item, idOf(item) === culprit)));
  part("cart", [cart], () => cart.map(cartTile));
  part("wardrobe", [wardrobe, outfit, cart], () => wardrobe.map(wardrobeTile));
  part("settings", [info, state.settings], settings);
  for (const [id, any] of [["add-type", "the usual"], ["pick-type", "all"]]) {
    part(id, [info], () => [new Option(any, ""), ...info.types.map((name) => new Option(name, name))]);
  }
  $("empty").hidden = outfit.length > 0;
  $("clear").hidden = $("complete").hidden = $("add-type").parentElement.hidden = !outfit.length;
  $("similar").hidden = outfit.length < 2;
  $("clear-cart").hidden = !cart.length;
  $("best").disabled = cart.length < 2;
  $("erase").hidden = !wardrobe.length;
  $("caveat").textContent = info.caveat;
}

export function draw() {
  const { info, needsKey, replies, idea } = state;
  $("key-form").hidden = !needsKey;
  $("app").hidden = !info || needsKey;
  part("problem", [state.problem], problem);
  part("status", [replies.verdict, replies.offers, state.progress, state.history], status);
  if (!info) return;
  drawChoices();
  drawShop();
  part("verdict", [replies.verdict, state.outfit.length], verdict);
  part("repair", [replies.repair, replies.verdict], repair);
  const place = idea?.use === "cart" ? "cart-offers" : "offers";
  for (const id of ["offers", "cart-offers"]) part(id, [id === place && replies.offers], () => id === place && offers());
}
