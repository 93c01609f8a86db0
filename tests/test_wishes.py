"""Wishes in words: how they are read, and what they get with a text tower and without."""

import dataclasses
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import HUES, ids
from fastapi.testclient import TestClient

from neural_stylist_jax import InputError, Stylist
from neural_stylist_jax.backbones import weights
from neural_stylist_jax.service.app import make_app
from neural_stylist_jax.wishing.parsing import parse, traits_in_title
from neural_stylist_jax.wishing.vocabulary import color_named


@pytest.mark.parametrize(
    ("text", "wants", "mood", "unwanted"),
    [
        ("Brown suede BOOTS!", ["brown suede boots"], "", []),
        ("something warm for the office", [], "something warm for the office", []),
        ("a dress in navy with silver sandals", ["navy dress", "silver sandals"], "", []),
        ("jeans and a red, striped t-shirt", ["jeans", "red striped t shirt"], "", []),
        ("black or navy boots or loafers", ["black or navy boots or loafers"], "", []),
        ("a black tie gala", [], "a black tie gala", []),
        ("red for a party, no heels or boots", ["red"], "a party", ["heels or boots"]),
        ("anything but black", [], "", ["black"]),
        ("nothing but black", ["black"], "", []),
        ("I can't wear heels", [], "", ["heels"]),
        ("neither red nor pink", [], "", ["red", "pink"]),
        ("shoes that aren't black", ["shoes"], "", ["black"]),
        ("leather-free shoes, a non-black bag", ["shoes", "bag"], "", ["leather", "black"]),
        ("no heels and a red dress", ["red dress"], "", ["heels"]),
        ("no black, navy shoes", ["navy shoes"], "", ["black"]),
        ("no heels, boots or sandals", [], "", ["heels or boots or sandals"]),
        ("boots, loafers or sandals", ["boots or loafers or sandals"], "", []),
        ("no black, red shoes or boots", ["red shoes or boots"], "", ["black"]),
        ("no heels I want boots", ["boots"], "", ["heels"]),
        ("for my wedding a red dress", ["red dress"], "my wedding", []),
        ("this weekend I need boots", ["boots"], "this weekend", []),
        ("a dress in black and boots", ["black dress", "boots"], "", []),
        ("jeans t-shirt sneakers", ["jeans", "t shirt", "sneakers"], "", []),
        ("not too formal shoes", [], "", []),
        ("flats instead of heels", ["flats"], "", ["heels"]),
        ("a cap sleeve dress", ["cap sleeve dress"], "", []),
        ("red dress black shoes", ["red dress", "black shoes"], "", []),
        ("jeans & trainers", ["jeans", "trainers"], "", []),
        ("a bag to match my red dress", ["bag"], "", []),
        ("I want to dress up", [], "to dress up", []),
        ("I don\u2019t want to wear black shoes", [], "", ["black shoes"]),
        ("a shirt dress without a bag", ["shirt dress"], "", ["bag"]),
    ],
)
def test_a_wish_is_read_as_a_person_means_it(text, wants, mood, unwanted):
    wish = parse(text, {name: name for name in ("top", "bag", "shoes")})
    found = [x.words for x in wish.wants], wish.mood, [x.words for x in wish.unwanted]
    assert found == (wants, mood, unwanted)


def test_alternatives_keep_their_own_colours_or_share_the_firsts():
    def colors(text):
        (want,) = parse(text).wants
        return [
            {n for x in option if x.field == "color" for n in x.names} for option in want.options
        ]

    assert colors("red dress or navy skirt") == [{"red"}, {"navy"}]
    assert colors("red boots or loafers") == [{"red"}, {"red"}]
    assert colors("a red dress or a skirt") == [{"red"}, set()]


def test_a_price_is_not_passed_over():
    with pytest.raises(InputError, match="--where"):
        parse("a red dress under 50 euros")


def test_a_title_names_its_own_garment_alone():
    (dress,) = traits_in_title("Shirt dress with belt")
    assert "dress" in dress.names and "shirt" not in dress.names


