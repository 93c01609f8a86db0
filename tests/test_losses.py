"""Each loss against a value worked by hand, and the direction in which it moves things."""

from types import SimpleNamespace

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pytest import approx

from neural_stylist_jax.data.batches import Batch, Totals
from neural_stylist_jax.layers.color import color_differences, correlate
from neural_stylist_jax.losses import LOSSES, Outputs, functions, in_batch
from neural_stylist_jax.losses.objective import Verdict
from neural_stylist_jax.models import Spec

A = jnp.array


def batch(**fields):
    """One outfit, items 0 and 1, whose rival has item 2 in place of item 1."""
    known = {
        "types": A([0, 1, 1]),
        "pools": A([0, 1, 1]),
        "present": A([True] * 3),
        "outfits": A([[0, 1]]),
        "rivals": A([[0, 2]]),
        "mask": A([[True, True]]),
        "positive": A([True]),
        "examples": A([2]),
        "totals": Totals(items=3, examples=4),
        "step": A(0),
    }
    return Batch(**dict.fromkeys(Batch._fields) | known | fields)


def outputs(items=None, verdict=None, **methods):
    def compare(a, b, type_a, type_b):
        return -abs(a["item"] - b["item"]).sum(-1)

    model = SimpleNamespace(compare=compare, spec=Spec(2, 2, (), 2, False), **methods)
    return Outputs({"item": items}, verdict, A([[True, True]]), A([0]), model, None)


def term(name, *arguments):
    loss = LOSSES[name]
    loss = loss() if isinstance(loss, type) else loss
    if isinstance(loss, nn.Module):
        return loss.init_with_output(jax.random.key(0), *arguments)[0]
    return loss(*arguments)


LINE = A([[0.0], [0.5], [-0.6]])  # The anchor, the positive and the negative.


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("triplet", 0.2),
        ("outfit_triplet", 0.2),
        ("adaptive_triplet", 0.04),
        ("adaptive_outfit_triplet", 0.04),
        ("weighted_triplet", 0.04),
        ("weighted_outfit_triplet", 0.04),
        ("labelled_triplet", 0.3),
    ],
)
def test_triplet_terms_pull_the_positive_in_and_push_the_negative_out(name, expected):
    value, gradient = jax.value_and_grad(lambda x: term(name, outputs(x), batch()))(LINE)
    assert value == approx(expected, abs=1e-6)
    anchor, positive, negative = (LINE - 0.01 * gradient)[:, 0]
    assert abs(positive - anchor) < 0.5 and abs(negative - anchor) > 0.6


def test_similarity_pulls_items_of_one_type_together():
    value, gradient = jax.value_and_grad(lambda x: term("similarity", outputs(x), batch()))(LINE)
    assert value == approx((1.1 - 0.5 + 0.3) + (1.1 - 0.6 + 0.3))
    moved = LINE - 0.01 * gradient
    assert abs(moved[1] - moved[2]) < 1.1


def test_satl_weighs_hard_triplets_more_and_its_sharpness_stays_positive():
    near, far, mask = A([0.1, 0.5]), A([0.3, 0.3]), A([True, True])  # Hinges 0.1 and 0.5.

    def loss(near, sharpness):
        return functions.adaptive_triplet(near, far, sharpness, mask=mask)

    assert loss(near, A(np.log(3) / 0.4)) == approx((0.5 * 0.01 + 1.5 * 0.25) / 2)
    sharpness = jax.lax.fori_loop(0, 300, lambda _, s: s - 5 * jax.grad(loss, 1)(near, s), A(0.0))
    assert sharpness == approx(0.6, abs=0.01)  # (0.25 - 0.01) / (0.5 - 0.1)
    easy, hard = jax.grad(loss)(near, sharpness)
    assert hard > 5 * easy > 0


def extras(**values):
    return Verdict(None, extras=values)


ODDS = jnp.log(A([[1.0, 3.0]]))
OFF_DIAGONAL = A([[[9.0, 2.0], [-4.0, 9.0]]])


