"""The functional core, on made-up arrays."""

import dataclasses
import functools
import traceback

import flax
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from sklearn.metrics import roc_auc_score

from neural_stylist_jax import Config, InputError, load_data
from neural_stylist_jax.core import (
    Loss,
    Weights,
    averaged,
    make_loss,
    make_state,
    make_step,
    track_average,
)
from neural_stylist_jax.data.batches import Batch
from neural_stylist_jax.inference import calibration
from neural_stylist_jax.losses import Objective, terms
from neural_stylist_jax.models import MODELS, Items, Network, Spec
from neural_stylist_jax.runs import objects, recipes

SPEC = Spec(types=3, classes=2, widths=(8, 8, 8, 8), words=4, labelled=False)
KEY = jax.random.key(0)
# An outfit's items share one of four themes, which each type shows in a way of its own.
LOOKS = np.random.default_rng(0).normal(5, 3, (4, 3, 32))


def themed(seed, size=32):
    rng, count = np.random.default_rng([1, seed]), 3 * size
    themes, types = np.arange(count) // 3 % 4, np.arange(count) % 3
    outfits = np.arange(count).reshape(size, 3)
    # Each rival item comes from a different other theme.
    shifts = np.stack([rng.permutation([1, 2, 3]) for _ in range(size)])
    return Batch(
        inputs=(LOOKS[themes, types] + rng.normal(0, 1, (count, 32))).astype(np.float32),
        palettes=rng.random((count, 5, 5), np.float32),
        types=types,
        attributes=np.zeros((count, 0), np.float32),
        pools=types,
        words=1 + themes[:, None],
        titles=themes,
        present=np.full(count, True),
        outfits=outfits,
        mask=np.full((size, 3), True),
        labels=np.zeros(size, int),
        positive=np.full(size, True),
        rivals=(outfits + 3 * shifts) % count,
        step=np.int32(seed),
        progress=np.float32(0),
        loose=np.arange(count) >= count // 2,
    )


def trained(network, objective, optimizer, steps):
    loss = make_loss(network, objective)
    start = state = make_state(loss.init(KEY, themed(0)), optimizer)
    step = jax.jit(make_step(loss, optimizer))
    for n in range(steps):
        state, scalars = step(state, themed(n))
    return start.weights, state.weights, scalars


def sat():
    return Network(MODELS["sat"](SPEC, width=16))


@pytest.mark.parametrize("name", sorted(set(MODELS) - {"s_val"}))  # That one learns from pixels.
def test_every_model_learns(name):
    network = Network(MODELS[name](SPEC, width=16))
    start, end, _ = trained(network, network.model.objective(), optax.adam(1e-2), 120)
    batch = themed(999, size=200)
    both = np.concatenate([batch.outfits, batch.rivals])
    batch, labels = batch._replace(outfits=both, mask=both >= 0), np.arange(400) // 200
    apply = jax.jit(network.apply)

    def auc(weights):
        logits = np.asarray(apply(weights.variables("network"), batch).logits)
        chances = calibration.probabilities(logits, calibration.fit(logits, labels, 2))
        return roc_auc_score(labels, chances[:, 1])

    assert auc(start) < 0.85 and auc(end) > 0.95


@pytest.mark.parametrize("name", sorted(MODELS))
def test_init_and_apply_work_on_a_model_and_on_its_network(name):
    model, first, other = MODELS[name](SPEC, width=16), themed(0), themed(1, size=4)
    variables = jax.eval_shape(Network(model).init, KEY, first)
    assert set(variables) <= {"params", "batch_stats"}
    assert jax.eval_shape(Network(model).apply, variables, other).logits.shape[0] == 4

    def bare(batch):
        items = Items(np.split(batch.inputs, 4, 1), batch.palettes.reshape(-1, 25), batch.types)
        return items, batch.outfits, batch.mask

    own = jax.eval_shape(model.init, KEY, *bare(first))
    assert own.get("params") == variables.get("params", {}).get("model")
    assert jax.eval_shape(model.apply, own, *bare(other)).logits.shape[0] == 4


def test_init_takes_the_statistics_of_the_items_that_are_present():
    batch = themed(0)._replace(present=np.arange(96) < 60)
    found = jax.jit(sat().init)(KEY, batch)["batch_stats"]["standardize"]
    np.testing.assert_allclose(found["mean"], batch.inputs[:60].mean(0), rtol=1e-4)
    np.testing.assert_allclose(found["var"], batch.inputs[:60].var(0), rtol=1e-3)