def test_colours_are_the_trades_and_then_csss():
    assert color_named("Khaki") == color_named("olive") == ("color", {"khaki"})
    assert color_named("brown").names == {"brown", "camel", "tan", "chocolate"}
    assert color_named("lightblue") == color_named("light blue")
    assert color_named("DodgerBlue") == ("rgb", {"dodgerblue"})
    with pytest.raises(InputError, match="unknown colour 'blurple'.*mustard"):
        color_named("blurple")


def test_without_a_text_tower_titles_and_palettes_grant_a_wish(stylist, items):
    garment = next(entry.title.split()[-1] for entry in items.entries if entry.type == "shoes")
    offers = stylist.complete([], items, wish=f"black {garment}, nothing striped")
    assert offers
    for offer in offers:
        (granted,) = offer["wished"]
        assert items.entries[items.find(granted)].title.split()[1:] == ["black", garment]
        assert not any("striped" in item["title"] for item in offer["items"])
    with pytest.raises(InputError, match="no title has 'wedding'.*no text tower"):
        stylist.complete([], items, wish="a wedding")
    with pytest.raises(InputError, match="names no garment"):
        stylist.complete([], items, wish="something")


@pytest.fixture(scope="module")
def seeing(starter, photos):
    stylist = Stylist.load(starter)
    return stylist, stylist.index(photos)


@pytest.mark.parametrize("color", HUES)
def test_a_colour_goes_to_the_type_asked_for_or_else_to_a_main_garment(seeing, color):
    stylist, items = seeing
    for kind, asked in {
        "top": {"wish": color},
        "bag": {"wish": f"a {color} bag"},
        "shoes": {"color": color, "types": ["shoes", "top"]},
    }.items():
        offers = stylist.complete([], items, **asked)
        assert offers and all(len(offer["wished"]) == 1 for offer in offers)
        assert all(x.startswith(f"{color}-{kind}") for offer in offers for x in offer["wished"])


def test_what_is_not_stocked_is_said_to_be_so(seeing):
    stylist, items = seeing
    assert stylist.complete([], items, wish="sunglasses").why == "nothing on offer is 'sunglasses'"
    assert "none is 'purple bag'" in stylist.complete([], items, wish="a purple bag").why


def test_an_occasion_chooses_the_garments(seeing):
    stylist, items = seeing
    for wish, style in {"the gym": "casual", "a formal evening gala": "formal"}.items():
        (offer,) = stylist.complete(
            ["red-top-casual.png"], items, wish=wish, types=["shoes"], count=1
        )
        assert style in ids(offer)[1]


def test_without_the_towers_files_only_an_occasion_is_refused(seeing, tmp_path):
    stylist, items = seeing
    moved = Stylist(dataclasses.replace(stylist.run, local_weights=str(tmp_path)))
    assert moved.complete([], items, wish="red shoes")
    with pytest.raises(InputError, match="--weights") as refusal:
        moved.complete([], items, wish="a picnic")
    assert str(tmp_path) not in str(refusal.value)


def test_swap_and_recommend_grant_a_wish_and_keep_locks(seeing):
    stylist, items = seeing
    worn = [f"red-{kind}-casual.png" for kind in ("top", "bottom", "shoes")]
    swapped = stylist.swap(worn, items, remove=worn[2], wish="a green bag")
    assert ids(swapped[0])[2].startswith("green-bag")
    repair = stylist.recommend(worn, items, wish="navy", locked=worn[:1], threshold=0)
    ((added, words),) = repair["wished"].items()
    assert added.startswith("navy-bottom") and words == "navy"
    assert ids(repair) == [worn[0], added, worn[2]]
    assert stylist.recommend(worn, items, wish="a red top", threshold=0)["swaps"] == []
    unred = stylist.recommend(worn, items, wish="nothing red", max_swaps=3)
    assert not any(item.startswith("red") for item in ids(unred))
    with pytest.raises(InputError, match="no unlocked item"):
        stylist.recommend(worn, items, wish="green shoes", locked=worn[2:])