@pytest.mark.parametrize(
    ("name", "make", "start", "expected"),
    [
        ("classify", lambda x: outputs(verdict=Verdict(x)), ODDS, np.log(4)),
        ("color", lambda x: outputs(verdict=Verdict(None, color=Verdict(x))), ODDS, np.log(4)),
        ("correlation", lambda x: outputs(verdict=extras(color_error=x)), OFF_DIAGONAL, 10),
        ("gate_l1", lambda x: outputs(verdict=extras(gates=x)), abs(OFF_DIAGONAL), 3),
        ("mask_l1", lambda x: outputs(verdict=extras(masks=x)), A([[1.0, 2.0], [0.5, 0.5]]), 2),
        ("embedding_l2", outputs, A([[3.0, 4.0], [0.0, 1.0], [0.0, 0.0]]), 2),
        (
            "complementary",
            lambda x: outputs(verdict=extras(factors=jnp.tile(x, (1, 2, 1, 1)))),
            A([[1.0, 0.0], [1.0, 1.0]]),
            1,
        ),
    ],
)
def test_simple_terms_and_a_step_lowers_them(name, make, start, expected):
    value, gradient = jax.value_and_grad(lambda x: term(name, make(x), batch()))(start)
    assert value == approx(expected, abs=1e-5)
    assert term(name, make(start - 0.1 * gradient), batch()) < value


def test_visual_semantic_turns_an_image_towards_its_title():
    images, texts, differ = (
        A([[1.0, 0.0], [0.6, 0.8]]),
        A([[0.0, 1.0], [1.0, 0.0]]),
        ~jnp.eye(2, dtype=bool),
    )
    value, gradient = jax.value_and_grad(functions.visual_semantic)(images, texts, mask=differ)
    assert value == approx((1.2 + 0.6 + 0.4 + 1.0) / 2)
    assert gradient[0, 1] < 0


def test_equal_or_empty_titles_are_no_negatives():
    def value(words, titles):
        return term("vse", outputs(jnp.ones((3, 4))), batch(words=A(words), titles=A(titles)))

    assert value([[1], [1], [0]], [0, 0, 1]) == 0
    assert value([[1], [2], [0]], [0, 1, 2]) > 0


@pytest.mark.parametrize("name", ["fill_in", "next_item"])
def test_in_batch_softmax_counts_rivals_as_worn_but_never_a_copy_of_the_answer(name):
    # Item 1 is worn twice and item 2 once. Only the first outfit is a positive.
    worn = batch(
        outfits=A([[0, 1], [0, 1], [0, 2]]),
        mask=jnp.ones((3, 2), bool),
        positive=A([True, False, False]),
    )

    def loss(x):
        methods = {
            "blank_scores": lambda items, outfits, types, mask: [jnp.tile(x.T, (3, 2, 1))],
            "predict": lambda items, types, mask: (
                jnp.ones((6, 1, 1)),
                A([[1]] * 3 + [[0]] * 3),
                jnp.tile(mask[:, :1], (2, 1)),
            ),
        }
        return term(name, outputs(x, **methods), worn)

    value, gradient = jax.value_and_grad(loss)(jnp.log(A([[1.0], [1.0], [3.0]])))
    assert value == approx(np.log(4) / (2 if name == "fill_in" else 1))
    assert gradient[1, 0] < 0 < gradient[2, 0]


@pytest.mark.parametrize(
    "loss",
    [
        lambda x, mask: functions.cross_entropy(x, A([0, 1]), mask=mask),
        lambda x, mask: functions.triplet(x[0], x[1], mask=mask),
        lambda x, mask: functions.adaptive_triplet(x[0], x[1], x[0, 0] * 0 + 1, mask=mask),
        lambda x, mask: functions.visual_semantic(x, x, mask=mask[:, None] & mask[None]),
        lambda x, mask: functions.contrastive(x, A([0, 1]), counts=jnp.eye(2), mask=mask),
    ],
)
def test_losses_are_finite_on_extremes_and_zero_when_masked(loss):
    inputs = jnp.stack([jnp.zeros((2, 2)), A([[1e4, -1e4], [-1e4, 1e4]])])
    for mask in ([True, True], [True, False], [False, False]):
        values, gradients = jax.vmap(jax.value_and_grad(loss), (0, None))(inputs, A(mask))
        assert jnp.isfinite(values).all() and jnp.isfinite(gradients).all()
    assert not values.any()


