"""Offers against brute force, on small seeded catalogues."""

import dataclasses
import gc
import itertools
import weakref

import numpy as np
import pytest
from conftest import ROOT, ids
from pytest import approx

from neural_stylist_jax import InputError, Stylist
from neural_stylist_jax.stylist.shapes import Shapes

TYPES = "top", "bottom", "shoes", "bag"
SEEDS = range(6)


def of_type(items, kind):
    return [entry.id for entry in items.entries if entry.type == kind]


def some(items, seed, each):
    rng = np.random.default_rng(seed)
    chosen = [x for kind in TYPES for x in rng.choice(of_type(items, kind), each, replace=False)]
    return items.subset(map(items.find, chosen))


def every(stylist, items, *choices):
    """The results of all outfits with one of each of `choices`, best first."""
    results = stylist.score_many(list(itertools.product(*choices)), items)
    return sorted(results, key=lambda result: -result["score"])


def check_against(offers, best, stylist, count):
    assert len({frozenset(ids(offer)) for offer in offers}) == min(count, len(best))
    assert offers[0]["score"] == approx(best[0]["score"], abs=1e-5)
    for offer, true in zip(offers, best, strict=False):
        assert true["score"] - 0.1 - 1e-5 <= offer["score"] <= true["score"] + 1e-5
        assert stylist.grades.index(offer["level"]) <= stylist.grades.index(true["level"])


@pytest.mark.parametrize("seed", SEEDS)
def test_the_first_offer_is_the_best_and_variety_costs_little(stylist, items, seed):
    few = some(items, seed, 2 + seed)
    tops, *others = (of_type(few, kind) for kind in TYPES)
    everything = every(stylist, few, tops, *others)
    check_against(stylist.complete([], few, count=5), everything, stylist, 5)
    check_against(stylist.cart([e.id for e in few.entries], few, count=5), everything, stylist, 5)
    with_top = [result for result in everything if tops[0] in ids(result)]
    check_against(stylist.complete(tops[:1], few, count=4), with_top, stylist, 4)
    check_against(stylist.cart([], few, locked=tops[:1]), with_top, stylist, 3)


def test_the_beam_finds_the_best_of_a_space_too_large_to_search_whole(stylist, items):
    few = some(items, 0, 17)
    tops, *others = (of_type(few, kind) for kind in TYPES)
    for top in tops[:4]:
        best = every(stylist, few, [top], *others)[0]
        assert stylist.complete([top], few)[0]["score"] == approx(best["score"], abs=0.02)


@pytest.mark.parametrize("each", [3, 20])
def test_the_order_of_rows_changes_nothing(stylist, items, each):
    few = some(items, each, each)
    worn = [of_type(few, kind)[0] for kind in TYPES]

    def answers(catalog):
        replies = [
            stylist.complete([], catalog),
            stylist.complete([], catalog, color="red"),
            stylist.complete(worn[:1], catalog),
            stylist.similar(worn, catalog),
            stylist.swap(worn, catalog, remove=worn[1]),
            [stylist.recommend(worn, catalog, threshold=1)],
        ]
        return [list(map(ids, reply)) for reply in replies]

    shuffled = few.subset(np.random.default_rng(0).permutation(len(few)))
    assert answers(few) == answers(shuffled) == answers(few.subset(reversed(range(len(few)))))


@pytest.mark.parametrize("seed", SEEDS)
def test_locks_and_filters_hold_in_every_kind_of_offer(stylist, items, seed):
    few = some(items, seed, 8)
    worn = [of_type(few, kind)[0] for kind in TYPES]
    locked, other = worn[seed % 4], worn[(seed + 1) % 4]
    stocked, lock = few.where(stock="yes"), {"locked": [locked]}
    allowed = {entry.id for entry in few.entries if entry.columns["stock"] == "yes"} | {*worn}
    replies = [
        stylist.complete([locked], stocked, **lock),
        stylist.similar(worn, stocked, **lock),
        stylist.swap(worn, stocked, remove=other, **lock),
        stylist.cart(sorted(allowed), few, **lock),
        [stylist.recommend(worn, stocked, threshold=1, max_swaps=4, **lock)],
    ]
    for reply in replies:
        assert reply and all(locked in ids(x) and allowed.issuperset(ids(x)) for x in reply)
    with pytest.raises(InputError, match="is locked"):
        stylist.swap(worn, few, remove=locked, **lock)


def test_a_repair_looks_ahead_and_makes_no_swap_that_leads_nowhere(stylist, items):
    needed_two = 0
    for seed in range(12):
        few = some(items, seed, 5)
        choices = [of_type(few, kind) for kind in TYPES]
        worn = [options[0] for options in choices]
        by_swaps = {}  # The best chance of the best grade.
        for result in every(stylist, few, *choices):
            swaps = len(set(ids(result)) - set(worn))
            by_swaps.setdefault(swaps, result["probabilities"]["good"])
        fewest = next((n for n in range(3) if by_swaps[n] >= 0.8), None)
        repair = stylist.recommend(worn, few, threshold=0.8)
        assert (repair["stopped"] == "threshold") == (fewest is not None)
        if fewest is not None:
            assert len(repair["swaps"]) == fewest
        elif repair["swaps"]:
            assert repair["score_after"] >= repair["score_before"] + 0.01
        assert (repair["stopped"] == "max_swaps") == (fewest is None and len(repair["swaps"]) == 2)
        needed_two += fewest == 2
    assert needed_two


