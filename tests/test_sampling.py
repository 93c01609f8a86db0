import dataclasses

import numpy as np
import pytest

from neural_stylist_jax.data import examples, sampling
from neural_stylist_jax.data.batches import Batcher, ItemTable
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.data.dataset import Dataset


@pytest.mark.parametrize("name", sampling.SAMPLERS)
@pytest.mark.parametrize("seed", range(5))
def test_negatives_stay_in_their_pool_and_are_never_real(name, seed):
    rng = np.random.default_rng(seed)
    pools = rng.integers(4, size=14)
    outfits = np.stack([rng.permutation(14)[:3] for _ in range(60)])
    outfits[::2, 2] = -1
    known, slots = (
        set(sampling.as_sets(outfits)),
        sampling.SAMPLERS[name](rng, outfits >= 0, seed / 4),
    )
    rivals = sampling.replace(rng, outfits, slots, outfits[outfits >= 0], pools, known)
    changed = rivals != outfits
    assert changed.any() and not (changed & ~slots).any()
    assert (pools[rivals] == pools[outfits]).all()
    assert [len(s) for s in sampling.as_sets(rivals)] == (outfits >= 0).sum(1).tolist()
    assert not known & set(sampling.as_sets(rivals[changed.any(1)]))


def test_a_lone_item_or_a_lone_outfit_yields_no_false_negative():
    # Item 0 is its type's only one; items 3 and 4 make up their group's only outfit.
    outfits, pools = np.array([[0, 1], [0, 2], [3, 4]]), np.array([0, 1, 1, 2, 3])
    known = set(sampling.as_sets(outfits))
    rivals = sampling.replace(
        np.random.default_rng(0), outfits, outfits >= 0, outfits.ravel(), pools, known
    )
    assert (rivals == outfits).all()


def test_an_epoch_holds_every_training_outfit_once_and_nothing_else(sketches):
    count = len(sketches.items)
    table = np.zeros(count, [("inputs", int, (1,)), ("palette", np.float32, (5, 5))])
    table["inputs"][:, 0] = np.arange(count)  # Each item's features are its number.
    items = ItemTable(
        Rows(table, np.arange(count)),
        np.zeros(count, int),
        np.zeros((count, 0)),
        np.zeros((count, 1)),
        None,
    )
    batcher = Batcher(
        sketches, examples.of(sketches), items, sampling.all_slots, size=20, epochs=3, seed=0
    )
    assert [b.step for b in batcher] == list(range(len(batcher)))
    later = batcher.epoch_ends[0] + 2
    assert [d.numbers.tolist() for d in batcher.draws(later)] == [
        d.numbers.tolist() for d in batcher.draws()
    ][later:]
    batches = [b._replace(inputs=b.inputs[:, 0]) for b in batcher][: batcher.epoch_ends[0]]
    worn = [frozenset(b.inputs[o].tolist()) for b in batches for o in b.outfits[b.mask.any(1)]]
    expected = sampling.as_sets(sketches.table(outfit.items for outfit in sketches.split("train")))
    assert sorted(map(sorted, worn)) == sorted(map(sorted, expected))
    assert {item for b in batches for item in b.inputs.tolist()} == set().union(*expected)
    assert all((b.rivals == b.outfits)[b.labels == 2].all() for b in batches)


def test_the_two_folds_of_a_repetition_swap_halves(sketches):
    first, second = (Dataset(sketches.prepared, fold) for fold in (4, 5))
    assert [o.id for o in first.split("train")] == [o.id for o in second.split("test")]
    assert len(first.split("train") + first.split("test")) == len(sketches.split("train"))


def test_a_missing_validation_split_is_held_out_of_training(sketches):
    dataset = Dataset(dataclasses.replace(sketches.prepared, outfits=sketches.split("train")))
    assert 35 < len(dataset.split("validation")) < 42


def batcher_of(dataset, unit, share=1.0, loose=0):
    count = len(dataset.items)
    rows = Rows(np.zeros(count, [("inputs", int, (1,)), ("palette", int)]), np.arange(count))
    items = ItemTable(rows, np.zeros(count, int), np.zeros((count, 0)), np.zeros((count, 1)), None)
    chosen = examples.of(dataset, unit, share)
    return Batcher(
        dataset, chosen, items, sampling.one_slot, size=64, epochs=1, seed=0, loose=loose
    )


def test_a_batch_of_pairs_with_one_item_replaced_is_as_many_triplets(sketches):
    batcher = batcher_of(sketches, "pairs")
    assert len(batcher.outfits) == 6 * len(sketches.split("train"))
    batch = next(iter(batcher))
    replaced = (batch.rivals != batch.outfits).sum(1)
    assert replaced.max() == 1 and replaced.sum() >= 0.7 * batch.positive.sum()


def test_loose_items_are_training_items_that_the_steps_outfits_do_not_wear(sketches):
    batcher = batcher_of(sketches, "pairs", share=0.05, loose=30)
    assert len(batcher.outfits) == 6 * np.ceil(0.05 * len(sketches.split("train")))
    for batch in batcher:
        assert batch.loose.sum() == 30 and not batch.loose[batch.outfits[batch.mask]].any()
        assert len(set(batch.items[batch.present])) == batch.present.sum()
    assert batch.totals.items == len(set(sketches.worn))


def test_an_epoch_of_items_shows_each_once(sketches):
    shown = np.concatenate([batch.items[batch.present] for batch in batcher_of(sketches, "items")])
    assert sorted(shown) == list(range(len(set(sketches.worn))))