def test_colour_correlation_by_hand():
    differences = color_differences(A([[[0.0, 0.0], [1.0, 1.0], [9.0, 9.0]]]))
    embeddings = jnp.log(jnp.expm1(A([[[1.0], [2.0], [9.0]]])))  # So that softplus gives 1, 2, 9.
    weighted, correlation = correlate(embeddings, differences, A([[True, True, False]]))
    np.testing.assert_allclose(correlation[0, :2, :2], [[1, 1], [2, 2]], rtol=1e-5)
    np.testing.assert_allclose(weighted[0, :2, 0], embeddings[0, :2].mean() * A([1, 2]), rtol=1e-5)


def test_printed_satl_learns_a_weight_for_each_example():
    loss, given = LOSSES["weighted_triplet"](), (outputs(LINE), batch())
    variables = {"params": {"log_weights": jnp.log(A([1.0, 1, 3, 1]))}}
    value, gradient = jax.value_and_grad(loss.apply)(variables, *given)
    assert value == approx(3 * 0.2**2)
    assert gradient["params"]["log_weights"].tolist() == approx([0, 0, 3 * 0.2**2, 0])


def five_pairs(**fields):
    """Items 0 to 4 are tops and 5 to 9 shoes. Only the first outfit's shoes are blanked."""
    outfits, types = A([[n, 5 + n] for n in range(5)]), jnp.arange(10) // 5
    whole = {"outfits": outfits, "rivals": outfits.at[0, 1].set(6), "mask": outfits >= 0}
    items = {"types": types, "pools": types, "present": types >= 0, "positive": A([True] * 5)}
    return batch(**whole | items | fields)


def test_sets_of_negatives_keep_to_the_type_and_leave_out_the_outfits_own():
    rivals, exist = in_batch.rival_sets(five_pairs(), 200)
    assert exist.all() and set(rivals[0, 1].tolist()) == {6, 7, 8, 9}
    assert (rivals != in_batch.rival_sets(five_pairs(step=A(1)), 200)[0]).any()
    assert not in_batch.rival_sets(batch(), 3)[1].any()  # Nothing else is worn.


@pytest.mark.parametrize(
    ("shoes", "expected"),
    [([0.1, 0.6, 0.6, 0.6], 0.5 - 0.6 + 0.3), ([0.2, 0.2, 0.2, 0.2], 0.5 - 0.2 + 0.3)],
    ids=["semi-hard", "none is"],
)
def test_mining_takes_the_nearest_negative_beyond_the_positive(shoes, expected):
    items = A([0.0] * 5 + [0.5, *shoes])[:, None]
    assert term("mined_triplet", outputs(items), five_pairs()) == approx(expected)


def test_focal_loss_and_set_ranking_by_hand():
    logits, both = jnp.log(A([[0.75, 0.25], [0.5, 0.5]])), A([True, True])
    expected = (0.25**2 * -np.log(0.75) + 0.5**2 * np.log(2)) / 2
    assert functions.focal(logits, A([0, 1]), mask=both) == approx(expected)
    near, far = A([1.0, 1.0]), A([[2.0, 4.0, 0.0], [0.0, 0.0, 0.0]])
    mask = A([[True, True, False], [False] * 3])
    assert functions.set_ranking(near, far, mask=mask) == approx((1 + 0) / 2 + 1)
    value, gradient = jax.value_and_grad(functions.set_ranking)(near, far, mask=mask & False)
    assert value == 0 and not gradient.any()


def test_a_pseudo_triplet_is_made_of_the_nearest_loose_items():
    angles = A([0.0, 0.5, -1.0, 0.1, 0.7, -0.6, 3.0])  # Three worn, then four loose.
    items, types = jnp.stack([jnp.cos(angles), jnp.sin(angles)], 1), A([0, 1, 1, 0, 1, 1, 1])
    given = batch(types=types, pools=types, present=types >= 0, loose=jnp.arange(7) > 2)
    near, far = (abs(items[3] - items[n]).sum() for n in (4, 5))
    assert term("pseudo_triplet", outputs(items), given) == approx(near - far + 0.4)
    assert term("pseudo_triplet", outputs(items), given._replace(loose=types < 0)) == 0
