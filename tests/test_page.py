"""The page in a browser, at a phone's width, on a starter run of drawings."""

import dataclasses
import io
import json
import os
import random
import re
import shutil
import subprocess

import numpy as np
import pytest
from conftest import HUES, running, saved
from PIL import Image

from data_builders import drawing
from neural_stylist_jax import Stylist
from neural_stylist_jax.service.app import make_app

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on the PATH")
playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

MARKUP = "<img src=x onerror=document.title='run'>"
TOP, BOTTOM, SHOES, BAG = (f"red-{kind}-casual.png" for kind in ("top", "bottom", "shoes", "bag"))
ODD = "green-shoes-formal.png"


@pytest.fixture(scope="module")
def shop(starter, photos):
    stylist = Stylist.load(starter)
    items = stylist.index(photos)
    entries = [items.entries[0]._replace(title=MARKUP), *items.entries[1:]]
    return stylist, dataclasses.replace(items, entries=entries)


@pytest.fixture(scope="module")
def address(shop):
    with running(make_app(*shop)) as client:
        yield str(client.base_url)


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=30_000)
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, address):
    page, asked, errors = browser.new_page(viewport={"width": 360, "height": 740}), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(address)
    expect(page.locator("#app")).to_be_visible()
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.close()
    assert not errors
    assert all(re.match("(blob:)?http://127.0.0.1:|data:", url) for url in asked)


def file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def own(kind, name=None, color="navy", seed=1):
    data = drawing.draw(kind, "casual", HUES[color], "plain", random.Random(seed))
    return file(name or f"my {kind}.png", data)


def control(page, name):
    return page.locator(f'[id="{name}"]')


def names(page, part):
    return page.locator(f"{part} .name")


def pick(page, *items, opener="#pick"):
    page.click(opener)
    for item in items:
        page.fill("#search", item)
        expect(page.locator("#shop .tile")).to_have_count(1)
        control(page, f"pick {item}").click()
    page.click("#done")


def offered(page, part="#offers"):
    expect(page.locator(f"{part} .offer").first).to_be_visible()
    return [x.locator(".name").all_inner_texts() for x in page.locator(f"{part} .offer").all()]


def test_types_are_recognised_marked_as_guesses_and_corrected(page):
    kinds = ["shoes", "bottom", "top"]
    page.set_input_files("#outfit-files", [own(x, f"IMG_000{n}.png") for n, x in enumerate(kinds)])
    expect(page.locator("#outfit .guess")).to_have_count(3)
    choosers = page.locator("#outfit .tile > select")
    assert [chooser.input_value() for chooser in choosers.all()] == kinds
    choosers.last.select_option("outerwear")
    expect(page.locator("#outfit .guess")).to_have_count(2)
    page.click("#complete")
    expect(page.locator(".offer").first.locator("li", has_text="IMG_0002")).to_contain_text(
        "outerwear"
    )


def test_a_bad_file_is_refused_as_it_is_added_and_odd_names_work(page):
    grain = np.random.default_rng(0).normal(0, 12, (1500, 1500, 3))
    large = np.asarray(
        Image.open(io.BytesIO(own("top")["buffer"])).convert("RGB").resize((1500, 1500))
    )
    jpeg = saved(Image.fromarray((large + grain).clip(0, 255).astype(np.uint8)), "JPEG", quality=98)
    assert len(jpeg) > 1.5e6  # Even cut off, it is large enough for the page to shrink.
    bad = [
        file("bill.pdf", b"%PDF-1.4"),
        file("cut.jpg", jpeg[:1_200_000]),
        file("small.jpg", jpeg[:9000]),
    ]
    page.set_input_files("#outfit-files", [own("top", " cafe\u0301.png"), *bad, own("bottom")])
    expect(page.locator("#problem")).to_contain_text(
        "bill.pdf was not added: it is not a photo. cut.jpg was not added: the photo is damaged or"
        " cut off. small.jpg was not added"
    )
    expect(page.locator("#verdict .score")).to_be_visible()
    expect(names(page, "#wardrobe")).to_have_text(["cafe\u0301.png", "my bottom.png"])


