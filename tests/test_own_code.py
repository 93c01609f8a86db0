"""The slips that people make in their own models, terms and builders."""

import dataclasses
import importlib
from typing import Literal

import jax.numpy as jnp
import optax
import pytest
from conftest import FIXTURES, saved
from PIL import Image

from data_builders.builder import OutfitBuilder
from data_builders.prepared import open_prepared
from data_builders.records import Item, Outfit, Release
from neural_stylist_jax import Config, InputError, register_loss, register_model, train
from neural_stylist_jax.losses.objective import Verdict
from neural_stylist_jax.models import MODELS, Spec
from neural_stylist_jax.models.sat import SAT
from neural_stylist_jax.runs import objects, recipes
from neural_stylist_jax.runs.manifest import Manifest
from neural_stylist_jax.runs.run import Run

SAT_RUN = Config(
    dataset="sketches/small", model="sat", backbone="tiny", image_size=32, epochs=1, views=0
)


class Mine(SAT):
    rate: float | None = 0.5
    sizes: tuple[int, ...] = ()
    depth: Literal[1, 2] = 1
    vague: tuple = ()


def test_fields_of_any_plain_type_are_options(monkeypatch):
    def made(*option):
        return objects.make_model(Config(model="sat", option=option), Spec(1, 2, (8,) * 4, 0, True))

    monkeypatch.setitem(MODELS, "sat", Mine)
    model = made("rate:0.1", "sizes:8, 16", "depth:2")
    assert (model.rate, model.sizes, model.depth) == (0.1, (8, 16), 2)
    assert made("rate:None").rate is None
    with pytest.raises(InputError, match="vague needs a type"):
        made("vague:8,16")


def test_a_recipe_is_followed_or_refused(monkeypatch):
    monkeypatch.setitem(MODELS, "sat", Mine)
    monkeypatch.setattr(Mine, "recipe", {"batch_size": 24, "negatives": "one", "finetune": True})
    config = recipes.resolve(Config(model="sat"))
    assert (config.batch_size, config.negatives, config.finetune) == (24, "one", True)
    for name, value in (("optimizer", "sgd"), ("lr", 0.1)):
        monkeypatch.setattr(Mine, "recipe", {name: value})
        with pytest.raises(InputError, match=f"the recipe of sat cannot set {name}"):
            recipes.resolve(Config(model="sat"))


def test_a_model_under_a_built_in_name_is_never_swapped_for_it(
    unbroken, places, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setitem(MODELS, "sat", Mine)
        train(SAT_RUN, tmp_path, places)
        with pytest.raises(InputError, match="trained with the built-in sat"):
            Run.open(unbroken)
    with pytest.raises(InputError, match="a sat of your own: name it with --plugin"):
        Run.open(tmp_path)


def test_an_edit_is_noticed_whether_the_model_is_imported_or_a_plugin(
    places, tmp_path, monkeypatch, capsys
):
    text = "from neural_stylist_jax import models, register_model\n"
    text += "@register_model('sat')\nclass Edited(models.sat.SAT): pass\n"
    (path := tmp_path / "edited_model.py").write_text(text)
    monkeypatch.setitem(MODELS, "sat", SAT)  # So that it is put back.
    train(dataclasses.replace(SAT_RUN, plugin=[path]), tmp_path / "run", places)
    path.write_text(f"{text}# Changed.")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("edited_model")
    Run.open(tmp_path / "run")
    assert "the code of edited_model has changed" in capsys.readouterr().err


class Flat(SAT):
    def judge(self, worn, types, mask, train):
        return Verdict(super().judge(worn, types, mask, train).logits[:, 0])


class Bare(SAT):
    def embed(self, items, train):
        return items.levels[0]


@pytest.mark.parametrize(("model", "method"), [(Flat, "judge"), (Bare, "embed")])
def test_a_result_of_another_form_is_refused_before_training(
    model, method, places, tmp_path, monkeypatch
):
    monkeypatch.setitem(MODELS, "sat", model)
    with pytest.raises(InputError, match=f"{method} must return"):
        train(SAT_RUN, tmp_path, places)
    assert not any(tmp_path.iterdir())


def root(outputs, batch):
    return jnp.sqrt(0 * outputs.embeddings["item"].sum())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"terms": [root]}, "terms is a dict of weights"),
        ({"terms": {"mine": "0.1"}}, "terms is a dict of weights"),
        ({"terms": {"triplet": root}}, "terms is a dict of weights"),
        ({"metrics": [len]}, "metrics is a dict of functions"),
        ({"metrics": {"mine": lambda validated: {}}}, "must return one finite number"),
        ({"optimizer": "sgd"}, "takes an optax transformation"),
        ({"optimizer": optax.constant_schedule(0.1)}, "takes an optax transformation"),
        ({"terms": {root: 1.0}}, "Every term is finite, so look for a norm, a root"),
    ],
)
def test_an_object_that_cannot_work_is_named(given, message, places, tmp_path):
    with pytest.raises((InputError, FloatingPointError), match=message):
        train(SAT_RUN, tmp_path, places, **given)


@pytest.mark.parametrize("register", [register_loss, register_model])
def test_a_decorator_needs_its_name(register):
    with pytest.raises(InputError, match="needs a name"):
        register(root)


def test_a_run_that_a_callback_ended_says_so_when_it_is_asked_for_again(places, tmp_path, capsys):
    config = dataclasses.replace(SAT_RUN, epochs=3)
    train(config, tmp_path, places, callbacks=lambda report: jnp.array(True))
    step = Manifest.read(tmp_path).ended_early_at
    train(config, tmp_path, places, metrics={"late": len})
    notes = capsys.readouterr().err
    assert f"a callback ended this run at step {step}" in notes
    assert "finished without the metric late" in notes


def built(folder, items, outfits):
    photo = saved(Image.new("RGB", (8, 8)))

    class Own(OutfitBuilder, skip_registration=True):
        """Gives these records."""

        def read(self):
            return Release(items, outfits, lambda: ((x.id, "", photo) for x in items))

    return open_prepared(Own(data_dir=folder).prepare())


def test_a_builders_words_are_read_as_a_catalogues_are(tmp_path):
    items = [Item("a", "Top"), Item("b", "Long  Skirt")]
    outfits = [Outfit("1", ("a", "b"), "Train", 0), Outfit("2", ("a", "b"), "val", "Compatible")]
    prepared = built(tmp_path, items, outfits)
    assert [item.type for item in prepared.items] == ["top", "long skirt"]
    found = sorted((x.split, x.label) for x in prepared.outfits)
    assert found == [("train", "incompatible"), ("validation", "compatible")]


@pytest.mark.parametrize(
    ("outfit", "message"),
    [
        (Outfit("1", ("a", "b"), label="ok"), "outfit 1: unknown label 'ok'"),
        (Outfit(1, ("a", "b")), "are text, not 1"),
        (Outfit("1", ("a", "b"), "items"), "cannot be named items"),
    ],
)
def test_others_are_refused(outfit, message, tmp_path):
    with pytest.raises(InputError, match=message):
        built(tmp_path, [Item("a", "top"), Item("b", "bag")], [outfit])


def test_a_format_1_run_with_types_in_capitals_knows_them(tmp_path):
    stored = FIXTURES / "run_format1"
    (tmp_path / "run.json").write_text((stored / "run.json").read_text().replace('"top"', '"Top"'))
    assert Manifest.read(tmp_path) == Manifest.read(stored)
