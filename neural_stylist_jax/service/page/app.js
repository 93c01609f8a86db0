// Starts the page, and joins its fixed controls to the actions.

import { browse, checkRun, clear, closeShop, connect, eraseWardrobe, openShop, suggest } from "./actions.js";
import { $, once } from "./dom.js";
import { addPhotos, stopReading } from "./photos.js";
import { keepAsking } from "./questions.js";
import { listen, state, undo, update } from "./state.js";
import { restore } from "./storage.js";
import { OFFERS, draw } from "./views.js";

const wish = () => state.wish.trim();
const complete = () => suggest("complete", { wish: wish(), types: [$("add-type").value].filter(Boolean) });
const afresh = () => suggest("afresh", { wish: wish() });

const clicks = {
  pick: () => openShop("outfit"),
  "pick-for-cart": () => openShop("cart"),
  add: () => $("outfit-files").click(),
  "add-own": () => $("wardrobe-files").click(),
  clear: () => clear("outfit"),
  "clear-cart": () => clear("cart"),
  complete,
  afresh,
  similar: () => suggest("similar"),
  best: () => suggest("cart"),
  done: closeShop,
  stop: stopReading,
  erase: () => confirm("Erase all your photos from this browser? This cannot be undone.") && eraseWardrobe(),
};
for (const [id, action] of Object.entries(clicks)) $(id).onclick = once(action);
$("undo").onclick = undo; // It may be pressed in quick succession.
$("wish").oninput = () => update({ wish: $("wish").value });

const submits = {
  "key-form": () => connect($("key").value),
  "wish-form": () => (state.outfit.length ? complete() : afresh()),
  "picker-form": () => {},
};
for (const [id, action] of Object.entries(submits)) {
  $(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

for (const [id, isForOutfit] of [["outfit-files", true], ["wardrobe-files", false]]) {
  $(id).onchange = () => {
    addPhotos([...$(id).files], isForOutfit);
    $(id).value = "";
  };
}
document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  event.preventDefault();
  if (state.info) addPhotos([...event.dataTransfer.files], !$("wardrobe-card").contains(event.target));
};
$("picker-form").oninput = () => {
  browse({ type: $("pick-type").value, search: $("search").value });
  $("picker").scrollTop = 0;
};
window.onbeforeunload = (event) => void (state.progress && event.preventDefault());
$("picker").onclose = closeShop;

// Offers come into view when they are asked for, but not when they only follow the outfit.
let shownIdea;
function showNewOffers() {
  const { idea, replies } = state;
  if (idea === shownIdea || !(replies.offers?.data || replies.offers?.error)) return;
  shownIdea = idea;
  const place = $(idea?.use === "cart" ? "cart-offers" : "offers");
  const shown = place.querySelectorAll(".offer");
  const firstNew = shown[(idea?.options.count ?? OFFERS) - OFFERS] ?? place.firstChild;
  (firstNew?.querySelector("button") ?? place).focus({ preventScroll: true });
  firstNew?.scrollIntoView({ block: "nearest" });
}

let lastRefusal;
function noticeRefusals() {
  const refusal = Object.values(state.replies).find((reply) => reply?.error?.status === 422);
  if (refusal && refusal !== lastRefusal) checkRun();
  lastRefusal = refusal;
}

await restore();
keepAsking(); // Before drawing, so that no reply is drawn beside an outfit that it is not for.
listen(draw);
listen(showNewOffers);
listen(noticeRefusals);
connect();