def test_the_wardrobe_stays_in_this_browser_until_it_is_erased(page, browser, address):
    page.set_input_files("#outfit-files", [own("top"), own("bottom")])
    expect(page.locator("#verdict .score")).to_be_visible()
    score, encodings = page.inner_text("#verdict .score"), []
    page.on("request", lambda request: "encode" in request.url and encodings.append(request))
    page.get_by_role("link", name="API").click()
    page.go_back()
    page.reload()
    expect(page.locator("#verdict .score")).to_have_text(score)
    expect(names(page, "#wardrobe")).to_have_text(["my top.png", "my bottom.png"])
    assert not encodings

    with browser.new_page() as stranger:
        stranger.goto(address)
        expect(stranger.locator("#app")).to_be_visible()
        expect(names(stranger, "#wardrobe")).to_have_count(0)
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#erase")
    expect(page.locator("#outfit li, #undo:visible")).to_have_count(0)
    page.reload()
    expect(page.locator("#empty")).to_be_visible()
    expect(names(page, "#wardrobe")).to_have_count(0)


def test_a_wardrobe_is_encoded_again_when_the_shops_run_has_changed(page, address):
    # The routes stay and the stage changes: the page may be asking at any moment.
    stage, info = "old run", page.request.get(f"{address}/api/info").json()

    def answer_info(route):
        route.fulfill(json=info | {"encoding": "old"} if stage == "old run" else info)

    def answer_encode(route):
        if stage == "old run":
            route.fulfill(json=[item | {"encoded": "AAAA"} for item in route.fetch().json()])
        elif stage == "new run, unreachable":
            route.abort()
        else:
            route.continue_()

    page.route("**/api/info", answer_info)
    page.route("**/api/encode", answer_encode)
    page.reload()
    expect(page.locator("#app")).to_be_visible()
    page.set_input_files("#outfit-files", [own("top"), own("bottom")])
    expect(page.locator("#outfit li")).to_have_count(2)
    expect(page.locator("#verdict")).to_contain_text("My top.png was altered")
    stage = "new run, unreachable"
    page.reload()
    page.click("#complete")
    expect(page.locator("#problem")).to_contain_text("read your photos again")
    stage = "new run"
    page.click("#retry")
    expect(page.locator("#verdict .score")).to_be_visible()
    expect(page.locator("#wardrobe .guess")).to_have_text(["Type guessed"] * 2)


def test_a_browser_that_keeps_nothing_says_so(page):
    page.add_init_script("indexedDB.open = () => { throw new Error('denied'); }")
    page.reload()
    expect(page.locator("#forgotten")).to_be_visible()
    expect(page.locator("#remembered")).to_be_hidden()


def test_undo_takes_no_photo_away_and_brings_a_removed_one_back(page):
    page.set_input_files("#wardrobe-files", [own("top")])
    page.get_by_role("button", name="Wear my top.png").click()
    page.set_input_files(
        "#wardrobe-files", [own("bottom"), file("bill.pdf", b"%PDF"), own("shoes")]
    )
    expect(page.locator("#problem")).to_contain_text("bill.pdf was not added")
    page.get_by_label("Remove my bottom.png from the wardrobe").click()
    page.dblclick("#undo")
    expect(names(page, "#wardrobe")).to_have_count(3)
    expect(page.locator("#outfit li")).to_have_count(0)
    page.reload()
    expect(names(page, "#wardrobe")).to_have_text(["my top.png", "my bottom.png", "my shoes.png"])


def test_the_page_stays_usable_while_photos_are_read_and_erasing_ends_that(page):
    pick(page, TOP, BOTTOM)
    page.on("dialog", lambda dialog: dialog.accept())
    page.set_input_files("#wardrobe-files", [own("top", f"{n}.png", seed=n) for n in range(60)])
    for pressed in ("true", "false") * 2:
        control(page, f"keep {TOP}").click(delay=150)
        expect(control(page, f"keep {TOP}")).to_have_attribute("aria-pressed", pressed)
    expect(page.locator("#stop")).to_be_visible()
    page.click("#erase")
    expect(page.locator("#stop")).to_be_hidden()
    assert names(page, "#wardrobe").count() == 0


def test_two_tabs_share_one_wardrobe(browser, address):
    with browser.new_context() as context:
        first, second = context.new_page(), context.new_page()
        for tab in (first, second):
            tab.goto(address)
            expect(tab.locator("#app")).to_be_visible()
        first.set_input_files("#wardrobe-files", [own("top")])
        expect(names(second, "#wardrobe")).to_have_text(["my top.png"])
        second.on("dialog", lambda dialog: dialog.accept())
        second.click("#erase")
        expect(names(first, "#wardrobe")).to_have_count(0)


def test_an_item_that_the_shop_no_longer_has_is_named(page):
    pick(page, TOP, BOTTOM)
    page.add_init_script(
        "sessionStorage.choices = sessionStorage.choices.replace('red-top', 'old-top')"
    )
    page.reload()
    expect(page.locator("#verdict")).to_contain_text("old-top-casual.png is no longer in the shop")