def test_shop_and_wardrobe_include_the_best_offer_with_an_owned_item(stylist, items):
    few = some(items, 1, 7)
    tops, bottoms, shoes, bags = (of_type(few, kind) for kind in TYPES)
    results = every(stylist, few, tops[:1], bottoms, shoes, bags)
    worst_bag = min(bags, key=lambda bag: next(x["score"] for x in results if bag in ids(x)))
    entries = [entry._replace(owned=entry.id == worst_bag) for entry in few.entries]
    offers = stylist.complete(tops[:1], dataclasses.replace(few, entries=entries, _shelves={}))
    assert offers[0]["score"] == approx(results[0]["score"], abs=1e-5)
    assert set(ids(offers[-1])) == set(ids(next(x for x in results if worst_bag in ids(x))))


def test_a_catalogue_that_was_searched_joins_another_as_a_fresh_one_does(stylist, items):
    shop, more = items.subset(range(0, len(items), 2)), items.subset(range(1, len(items), 2))
    stylist.complete([], shop)
    gc.disable()
    try:
        joined = shop + more
        assert list(map(ids, stylist.complete([], joined))) == list(
            map(ids, stylist.complete([], items))
        )
        gone = weakref.ref(joined)
        del joined
        assert gone() is None  # A service makes one a request, and cannot wait for the collector.
    finally:
        gc.enable()


def test_an_outfit_from_nothing_keeps_to_one_group(stylist, items):
    few = some(items, 2, 8)
    entries = [entry._replace(group="ab"[n % 2]) for n, entry in enumerate(few.entries)]
    grouped = dataclasses.replace(few, entries=entries, _shelves={})
    for offer in stylist.complete([], grouped, count=10):
        assert len({entries[grouped.find(item)].group for item in ids(offer)}) == 1


def test_a_finished_outfit_is_called_finished(stylist, items):
    worn = [of_type(items, kind)[0] for kind in TYPES]
    (offer,) = stylist.complete(worn, items)
    assert offer["finished"] and ids(offer) == worn
    assert not stylist.complete(worn[:3], items)[0]["finished"]


def test_no_candidates_come_with_the_reason(stylist, items, cli, run, shop):
    top, bag = of_type(items, "top")[0], of_type(items, "bag")[0]
    cases = {
        "there is no item of type bag": items.subset([items.find(top)]),
        "of the chosen source, and passes the filters": items.where(type="top"),
        "none differs from the outfit's own": items.subset(map(items.find, [top, bag])),
    }
    for why, catalog in cases.items():
        worn = [top, bag] if catalog.lists(bag) else [top]
        offers = stylist.complete(worn, catalog, types=["bag"])
        assert offers == [] and why in offers.why
    asked = "complete", f"--workdir={run}", f"--items={shop / 'items.csv'}", "--where=type:top"
    assert "passes the filters" in cli.json(*asked, "--types=bag", top)[0]["why"]
    assert "no candidates: of " in cli(*asked, "--types=bag", top)


@pytest.fixture
def with_dresses(stylist):
    """The same run, as if its shoes were dresses that training seldom wore with a bottom."""
    counted = {
        ("top", "bottom", "bag"): 60,
        ("shoes", "bag"): 25,
        ("top", "bottom", "bag", "bag"): 12,
        ("top", "bottom"): 10,
        ("shoes", "bottom", "bag"): 1,
    }
    manifest = dataclasses.replace(
        stylist.run.manifest, shapes=list(counted), shape_counts=list(counted.values())
    )
    return Stylist(dataclasses.replace(stylist.run, manifest=manifest))


def test_shapes_follow_their_frequency(with_dresses, items):
    shapes = Shapes(with_dresses.run.manifest)
    assert shapes.usual() == [(("top", "bottom", "bag"), 72), (("shoes", "bag"), 25)]
    assert shapes.usual(["bottom", "shoes"])[0].types == ("shoes", "bottom", "bag")
    dress, jeans, bag = (of_type(items, kind)[0] for kind in ("shoes", "bottom", "bag"))
    assert list(map(ids, with_dresses.cart([jeans, dress, bag], items))) == [[dress, bag]]
    assert with_dresses.complete([dress, bag], items)[0]["finished"]


def test_algorithm_1_may_replace_every_item(cli, run, shop, photos):
    flagfile = ROOT / "experiments" / "mlcc" / "algorithm1.flags"
    worn = [f"top={photos / 'red-top-casual.png'}", f"bottom={photos / 'navy-bottom-formal.png'}"]
    given = f"--flagfile={flagfile}", f"--workdir={run}", f"--items={shop / 'items.csv'}"
    (repair,) = cli.json("recommend", *given, "--wish=a green top and a green bottom", *worn)
    assert len(repair["swaps"]) == 2