def test_a_wish_adds_nothing_that_the_outfit_has_or_has_no_room_for(seeing):
    stylist, items = seeing
    top, bottom, shoes, bag = (f"red-{x}-casual.png" for x in ("top", "bottom", "shoes", "bag"))
    for wish in ("shoes to go with my top", "a red top"):
        offers = stylist.complete([top], items, wish=wish)
        assert {[item["type"] for item in x["items"]].count("top") for x in offers} == {1}
    assert (
        "no room for 'navy shoes'" in stylist.complete([top, shoes], items, wish="navy shoes").why
    )
    assert "no room" in stylist.swap([top, shoes], items, remove=top, wish="navy shoes").why
    (second, *_) = stylist.complete(
        [top, shoes], items, color="navy", wish="shoes", types=["shoes"]
    )
    assert ids(second)[2].startswith("navy-shoes")
    finished = [top, bottom, shoes, bag]
    assert "nothing to add" in stylist.complete(finished, items, wish="no bag").why
    (green, *_) = stylist.complete(finished, items, wish="something green")
    assert ids(green)[4:] == ["green-top-formal.png"]  # A blazer.


def test_all_of_a_colour_means_every_item(seeing):
    stylist, items = seeing
    offers = stylist.complete(["red-top-casual.png"], items, wish="all navy")
    assert offers and all(x.startswith("navy") for offer in offers for x in ids(offer)[1:])


def test_a_repair_grants_all_of_a_wish_or_says_why_not(seeing):
    stylist, items = seeing
    worn = [f"red-{kind}-casual.png" for kind in ("top", "bottom", "shoes", "bag")]
    repair = stylist.recommend(worn, items, wish="something navy with a top", threshold=0)
    assert [swap["add"].split("-")[0] for swap in repair["swaps"]] == ["navy"]
    repair = stylist.recommend(worn, items, wish="a top, nothing red", max_swaps=4)
    assert not any(item.startswith("red") for item in ids(repair))
    repair = stylist.recommend(worn, items, wish="keep the bag, all navy", max_swaps=4)
    assert [item.split("-")[0] for item in ids(repair)] == ["navy", "navy", "navy", "red"]
    with pytest.raises(InputError, match="too few different items"):
        pairs = [worn[2], "red-shoes-formal.png"]
        few = items.subset(map(items.find, [*pairs, "navy-shoes-casual.png"]))
        stylist.recommend(pairs, few, wish="nothing red")
    for wish, why in {"nothing red": "takes 4 swaps", "no bag": "off yourself"}.items():
        with pytest.raises(InputError, match=why):
            stylist.recommend(worn, items, wish=wish)


def test_python_the_command_line_and_http_agree_on_a_wish(seeing, cli, starter, photos):
    stylist, items = seeing
    wish = "a green bag for the office"
    expected = list(map(ids, stylist.complete([], items, wish=wish)))
    (printed,) = cli.json("complete", f"--workdir={starter}", f"--items={photos}", f"--wish={wish}")
    client = TestClient(make_app(stylist, items), base_url="http://localhost")
    reply = client.post("/api/complete", json={"outfit": [], "wish": wish}).json()
    assert list(map(ids, printed["outfits"])) == list(map(ids, reply)) == expected
    assert list(reply[0]["wished"].values()) == ["green bag"] and "no outfits" in reply[0]["caveat"]
    refused = client.post("/api/complete", json={"outfit": [], "wish": "sunglasses"})
    assert (refused.json(), refused.headers["Stylist-Why"]) == (
        [],
        "nothing on offer is 'sunglasses'",
    )


def test_wishes_from_two_threads_load_the_text_tower_once(seeing, starter, monkeypatch):
    loaded, load = [], weights.load
    monkeypatch.setattr(weights, "load", lambda *given: loaded.append(given) or load(*given))
    stylist, (_, items) = Stylist.load(starter), seeing
    wishes = "elegant shoes", "for a wedding"
    with ThreadPoolExecutor(2) as pool:
        offers = list(pool.map(lambda wish: stylist.complete([], items, wish=wish), wishes))
    assert all(offers) and len(loaded) == 1
