import dataclasses
import io
import json
import shutil
from typing import get_type_hints

import jax
import numpy as np
import pytest
from conftest import FIXTURES, ids
from PIL import Image
from pydantic import TypeAdapter
from pytest import approx

from neural_stylist_jax import Catalog, InputError, Stylist
from neural_stylist_jax.stylist.results import Offer


def test_a_format_1_run_gives_the_scores_it_always_gave(stylist, items):
    for case in json.loads((FIXTURES / "run_format1_scores.json").read_text()):
        assert stylist.score(case["items"], items)["score"] == approx(case["score"], abs=2e-3)


def test_photos_ids_and_batches_agree(stylist, items, shop, bad_outfits):
    worn = bad_outfits[0].items
    photos = {item.split("-")[0].upper(): shop / "images" / f"{item}.png" for item in worn}
    mixed = [("top", photos["TOP"].read_bytes()), *worn[1:]]
    results = (
        stylist.score(photos),
        stylist.score(mixed, items),
        stylist.score_many([worn[:2], worn], items)[1],
    )
    assert [result["score"] for result in results] == approx(
        [stylist.score(worn, items)["score"]] * 3, abs=1e-5
    )
    chances = results[0]["probabilities"]
    assert results[0]["score"] == approx(chances["good"] + chances["normal"] / 2)
    assert [entry.id for entry in stylist.wear(mixed, items).entries] == ["top-1", *worn[1:]]


def test_diagnosis_finds_the_culprit_and_its_pairs(stylist, items, bad_outfits):
    found = [stylist.diagnose(outfit.items, items) for outfit in bad_outfits]
    assert np.mean([ids(d)[0] == o.culprit for d, o in zip(found, bad_outfits, strict=True)]) > 0.8
    assert (
        np.mean(
            [o.culprit in d["pairs"][0]["items"] for d, o in zip(found, bad_outfits, strict=True)]
        )
        > 0.7
    )
    assert found[0]["items"][0]["blame"] == approx(sum(found[0]["items"][0]["levels"].values()))


@pytest.mark.parametrize("length", [12, 32])
def test_a_long_outfits_diagnosis_does_not_depend_on_its_order(stylist, items, length):
    worn = [entry.id for entry in items.entries[:length]]
    forward, backward = (
        {
            frozenset(pair["items"]): pair["blame"]
            for pair in stylist.diagnose(order, items)["pairs"]
        }
        for order in (worn, worn[::-1])
    )
    assert len(forward) == length * (length - 1) // 2 and np.ptp(list(forward.values())) > 1e-3
    assert backward == approx(forward, abs=1e-4)


@pytest.mark.parametrize("aspect", ["overall", "color"])
def test_a_repair_never_lowers_the_score_and_respects_locks(stylist, items, aspect):
    rng = np.random.default_rng(0)
    for _ in range(12):
        worn = [items.entries[n].id for n in rng.permutation(len(items))[: rng.integers(2, 6)]]
        repair = stylist.recommend(worn, items, locked=worn[:1], aspect=aspect, threshold=0.99)
        assert (repair["score_after"] > repair["score_before"]) == bool(repair["swaps"])
        assert repair["score_after"] == approx(
            stylist.score(ids(repair), items, aspect=aspect)["score"]
        )
        assert ids(repair)[0] == worn[0] and len(repair["swaps"]) <= 2
        assert [item.split("-")[0] for item in ids(repair)] == [item.split("-")[0] for item in worn]


def test_a_repair_says_why_it_stopped(stylist, items, bad_outfits):
    worn = bad_outfits[0].items
    reasons = {
        "threshold": {"threshold": 0},
        "max_swaps": {"max_swaps": 0},
        "no_gain": {"locked": worn},
    }
    for reason, options in reasons.items():
        repair = stylist.recommend(worn, items, **options)
        assert (repair["stopped"], repair["swaps"]) == (reason, [])


def test_complete_gives_good_and_different_outfits(stylist, items):
    top = items.entries[0].id
    offers = stylist.complete([top], items, count=4)
    assert [sorted(item["type"] for item in offer["items"]) for offer in offers] == [
        stylist.types
    ] * 4
    assert len({item for offer in offers for item in ids(offer)}) == 1 + 4 * 3
    assert all(offer["level"] != "bad" and ids(offer)[0] == top for offer in offers)


def test_asking_for_a_bag_gives_the_unworn_bags_in_stock_however_few(stylist, items):
    bags = [entry.id for entry in items.entries if entry.type == "bag"][:6]
    few = items.subset(map(items.find, [items.entries[0].id, *bags])).where(Stock="YES")
    offers = stylist.complete([items.entries[0].id, bags[1]], few, types=["bag", "shoes"], count=10)
    assert sorted(ids(offer)[-1] for offer in offers) == [bags[3], bags[5]]
    assert offers[0]["missing"] == ["shoes"]
    with pytest.raises(InputError, match="unknown column 'size'"):
        items.where(size="m")


def test_candidates_come_from_the_outfits_group(stylist, items, bad_outfits):
    worn = bad_outfits[0].items
    entries = [
        e._replace(group="a" if e.id in worn or n % 7 == 0 else "b")
        for n, e in enumerate(items.entries)
    ]
    grouped = Catalog(entries, items.embedded, items.palettes, items.offered)
    offers = stylist.swap(worn, grouped, remove=worn[0], count=20)
    assert {entries[grouped.find(item)].group for offer in offers for item in ids(offer)} == {"a"}


