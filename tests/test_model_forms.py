"""What is particular to the papers' forms, and to `s_val`, `ssl` and `outfit_transformer`."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import write_csv
from pytest import approx
from test_core import KEY, SPEC, themed

from neural_stylist_jax import Config, InputError, Stylist, evaluate, load_data, train
from neural_stylist_jax.data.batches import Totals
from neural_stylist_jax.losses import LOSSES, Objective
from neural_stylist_jax.models import MODELS, Network, Shots, s_val, ssl
from neural_stylist_jax.runs import objects, recipes
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.training.trainer import make_loop

TYPES = "top", "bottom", "shoes", "bag"
SMALL = {"backbone": "tiny", "image_size": 32, "views": 0}


def test_sats_plain_distance_has_a_free_mask_and_no_normalising():
    model = MODELS["sat"](SPEC, width=2, distance="plain")
    masks = {"params": {"masks": {"table": jnp.tile(jnp.array([[-3.0, 0.5]]), (6, 1))}}}
    a, b, kind = {"item": jnp.array([2.0, 9])}, {"item": jnp.array([1.0, 1])}, jnp.array(0)
    assert model.apply(masks, a, b, kind, kind, method="compare") == approx(-5)


def test_without_standardising_a_model_reads_the_backbones_own_features():
    batch, network = themed(0), Network(MODELS["s_val"](SPEC), standardizes=False)
    logits = jax.jit(network.apply)(jax.jit(network.init)(KEY, batch), batch).logits
    a, b, c = (x / np.linalg.norm(x) for x in batch.inputs[:3, 24:])
    assert logits[0, 0] == approx((a @ b + a @ c + b @ c) / 3, abs=1e-5)


@pytest.mark.parametrize(
    ("predictor", "layer"), [("cp", "color_comparison"), ("1fc", "color_connected")]
)
def test_mlccs_colour_head_can_have_the_form_of_its_predictor(predictor, layer):
    def layers(**options):
        network = Network(MODELS["mlcc"](SPEC, width=8, predictor=predictor, **options))
        return set(jax.eval_shape(network.init, KEY, themed(0))["params"]["model"])

    assert layers() ^ layers(color_head="same") == {"predictors_4", layer}


def striped(color):
    """A garment of two colours, on white."""
    pixels = np.full((64, 64, 3), 255, np.float32)
    pixels[8:56, 20:44], pixels[8:56:2, 20:44] = color, 0
    return pixels


def test_s_val_counts_the_garments_pixels_and_cuts_its_patches_from_the_garment():
    pixels = jnp.tile(striped((250, 100, 0))[None], (40, 1, 1, 1))
    shots = Shots(pixels, jax.random.split(KEY, 40), [pixels] * 4, lambda patches: patches)
    found = MODELS["s_val"](SPEC).study(shots)
    red, green, blue = found["histogram"][0].tolist()
    assert (red[0], red[24], green[9], blue[0]) == approx((0.5, 0.5, 0.5, 1))
    assert (found["patch"][..., 2] < 128).mean((1, 2)).min() > 0.3
    assert len(np.unique(found["patch"].sum((1, 2, 3)))) == 40


def test_a_memory_bank_fills_on_the_first_pass_and_then_tells_photos_apart():
    numbers = {"items": jnp.array([2, 0, 0]), "present": jnp.array([True, True, False])}
    batch, vectors = themed(0)._replace(totals=Totals(items=4), **numbers), jnp.eye(3)
    bank = s_val.MemoryBank()
    loss, filled = bank.apply(bank.init(KEY, vectors, batch), vectors, batch, mutable="batch_stats")
    assert loss == 0 and filled["batch_stats"]["rows"].argmax(1)[::2].tolist() == [1, 0]
    swapped, _ = bank.apply(filled, vectors[jnp.array([1, 0, 2])], batch, mutable="batch_stats")
    assert swapped == approx(1 / 0.07, abs=1e-3)


def test_ssls_altered_photos_change_one_thing_each():
    pixels = np.full((64, 64, 3), 255, np.float32)
    pixels[16:48, 24:40] = 200, 40, 40
    for key in jax.random.split(KEY, 5):
        reshaped, recolored = ssl.reshaped(pixels, key), ssl.recolored(pixels, key)
        assert reshaped[32, 32].tolist() == approx([200, 40, 40], abs=0.01)
        assert ((reshaped[..., 1] < 250) != (pixels[..., 1] < 250)).sum() > 20
        assert ((recolored.min(-1) < 250) == (pixels[..., 1] < 250)).all()
        assert np.abs(recolored[32, 32] - pixels[32, 32]).max() > 40


def fine_tuned(places, **settings):
    """The loop, the first and last weights, and each term's first and last mean value."""
    data = load_data(Config(dataset="sketches/small", finetune=True, **settings, **SMALL), places)
    loop, fresh = make_loop(data, places.cache / "unused")
    state, step, history = fresh.state, jax.jit(loop.step), []
    for batch in data.batches:
        state, scalars = step(state, batch)
        history.append(scalars)
    values = {name.removeprefix("terms/"): [x[name] for x in history] for name in scalars}
    ends = {name: (np.mean(x[4:12]), np.mean(x[-8:])) for name, x in values.items()}
    return loop, fresh.state.weights, jax.device_get(state.weights), ends


