"""The two rules of diagnosis, against what can be worked out without them."""

import dataclasses
import functools
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from conftest import ids

from neural_stylist_jax import InputError
from neural_stylist_jax.data.dataset import padded
from neural_stylist_jax.inference import blame, calibration
from neural_stylist_jax.inference.batching import over_outfits
from neural_stylist_jax.inference.scoring import Embedded, Scorer
from neural_stylist_jax.inference.stand_ins import Chosen
from neural_stylist_jax.losses.objective import Verdict
from neural_stylist_jax.models import MODELS, Network, Spec
from neural_stylist_jax.stylist.judging import Critic


def against_stand_ins(stylist, worn, aspect):
    """The arguments of `blame.integrated`, for an outfit of four."""
    scorer, outfit = stylist.run.scorer, np.arange(4)[None]
    chosen = stylist.run.stand_ins.choose(scorer, worn.embedded, outfit, np.array([0]), aspect)
    return scorer, worn.embedded, outfit, chosen, aspect


@pytest.mark.parametrize("aspect", ["overall", "color"])
def test_an_items_blame_is_the_change_in_score(stylist, items, bad_outfits, aspect):
    given = against_stand_ins(stylist, stylist.wear(bad_outfits[0].items, items), aspect)
    scorer, worn, outfit, chosen, _ = given
    with_stand_ins = worn.join(Embedded(chosen.means(), worn.types))
    one_replaced = outfit + 4 * np.eye(4, dtype=int)
    logits = scorer.logits(with_stand_ins, np.vstack([outfit, one_replaced]))[aspect]
    odds = calibration.log_odds(logits, scorer.calibration[aspect])
    changes = odds[1:] - odds[0]
    assert np.abs(changes).max() > 0.5
    np.testing.assert_allclose(blame.item_blame(*given)[0], changes, atol=1e-4)
    np.testing.assert_allclose(sum(blame.integrated(*given).values())[0], changes, atol=1e-4)


@pytest.mark.parametrize("aspect", ["overall", "color"])
def test_the_levels_come_near_those_of_many_gradients(
    stylist, items, bad_outfits, monkeypatch, aspect
):
    outfits = [stylist.wear(outfit.items, items) for outfit in bad_outfits[:8]]
    given = [against_stand_ins(stylist, worn, aspect) for worn in outfits]

    def levels():
        return np.array([list(blame.integrated(*x).values()) for x in given])

    found = levels()
    monkeypatch.setattr(blame, "_FEW_POINTS", 256)
    monkeypatch.setattr(blame, "_summing_to", lambda totals, parts: parts)
    true = levels()
    np.testing.assert_allclose(found.sum(1), true.sum(1), atol=0.05)
    assert np.abs(found - true).mean() < 0.05 * np.abs(true).mean()


def spike(x):
    """Rises by 0.998, all near 1/16: the first of eight points, and far from either of two."""
    return jax.nn.sigmoid(100 * (x - 0.0625))


@pytest.mark.parametrize(
    ("judged", "expected", "gradients"),
    [
        (lambda a, b: 3 * a - b, (3, -1), 4),
        (lambda a, b: 3 * spike(a) + spike(b), (2.994, 0.998), 12),
        # Gradients miss a step. A level that lowers the score does not get the blame for it.
        (lambda a, b: 0.5 * a - 1.5 * b + 6 * (a > 0.5), (6.5, -1.5), 12),
        (lambda a, b: 2.0 * (a + b > 1), (1, 1), 12),
    ],
)
def test_levels_by_hand_where_both_go_from_0_to_1(judged, expected, gradients, monkeypatch):
    """The formula reads the second item alone, so the first one's path is flat."""

    @dataclasses.dataclass(frozen=True)
    class Formula:
        model = SimpleNamespace(retrieves=False)
        of: object

        def apply(self, variables, worn, kinds, mask, method):
            return Verdict(self.of(worn["a"][:, 1], worn["b"][:, 1]))

    def counted(function, outfits, *more):
        taken.append(len(outfits))
        return over_outfits(function, outfits, *more)

    taken = []
    monkeypatch.setattr(blame, "over_outfits", counted)
    scorer = Scorer(Formula(judged), {}, {"overall": np.array([[1.0, 0], [0, 0]])})
    zeros, ones = np.zeros((2, 1), np.float32), np.ones((1, 1), np.float32)
    items = Embedded({"a": zeros, "b": zeros}, np.zeros(2, np.int32))
    chosen = Chosen({"a": ones, "b": ones}, np.zeros((1, 2), int))
    found = blame.integrated(scorer, items, np.array([[0, 1]]), chosen, "overall")
    np.testing.assert_allclose([found["a"][0], found["b"][0]], np.c_[(0, 0), expected], atol=1e-3)
    assert sum(taken) == gradients


def test_a_repair_takes_the_items_in_the_order_of_their_diagnosis(stylist, items, bad_outfits):
    outfits = [outfit.items[: 2 + n % 3] for n, outfit in enumerate(bad_outfits)]
    rows = padded([list(map(items.find, outfit)) for outfit in outfits])
    orders = Critic(stylist.run).worst_first(items, rows)
    by_id = [[outfit[n] for n in order] for outfit, order in zip(outfits, orders, strict=True)]
    assert by_id == list(map(ids, stylist.diagnose_many(outfits, items)))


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