def test_a_wardrobe_alone_gives_outfits_and_a_tap_wears_an_item(page):
    page.set_input_files("#wardrobe-files", [own(kind) for kind in ("top", "bottom", "shoes")])
    expect(names(page, "#wardrobe")).to_have_count(3)
    page.select_option("#source", "wardrobe")
    page.click("#afresh")
    assert offered(page) == [["my top.png", "my bottom.png", "my shoes.png"]]
    page.get_by_role("button", name="Wear my shoes.png").click()
    expect(names(page, "#outfit")).to_have_text(["my shoes.png"])


def test_a_wish_is_granted_or_explained(page):
    page.fill("#wish", "a yellow bag")
    page.press("#wish", "Enter")
    expect(page.locator(".offer").first.locator("li", has_text="Your wish")).to_contain_text(
        "yellow-bag"
    )
    page.click("#more-ideas")
    expect(page.locator(".offer")).to_have_count(6)
    expect(page.get_by_role("button", name="Wear this").nth(3)).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#wish")).to_have_value("")
    page.fill("#wish", "navy")
    page.locator("#outfit").get_by_role("button", name="Swap").first.click()
    assert all(offer[-1].startswith("navy-top") for offer in offered(page))
    page.click("#clear")
    page.fill("#wish", "sunglasses")
    page.press("#wish", "Enter")
    expect(page.locator("#offers")).to_have_text("Nothing fits. Nothing on offer is 'sunglasses'.")


def test_every_offer_holds_a_kept_item_until_the_outfit_is_cleared(page):
    pick(page, TOP, BOTTOM, ODD)
    control(page, f"keep {ODD}").click()
    expect(control(page, f"swap {ODD}")).to_be_disabled()
    for ask in (f"swap {TOP}", "similar", "afresh"):
        control(page, ask).click()
        assert all(ODD in offer for offer in offered(page))
    pick(page, TOP, BOTTOM, SHOES, opener="#pick-for-cart")
    page.click("#best")
    assert offered(page, "#cart-offers") == [[ODD, TOP, BOTTOM]]
    page.click("#clear")
    pick(page, ODD)
    expect(control(page, f"keep {ODD}")).to_have_attribute("aria-pressed", "false")


def test_offers_follow_the_outfit(page):
    pick(page, TOP)
    page.click("#complete")
    offered(page)
    page.set_input_files("#outfit-files", [own("shoes")])
    expect(page.locator(".offer").first).to_contain_text("my shoes.png")
    assert all(offer[:2] == [TOP, "my shoes.png"] for offer in offered(page))
    expected = offered(page)[1]
    page.get_by_role("button", name="Wear this").nth(1).click()
    expect(names(page, "#outfit")).to_have_text(expected)


def test_the_cart_is_a_place_of_its_own(page):
    held = [TOP, BOTTOM, SHOES, BAG, ODD, "navy-top-casual.png"]
    pick(page, *held, opener="#pick-for-cart")
    expect(page.locator("#verdict")).to_be_empty()
    page.click("#best")
    page.locator("#cart-offers").get_by_role("button", name="Wear this").first.click()
    expect(names(page, "#outfit")).to_have_text(held[:4])
    expect(names(page, "#cart")).to_have_text(held)


def test_a_double_click_removes_one_item_and_undo_brings_it_back(page):
    pick(page, TOP, BOTTOM, SHOES)
    control(page, f"remove outfit {TOP}").dblclick()
    expect(names(page, "#outfit")).to_have_text([BOTTOM, SHOES])
    page.click("#undo")
    expect(names(page, "#outfit")).to_have_text([TOP, BOTTOM, SHOES])


def test_another_type_is_chosen_beside_swap_for_that_swap_only(page):
    pick(page, TOP, BOTTOM, SHOES)
    page.get_by_label(f"Swap {SHOES} for").select_option("bag")
    for kind in ("bag", "shoes"):
        control(page, f"swap {SHOES}").click()
        assert {offer[2].split("-")[1] for offer in offered(page)} == {kind}


def test_the_culprit_is_marked_and_the_repair_works_by_keyboard(page):
    pick(page, TOP, "yellow-bottom-casual.png", BAG, SHOES)
    control(page, f"remove outfit {BAG}").click()
    control(page, f"remove outfit {SHOES}").click()
    pick(page, ODD)
    expect(page.locator(".culprit")).to_have_count(1)
    before = int(page.inner_text("#verdict .score"))
    page.press("#accept", "Enter")
    expect(page.locator("#verdict .level")).to_have_text("compatible")
    assert int(page.inner_text("#verdict .score")) > before