def test_a_model_keeps_its_own_state_and_no_term_can_change_it():
    network = Network(MODELS["bilstm"](SPEC, width=8, bank=16))
    _, end, _ = trained(network, Objective({"embedding_l2": 1.0}), optax.sgd(0), 1)
    assert end.stats["network"]["model"]["bank"].any()

    def meddle(outputs, batch):
        outputs.model.stored.value += 1
        return 0.0

    with pytest.raises(flax.errors.ModifyScopeVariableError):
        trained(network, Objective({meddle: 1.0}), optax.sgd(0), 1)


class Offset(nn.Module):
    target: float = 1.0

    @nn.compact
    def __call__(self, outputs, batch):
        return (self.param("at", nn.initializers.zeros, ()) - self.target) ** 2


def test_an_objective_takes_names_functions_and_modules():
    def constant(outputs, batch, value):
        return jnp.float32(value)

    given = {
        "triplet": 5.0,
        terms.mask_l1: 1.0,
        lambda outputs, batch: 2.0: 1.0,
        lambda outputs, batch: 3.0: 10.0,
        functools.partial(constant, value=4): optax.linear_schedule(100, 0, 5),
        Offset: 1.0,
        Offset(3.0): 1.0,
    }
    objective = Objective(given).plus({"triplet": 0, "mask_l1": 0})
    _, end, scalars = trained(sat(), objective, optax.sgd(0.5), 1)
    values = {name: float(x) for name, x in scalars.items() if name.startswith("terms/")}
    names = "lambda", "lambda_1", "constant", "Offset", "Offset_4"
    assert values == {f"terms/{n}": x for n, x in zip(names, (2, 3, 4, 1, 9), strict=True)}
    assert scalars["loss"] == 2 + 30 + 400 + 1 + 9
    assert (end.params["Offset"]["at"], end.params["Offset_4"]["at"]) == (1, 3)


def test_sat_has_satl_and_learns_the_weights_of_its_own_terms_only():
    objective = sat().model.objective()
    assert "adaptive_triplet" in objective.terms
    _, end, scalars = trained(sat(), objective.plus({lambda o, b: -1.0: 1.0}), optax.adam(0.1), 100)
    assert sorted(n for n in end.params if n.endswith("_log_scale")) == sorted(
        f"{name}_log_scale" for name in objective.terms
    )
    own = sum(
        weight * (scalars[f"terms/{name}"] * np.exp(-scale) + scale)
        for name, weight in objective.terms.items()
        for scale in [end.params[f"{name}_log_scale"]]
    )
    assert scalars["loss"] - own == pytest.approx(-1, abs=0.1)  # The scales have moved one step.


@pytest.mark.parametrize(
    ("settings", "triplet", "learned"),
    [
        ({"model": "sat"}, {"adaptive_triplet": 1.0}, True),
        ({"model": "sat", "loss": ("triplet:2",)}, {"adaptive_triplet": 2.0}, True),
        ({"model": "sat", "satl": False}, {"triplet": 1.0}, True),
        ({"model": "type_aware"}, {"triplet": 1.0}, False),
        ({"model": "csa", "satl": True}, {"adaptive_outfit_triplet": 1.0}, False),
    ],
)
def test_flags_switch_satl(settings, triplet, learned):
    config = recipes.resolve(Config(**settings))
    named = objects.make_objective(config, objects.make_model(config, SPEC)).named()
    assert {name: x.weight for name, x in named.items() if "triplet" in name} == triplet
    assert named[next(iter(triplet))].learned == learned


def test_terms_given_to_train_are_read_as_the_flag_is():
    config = recipes.resolve(Config(model="sat"))
    objective = objects.make_objective(config, objects.make_model(config, SPEC), {"triplet": 0})
    assert list(objective.terms) == ["similarity", "mask_l1", "embedding_l2"]


def test_a_typo_keeps_its_traceback_and_a_misfit_gets_a_message():
    def mistyped(outputs, batch):
        return outputs.embedings

    with pytest.raises(AttributeError, match="embedings") as caught:
        make_loss(sat(), Objective({mistyped: 1.0})).init(KEY, themed(0))
    assert "in mistyped" in "".join(traceback.format_tb(caught.tb))
    misfits = {
        "fill_in": "fill_in does not suit SAT: it has no method blank_scores",
        "correlation": "it gives no 'color_error'",
        "tripel": "Did you mean 'triplet'",
        lambda outputs, batch: batch.mask: r"must return one number, not shape \(32, 3\)",
    }
    for term, message in misfits.items():
        with pytest.raises(InputError, match=message):
            make_loss(sat(), Objective({term: 1.0})).init(KEY, themed(0))