@pytest.mark.parametrize(
    ("color", "words"),
    [("red", {"red", "coral"}), ("#2f63cc", {"blue", "sky"}), ("Black", {"black"})],
)
def test_outfits_in_a_colour(stylist, items, color, words):
    offers = stylist.complete([], items, types=["top", "bottom"], color=color)
    assert offers and {offer["items"][0]["title"].split()[1] for offer in offers} <= words


def test_similar_swap_and_cart(stylist, items, sketches):
    good = next(outfit.items for outfit in sketches.split("test") if outfit.label == "good")
    similar = stylist.similar(good, items)[0]
    assert not set(ids(similar)) & set(good)
    assert [item["title"].split()[-1] for item in similar["items"]] == [
        items.entries[items.find(i)].title.split()[-1] for i in good
    ]

    swapped = stylist.swap(good, items, remove=good[3], to_type="top")[0]
    assert [item["type"] for item in swapped["items"]] == ["top", "bottom", "shoes", "top"]

    cart = [*good, *ids(similar)]
    every = [[cart[slot + 4 * (n >> slot & 1)] for slot in range(4)] for n in range(16)]
    best = max(result["score"] for result in stylist.score_many(every, items))
    assert stylist.cart(cart, items)[0]["score"] == approx(best, abs=1e-5)


def test_a_wardrobe_folder_is_marked_as_owned(stylist, items, shop, tmp_path):
    (tmp_path / "Bag").mkdir()
    Image.open(shop / "images" / f"{items.entries[-1].id}.png").save(tmp_path / "Bag" / "mine.JPG")
    both = (items + stylist.index(tmp_path, owned=True)).where(type="top")
    (offer,) = stylist.complete([items.entries[0].id], both, types=["bag"])
    assert [(item["item_id"], item["owned"]) for item in offer["items"]][1] == (
        "Bag/mine.JPG",
        True,
    )


def test_adding_an_item_encodes_only_that_item(stylist, items, shop, tmp_path, places):
    source = shutil.copytree(shop, tmp_path / "shop")
    Image.new("RGB", (9, 9), "teal").save(source / "new.png")
    (source / "items.csv").write_text((shop / "items.csv").read_text() + "new,new.png,top\n")

    def cached():
        return sum(path.stat().st_size // 68 for path in places.cache.rglob("keys"))

    before = cached()
    assert len(stylist.index(source / "items.csv")) == len(items) + 1
    file = io.BytesIO()
    Image.new("RGB", (9, 9), "plum").save(file, "PNG")
    stylist.photos([("top", file.getvalue())])  # Loose photos are never cached.
    assert cached() == before + 1


def test_lengths_and_catalogue_sizes_cause_few_compilations(stylist, items):
    compiled = []

    def listen(event, duration, **details):
        compiled.append(event.endswith("backend_compile_duration"))

    def work(lengths, sizes):
        for length, size in zip(lengths, sizes, strict=True):
            some = items.subset(range(size))
            outfit = [entry.id for entry in some.entries[:length]]
            stylist.score_many([outfit] * size, some)
            stylist.recommend(outfit, some, threshold=1, max_swaps=1)

    jax.clear_caches()
    jax.monitoring.register_event_duration_secs_listener(listen)
    work((2, 5, 8), (200, 30, 100))
    first = sum(compiled)
    work((3, 4, 6, 7), (41, 97, 150, 211))
    jax.monitoring.unregister_event_duration_listener(listen)
    assert 0 < first <= 12
    assert sum(compiled) == first


def test_each_item_has_one_vector_whose_columns_are_named(stylist, items, shop, tmp_path):
    stylist.describe(shop / "items.csv", embeddings=tmp_path / "items.npz")
    saved, vectors = np.load(tmp_path / "items.npz"), items.vectors()
    for name, expected in vectors._asdict().items():
        np.testing.assert_array_equal(saved[name], expected)
    assert vectors.item_id.tolist() == [entry.id for entry in items.entries]
    for space in ("level1", "level2", "level3", "level4", "palette"):
        lengths = np.linalg.norm(vectors.embedding[:, vectors.space == space], axis=1)
        np.testing.assert_allclose(lengths, 1, atol=1e-4)


def test_results_have_the_keys_of_their_types(stylist, items, bad_outfits):
    worn = bad_outfits[0].items
    for name in ("score", "diagnose", "recommend", "similar"):
        result, kind = getattr(stylist, name)(worn, items), get_type_hints(getattr(Stylist, name))
        kind["return"] = list[Offer] if name == "similar" else kind["return"]
        assert TypeAdapter(kind["return"]).validate_python(result, strict=True) == result


def test_a_wardrobes_id_hides_no_other_item_of_the_shop(stylist, items):
    first, second = items.entries[:2]
    own = stylist.photos([(first.type, first.photo)], ids=[first.id])
    assert len(items + own) == len(items)
    with pytest.raises(InputError, match="another photo in the wardrobe"):
        items + stylist.photos([(second.type, second.photo)], ids=[first.id])


def test_a_table_that_stands_for_a_cart_keeps_its_groups_apart(stylist, items):
    firsts = [n for kind in stylist.types for n in np.flatnonzero(np.equal(items.types, kind))[:4]]
    few = items.take(firsts)
    entries = [entry._replace(group="ab"[n % 2]) for n, entry in enumerate(few.entries)]
    table = Catalog.of(dataclasses.replace(few, entries=entries))

    def mixed(offers):
        assert len(offers) > 5
        return any(len({entries[table.find(x)].group for x in ids(o)}) > 1 for o in offers)

    assert not mixed(stylist.cart([], table, count=10))
    assert mixed(stylist.cart(list(table.number), table, count=10))
