"""Why an item is at fault, in shops whose outfits go by one known trait."""

import base64
import dataclasses
import random
import re

import numpy as np
import pytest
from conftest import write_csv
from fastapi.testclient import TestClient

from data_builders import drawing
from neural_stylist_jax import Config, Stylist, train
from neural_stylist_jax.explaining import title_traits
from neural_stylist_jax.explaining.causes import Cause, Cure
from neural_stylist_jax.service.app import make_app
from neural_stylist_jax.stylist.reasons import Wording

HUES = {"red": (195, 40, 45), "green": (75, 128, 85), "yellow": (230, 198, 70)}
TRAITS = {"color": list(HUES), "print": list(drawing.PRINTS), "style": ["casual", "formal"]}
KINDS = "top", "bottom", "bag"


def drawn(kind, looks, rng):
    return drawing.draw(kind, looks["style"], HUES[looks["color"]], looks["print"], rng)


def stylist_by(trait, folder, places, titled=True):
    rng = random.Random(0)
    items, outfits = [("item_id", "image", "type", "title")], [("outfit_id", "item_id")]
    for n in range(240):
        shared = {trait: rng.choice(TRAITS[trait])}
        for kind in KINDS:
            looks = {name: rng.choice(values) for name, values in TRAITS.items()} | shared
            (folder / f"{kind}{n}.png").write_bytes(drawn(kind, looks, rng))
            title = f"{looks['print']} {looks['color']} {drawing.SHAPES[kind][looks['style']][0]}"
            items.append((f"{kind}{n}", f"{kind}{n}.png", kind, title if titled else ""))
            outfits.append((n, f"{kind}{n}"))
    write_csv(folder / "items.csv", items)
    write_csv(folder / "outfits.csv", outfits)
    small = {"backbone": "tiny", "image_size": 64, "views": 0, "option": ("width:16",)}
    recipe = {"model": "sat", "finetune": True, "epochs": 25, "batch_size": 32}
    recipe["learning_rate"] = 1e-2  # At the default, some seeds have barely learned prints.
    train(Config(source=str(folder), **small, **recipe), folder / ".run", places)
    return Stylist.load(folder / ".run")


def spoiled(odd, usual):
    """Loose photos, which have no titles: an odd top, and two items that suit each other."""
    rng, plain = random.Random(1), {"color": "red", "print": "plain", "style": "casual"}
    return [(k, drawn(k, plain | (odd if k == "top" else usual), rng)) for k in KINDS]


@pytest.mark.parametrize(
    ("trait", "odd", "usual", "cure", "words"),
    [
        ("color", "yellow", "green", "green", "yellow .* the colour: a .* in green"),
        ("print", "striped", "dotted", "dotted", "red striped .* the print: a dotted top"),
        ("style", "casual", "formal", "blazer", "red tee.* kind of garment: a blazer"),
    ],
)
def test_the_reason_names_the_item_the_cause_and_the_cure(
    trait, odd, usual, cure, words, places, tmp_path
):
    stylist = stylist_by(trait, tmp_path, places)
    diagnosis = stylist.diagnose(spoiled({trait: odd}, {trait: usual}))
    assert (diagnosis["factor"], diagnosis["cures"][0]) == (trait, cure)
    assert re.fullmatch(f"The weak point is the {words}.* would work.", diagnosis["reason"])
    cured = stylist.diagnose(spoiled({trait: usual}, {trait: usual}))
    assert cured["reason"].startswith("This outfit works. Its weakest point is the ")


def test_without_titles_a_colour_is_still_named_also_over_http(places, tmp_path):
    stylist = stylist_by("color", tmp_path, places, titled=False)
    outfit = spoiled({"color": "yellow", "print": "striped"}, {"color": "green"})
    uploads = [
        {"item_id": kind, "type": kind, "photo": base64.b64encode(photo).decode()}
        for kind, photo in outfit
    ]
    app = make_app(stylist, stylist.index(tmp_path / "items.csv"))
    client = TestClient(app, base_url="http://localhost")
    reply = client.post("/api/diagnose", json={"outfit": KINDS, "uploads": uploads}).json()
    assert (reply["factor"], reply["cures"][0]) == ("color", "green")
    assert reply["reason"] == stylist.diagnose(outfit)["reason"]
    assert "the yellow top" in reply["reason"] and "a top in green" in reply["reason"]


@pytest.mark.parametrize(
    ("blame", "cause", "ending"),
    [
        ([0, 1, 1.1], None, "."),
        ([0, 2, 1], None, ", mostly against the other navy jeans."),
        (
            [0, -1, -2],
            Cause("", []),
            ". No single change to it stands out.",
        ),
        (
            [0, 1, 1],
            Cause("style", [Cure("skirt", True, False)]),
            ". It is the kind of garment: a skirt would work.",
        ),
        ([0, 1, 1], Cause("print", []), ". It may be the print."),
        (
            [0, 1, 3],
            Cause("style", [Cure("overall", False, True), Cure("shorts", False, True)]),
            ", mostly against the red bag. It is the kind of garment: an overall or shorts in this"
            " colour would do better.",
        ),
        (
            [0, 1, 1],
            Cause("color", [Cure("red", False, False), Cure("black", True, True)]),
            ". It is the colour: similar jeans in black would work.",
        ),
    ],
)
def test_the_sentence_claims_no_more_than_the_tests_showed(items, blame, cause, ending):
    worn = items.take(range(3))
    named = zip(worn.entries, ("navy jeans", "navy jeans", "red bag"), strict=True)
    entries = [entry._replace(title=title, type=title.split()[1]) for entry, title in named]
    wording = Wording(dataclasses.replace(worn, entries=entries), None)
    assert wording.fault(0, np.array(blame), cause) == f"The weak point is the navy jeans{ending}"


def test_titles_give_garments_and_not_their_colours_or_fabrics():
    titles = ["Linen Shirt - Black", "Camiseta de lino", "Cosy Jumper"] * 3
    titles += ["Wide Jeans - Black", "Falda de lino", "Culottes"] * 3
    names = title_traits.garment_names(titles, np.arange(18) // 9)
    assert names == ["culottes", "jeans", "jumper", "shirt"]
    assert title_traits.garment_in(titles[0], names) == "shirt"
    assert title_traits.print_in("Solid gold striped top", ["plain", "striped"]) == "striped"