def test_s_val_learns_each_of_its_tasks(places):
    *_, terms = fine_tuned(places, model="s_val", epochs=50, batch_size=24)
    for name in ("color_histogram", "shapeless_patch", "texture"):
        assert terms[name][1] < 0.9 * terms[name][0], name


def test_ssl_learns_from_a_few_outfits_and_altered_photos(places):
    settings = {"outfit_share": 0.5, "batch_size": 8, "epochs": 24}
    loop, before, after, terms = fine_tuned(places, model="ssl", **settings)
    for name in ("labelled_triplet", "pseudo_triplet", "consistency"):
        assert terms[name][1] < 0.9 * terms[name][0], name
    assert loop.validate(after)["auc"] > loop.validate(before)["auc"] + 0.02


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "s_val", "finetune": False}, "cannot train frozen"),
        ({"model": "ssl", "loose_items": 0}, "needs --loose_items"),
        ({"model": "sat", "examples": "items"}, "no outfits to learn from"),
        ({"outfit_share": 5}, "at most 1"),
        ({"model": "sce", "satl_weights": "free"}, "needs --satl"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        recipes.resolve(Config(**settings))


def test_outfit_transformer_in_two_stages_with_titles_or_without(places, shop, sketches, tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    config = Config(source=str(shop), model="outfit_transformer", epochs=1, **SMALL)
    train(dataclasses.replace(config, option=("width:16", "stage:compatibility")), first, places)
    with pytest.raises(InputError, match="retrieval stage"):
        evaluate(first, retrieval=True)
    later = dataclasses.replace(config, init_from=str(first), learning_rate=0)
    with pytest.raises(InputError, match="that run has option"):
        train(dataclasses.replace(later, option=("width:32",)), second, places)
    train(dataclasses.replace(later, option=("stage:retrieval",)), second, places)
    assert evaluate(second, retrieval=True)["recall@50"] == 1
    before, after = (Run.open(x).scorer.variables["params"]["model"] for x in (first, second))
    assert jax.tree.all(jax.tree.map(np.array_equal, before["encoder"], after["encoder"]))

    stylist, worn = Stylist.load(second), sketches.split("test")[0].items
    photos = [(kind, shop / "images" / f"{x}.png") for kind, x in zip(TYPES, worn, strict=True)]
    rows = [(x, photo, kind) for x, (kind, photo) in zip(worn, photos, strict=True)]
    write_csv(tmp_path / "untitled.csv", [("item_id", "image", "type"), *rows])
    titled, untitled = (
        stylist.score(worn, stylist.index(x))["score"]
        for x in (shop / "items.csv", tmp_path / "untitled.csv")
    )
    assert stylist.score(photos)["score"] == approx(untitled, abs=1e-7) and titled != untitled


def test_a_users_loss_may_be_named_like_a_form_of_satl(monkeypatch):
    monkeypatch.setitem(LOSSES, "weighted_classify", lambda outputs, batch: 0.0)
    assert not objects.has_satl(Objective({"weighted_classify": 1.0}))