def test_the_shop_is_searched_by_type_and_by_words_and_titles_stay_text(page):
    page.click("#pick")
    expect(names(page, "#shop").first).to_have_text(MARKUP)
    assert page.title() == "Neural Stylist"
    page.click("#more")
    expect(names(page, "#shop")).to_have_count(32)
    for words, count in {"Outerwear": 4, "red bags": 2, "hoes": 0}.items():
        page.fill("#search", words)
        expect(names(page, "#shop")).to_have_count(count)
    page.fill("#search", "xyzzy")
    expect(page.locator("#shop")).to_have_text("Nothing in the shop fits that search.")


def test_a_lost_network_gets_plain_words_and_a_retry(page):
    pick(page, TOP)
    page.context.set_offline(True)
    page.set_input_files("#outfit-files", [own("bottom"), own("shoes")])
    expect(page.locator("#problem")).to_contain_text(
        "cannot be reached. Check your connection. 2 of"
    )
    page.context.set_offline(False)
    page.click("#retry")
    expect(names(page, "#outfit")).to_have_count(3)
    expect(page.locator("#verdict .score")).to_be_visible()
    page.context.set_offline(True)
    control(page, f"remove outfit {TOP}").click()
    expect(page.locator("#verdict")).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.locator("#verdict button").click()
    expect(page.locator("#verdict .score")).to_be_visible()


@pytest.fixture(scope="module")
def quick_address(unbroken, photos):
    """Of a run on the tiny backbone."""
    stylist = Stylist.load(unbroken)
    with running(make_app(stylist, stylist.index(photos))) as client:
        yield str(client.base_url)


def test_too_many_items_and_many_photos_get_plain_words(quick_address, page):
    page.goto(quick_address)
    expect(page.locator("#app")).to_be_visible()
    page.set_input_files("#outfit-files", [own("top", f"{n}.png", seed=n + 1) for n in range(100)])
    expect(page.locator("#problem")).to_contain_text("went into your wardrobe", timeout=300_000)
    expect(page.locator("#outfit li")).to_have_count(0)
    expect(page.locator("#wardrobe li")).to_have_count(100)
    page.get_by_role("button", name="Wear 0.png").click()
    page.click("#pick")
    page.click("#more")
    expect(page.locator("#shop .tile")).to_have_count(32)
    for n in range(32):
        page.locator("#shop .tile").nth(n).click()
    expect(page.locator("#shop-problem")).to_contain_text("Your outfit can hold 32 items at most.")
    page.click("#done")
    expect(page.locator("#verdict .score")).to_be_visible()


def test_on_a_phone_the_verdict_and_the_waiting_are_in_view(page):
    held = []
    page.route("**/api/diagnose", lambda route: held.append(route))
    pick(page, TOP, BOTTOM, SHOES, BAG, ODD)
    expect(page.locator("#status .waiting")).to_be_in_viewport()
    held[-1].continue_()
    expect(page.locator("#status .score")).to_be_in_viewport()
    expect(page.locator("#verdict")).not_to_be_in_viewport()
    boxes = [x.bounding_box() for x in page.locator("button:visible, select:visible").all()]
    assert min(min(box["width"], box["height"]) for box in boxes) >= 44


@pytest.fixture
def locked(shop):
    with running(make_app(*shop, api_key="sésame")) as client:
        yield str(client.base_url)


def test_it_asks_for_the_key_first(page, locked):
    page.goto(locked)
    page.fill("#key", "guess")
    expect(page.locator("#app")).to_be_hidden()
    page.press("#key", "Enter")
    expect(page.locator("#problem")).to_contain_text("That key is wrong.")
    page.fill("#key", "sésame")
    page.dblclick("#key-form button")
    expect(page.locator("#app")).to_be_visible()
    expect(page.locator("#add-type option")).to_have_count(9)
    page.set_input_files("#outfit-files", [own("top"), own("bottom")])
    expect(page.locator("#verdict .score")).to_be_visible()


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not on the PATH")
def test_every_example_in_the_docs_works_as_it_stands(page, locked, tmp_path):
    page.goto(f"{locked}/docs/")
    page.fill("#key", "sésame")
    page.press("#key", "Enter")
    expect(page.locator("pre")).to_have_count(14)
    (tmp_path / "shirt.jpg").write_bytes(own("top")["buffer"])
    environment = os.environ | {"KEY": "sésame", "no_proxy": "127.0.0.1"}
    for command in page.locator("pre").all_inner_texts():
        command = command.replace("curl", "curl --fail --silent", 1)
        printed = subprocess.check_output(["sh", "-c", command], cwd=tmp_path, env=environment)
        assert "-o photo.jpg" in command or json.loads(printed)
    assert Image.open(tmp_path / "photo.jpg").format == "JPEG"