def test_a_loop_of_ones_own_fine_tunes(shop, places):
    small = {"backbone": "tiny", "image_size": 32, "views": 0, "epochs": 1}
    data = load_data(Config(source=str(shop), finetune=True, **small), places)
    network, batch = Network(MODELS["sat"](data.spec, width=8)), next(iter(data.batches))
    with pytest.raises(InputError, match="give make_loss a FineTuning"):
        make_loss(network, Objective({"triplet": 1.0})).init(KEY, batch)
    loss, optimizer = (
        make_loss(network, Objective({"triplet": 1.0}), data.fine_tuning()),
        optax.sgd(0.1),
    )
    start = make_state(loss.init(KEY, batch), optimizer)
    state, _ = jax.jit(make_step(loss, optimizer))(start, batch)
    before, after = (x.weights.params["backbone"]["conv0"]["kernel"] for x in (start, state))
    assert np.abs(after - before).max() > 1e-5


def bowl(params, stats, batch, key):
    return sum(jnp.square(x - batch).sum() / 2 for x in jax.tree.leaves(params)), (stats, {})


def descend(optimizer, params, steps, batch=0.0):
    state = make_state(Weights(jax.tree.map(jnp.float32, params), {}), optimizer)
    step = jax.jit(make_step(Loss(None, bowl), optimizer))
    for _ in range(steps):
        state, _ = step(state, batch)
    return state


@pytest.mark.parametrize(
    "optimizer",
    [
        optax.lbfgs(),
        optax.polyak_sgd(),
        optax.MultiSteps(optax.sgd(0.5), 2).gradient_transformation(),
        optax.chain(optax.sgd(0.5), optax.contrib.reduce_on_plateau()),
    ],
    ids=["lbfgs", "polyak", "accumulating", "plateau"],
)
def test_the_step_takes_any_transformation(optimizer):
    assert abs(descend(optimizer, {"w": 8.0}, 24, batch=3.0).weights.params["w"] - 3) < 0.01


def test_under_a_named_axis_even_a_line_search_descends_the_mean_loss():
    optimizer = optax.lbfgs()
    state = make_state(Weights({"w": jnp.float32(8)}, {}), optimizer)
    state = jax.tree.map(lambda x: jnp.stack([x, x]), state)
    step = jax.jit(jax.vmap(make_step(Loss(None, bowl), optimizer, "data"), axis_name="data"))
    for _ in range(5):
        state, _ = step(state, jnp.array([1.0, 5.0]))
    np.testing.assert_allclose(state.weights.params["w"], [3, 3], atol=1e-3)


def test_the_average_by_hand():
    state = descend(optax.chain(optax.sgd(0.5), track_average(0.5)), {"w": 8.0}, 3)
    assert state.weights.params["w"] == 1
    assert averaged(state).params["w"] == pytest.approx((4 / 4 + 2 / 2 + 1) / (1 / 4 + 1 / 2 + 1))


def test_the_flags_optimiser_by_hand():
    config = Config(optimizer="sgd", weight_decay=0.5, backbone_rate=0.1)
    optimizer = objects.with_groups_and_average(
        config, objects.make_optimizer(config, lambda _: 0.1)
    )
    params = {"network": {"kernel": 2.0, "bias": 2.0}, "backbone": {"kernel": 2.0}}
    found = descend(optimizer, params, 1).weights.params
    assert found["network"] == pytest.approx({"kernel": 2 - 0.1 * 3, "bias": 2 - 0.1 * 2})
    assert found["backbone"]["kernel"] == pytest.approx(2 - 0.01 * 3)


@pytest.mark.parametrize(
    ("schedule", "rates"),
    [
        ("cosine", {0: 0.05, 100: 0.5, 200: 0}),
        ("linear", {0: 1, 50: 0.75}),
        ("exponential", {9: 1, 10: 0.5, 35: 0.125}),
        ("steps", {99: 1, 100: 0.5, 199: 0.5}),
    ],
)
def test_schedules_by_hand(schedule, rates):
    config = dataclasses.replace(Config(), schedule=schedule, learning_rate=2.0)
    found = objects.make_schedule(config, range(10, 201, 10))
    assert {step: float(found(step)) / 2 for step in rates} == pytest.approx(rates, abs=1e-6)
