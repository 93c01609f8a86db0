"""The two rules of diagnosis, against what can be worked out without them."""

import dataclasses
import functools

import jax
import numpy as np
import pytest

from neural_stylist_jax import InputError
from neural_stylist_jax.inference import blame, calibration
from neural_stylist_jax.inference.scoring import Embedded, Scorer
from neural_stylist_jax.models import MODELS, Network, Spec


@pytest.mark.parametrize("aspect", ["overall", "color"])
@pytest.mark.parametrize(("points", "error"), [(blame._POINTS, 0.15), (256, 0.01)])
def test_integrated_gradients_sum_to_the_change_in_score(
    stylist, items, bad_outfits, monkeypatch, aspect, points, error
):
    monkeypatch.setattr(blame, "_POINTS", points)
    scorer, worn = stylist.run.scorer, stylist.wear(bad_outfits[0].items, items).embedded
    outfit = np.arange(4)[None]
    chosen = stylist.run.stand_ins.choose(scorer, worn, outfit, np.array([0]), aspect)
    (found,) = np.sum(list(blame.integrated(scorer, worn, outfit, chosen, aspect).values()), 0)

    with_stand_ins = worn.join(Embedded(chosen.means(), worn.types))
    one_replaced = outfit + 4 * np.eye(4, dtype=int)
    logits = scorer.logits(with_stand_ins, np.vstack([outfit, one_replaced]))[aspect]
    odds = calibration.log_odds(logits, scorer.calibration[aspect])
    changes = odds[1:] - odds[0]
    assert np.abs(changes).max() > 0.5
    np.testing.assert_allclose(found, changes, atol=error * np.abs(changes).max())


def test_the_printed_rule_by_hand():
    """With every weight of the predictors 1 for `compatible` and 3 for `incompatible`, the log
    odds against an outfit rise by 2 for each unit of a pair's 2 x 4 inputs. Three items have 6
    ordered pairs, which the mean weighs by 1/6, and it weighs each of four levels by 1/4. An item
    leads two pairs: 2 x 8 x 4 levels x 1/4 x 1/6 x 2 pairs = 16/3. Of two items, each has 8."""
    spec = Spec(types=3, classes=2, widths=(4, 4, 4, 4), words=0, labelled=False)
    network = Network(MODELS["mlcc"](spec, width=4, predictor="concat", color=False))
    rng, types = np.random.default_rng(0), np.arange(3)
    levels = {f"level{n}": rng.random((3, 4), np.float32) for n in (1, 2, 3, 4)}
    items = Embedded(levels, types)
    worn = items.take(types[None])
    init = jax.jit(functools.partial(network.init, method="judge"))
    variables = init(jax.random.key(0), *worn, worn.types >= 0)
    for n in range(4):
        variables["params"]["model"][f"predictors_{n}"]["Dense_0"]["kernel"] = np.tile(
            [1.0, 3.0], (8, 1)
        )
    as_they_are = np.array([[1.0, 0], [0, 1], [0, 0]])
    scorer = Scorer(network, variables, {"overall": as_they_are})
    outfits = np.array([[0, 1, 2], [2, 0, -1]])
    found = blame.blame(scorer, None, items, outfits, np.zeros(2, int), rule="printed")
    np.testing.assert_allclose(found["pairs"], [[16 / 3] * 3, [8, 8, 0]], rtol=1e-5)


def test_many_outfits_are_diagnosed_as_each_is_alone(stylist, items, bad_outfits):
    outfits = [outfit.items[: 2 + n % 3] for n, outfit in enumerate(bad_outfits)] * 15
    many = list(stylist.diagnose_many(outfits, items))
    assert len(many) == len(outfits) > 128
    for n in (0, 1, 2, -1):
        alone = stylist.diagnose(outfits[n], items)
        assert jax.tree.leaves(many[n]) == pytest.approx(jax.tree.leaves(alone), abs=1e-4)


@pytest.mark.parametrize("options", [{}, {"max_swaps": 0}, {"threshold": 0.1, "wish": "red"}])
def test_many_outfits_are_repaired_as_each_is_alone(stylist, items, bad_outfits, options):
    outfits = [outfit.items[: 2 + n % 3] for n, outfit in enumerate(bad_outfits)] * 15
    lock = outfits[1][0]
    many = list(stylist.recommend_many(outfits, items, locked=[lock], **options))
    assert len(many) == len(outfits) > 128
    assert any(repair["swaps"] for repair in many) == ("max_swaps" not in options)
    for n in (0, 1, 2, -1):
        alone = stylist.recommend(outfits[n], items, locked={lock} & {*outfits[n]}, **options)
        assert jax.tree.leaves(many[n]) == pytest.approx(jax.tree.leaves(alone), abs=1e-4)


def test_a_lock_on_many_outfits_may_be_left_out_but_not_unknown(stylist, items, bad_outfits):
    shop, outfits = dataclasses.replace(items, left_out={"hat": "why"}), [bad_outfits[0].items]
    (repair,) = stylist.recommend_many(outfits, shop, locked=["hat"])
    assert repair["swaps"]
    with pytest.raises(InputError, match="locked: unknown item 'hut'"):
        stylist.recommend_many(outfits, shop, locked=["hut"])
