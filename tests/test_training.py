import dataclasses
import itertools
import json
import shutil

import filelock
import numpy as np
import optax
import pytest
from conftest import ROOT, TINY
from small_training import CONFIG, steps, weights

from neural_stylist_jax import (
    Config,
    InputError,
    evaluate,
    load_data,
    register_loss,
    repeat,
    train,
)
from neural_stylist_jax.backbones.weights import fingerprint
from neural_stylist_jax.core import averaged
from neural_stylist_jax.inference.scoring import Encoded, Scorer
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.training.starting import first_weights


def test_a_folder_with_anything_else_is_refused(unbroken, places, tmp_path):
    with pytest.raises(InputError, match="epochs was 4, now 5; seed was 0, now 1"):
        train(dataclasses.replace(CONFIG, epochs=5, seed=1), unbroken, places)
    assert (
        train(dataclasses.replace(CONFIG, parallel="pmap"), unbroken, places)
        == Run.open(unbroken).validation
    )
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="another process"):
        train(CONFIG, tmp_path, places)
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="holds files but no run"):
        train(CONFIG, tmp_path, places)


def test_a_newer_or_damaged_run_is_refused(unbroken, tmp_path):
    folder = shutil.copytree(unbroken, tmp_path / "run")
    largest = max(
        (p for p in (folder / "model").rglob("*") if p.is_file()), key=lambda p: p.stat().st_size
    )
    data = bytearray(largest.read_bytes())
    data[len(data) // 3] ^= 1
    largest.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        Run.open(folder)
    (folder / "run.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match="format 3: upgrade"):
        Run.open(folder)


def test_data_may_move_but_not_change(shop, places, tmp_path):
    source = shutil.copytree(shop, tmp_path / "shop")
    config = dataclasses.replace(CONFIG, dataset="catalog", source=str(source), finetune=False)
    train(config, tmp_path / "run", places)
    result = evaluate(tmp_path / "run", places=places)
    assert Run.open(tmp_path / "run").manifest.grades == ["compatible", "incompatible"]
    moved = source.rename(tmp_path / "moved")
    assert (
        result
        == evaluate(tmp_path / "run", places=places)
        == evaluate(tmp_path / "run", source=str(moved), places=places)
    )
    moved.rename(source)
    (source / "items.csv").write_text((shop / "items.csv").read_text().replace("plain", "simple"))
    with pytest.raises(InputError, match="has changed"):
        evaluate(tmp_path / "run", places=places)
    with pytest.raises(InputError, match="the data was"):
        train(config, tmp_path / "run", places)


def test_a_new_season_starts_from_an_earlier_run(unbroken, shop, places, tmp_path):
    source = shutil.copytree(shop, tmp_path / "shop")
    (source / "items.csv").write_text(
        (shop / "items.csv").read_text().replace(",bag,", ",accessory,")
    )
    train(
        Config(source=str(source), init_from=str(unbroken), epochs=1, learning_rate=0),
        tmp_path / "run",
        places,
    )
    (old, old_backbone), (new, new_backbone) = weights(unbroken), weights(tmp_path / "run")
    assert fingerprint(old_backbone) == fingerprint(new_backbone)
    old_masks, new_masks = (tree["params"]["model"]["masks"]["table"] for tree in (old, new))
    assert (len(old_masks), len(new_masks)) == (10, 15)
    np.testing.assert_array_equal(old_masks, new_masks[:10])


def test_a_non_finite_loss_stops_training(places, tmp_path):
    register_loss("pole")(lambda outputs, batch: 1 / (batch.step - 2.0))
    with pytest.raises(FloatingPointError, match="terms/pole not finite at step 3"):
        train(dataclasses.replace(CONFIG, loss=("pole:1",), finetune=False), tmp_path, places)
    assert not steps(tmp_path)


def test_the_demo_and_mlccs_colour_head_learn(cli, places, tmp_path):
    """Eq. 10 is rank one, and the colour term's weight is 0.005; the head must learn anyway."""
    out = cli("demo", "--epochs=3", f"--workdir={tmp_path}")
    assert "knows drawings only" in out and " serve --workdir=" in out
    assert (tmp_path / "repair.png").stat().st_size > 10_000
    overall, color = (
        evaluate(tmp_path / "run", aspect=a, places=places) for a in ("overall", "color")
    )
    assert overall["auc"] > 0.85 and color["auc"] > 0.75


@pytest.mark.parametrize(
    ("model", "option"), [("stylist", ()), ("mcn", ()), ("csa", ()), ("mlcc", ("predictor:2fc",))]
)
def test_a_new_type_leaves_the_scores_of_the_old_ones(model, option, shop, places, tmp_path):
    small = {"backbone": "tiny", "image_size": 32, "epochs": 1, "views": 0}
    config = Config(source=str(shop), model=model, option=("width:16", *option), **small)
    train(config, tmp_path / "old", places)
    source = shutil.copytree(shop, tmp_path / "shop")
    table = (shop / "items.csv").read_text()
    (source / "items.csv").write_text(table.replace(",bag,plain", ",accessory,plain"))
    data = load_data(Config(source=str(source), init_from=str(tmp_path / "old")), places)
    plan = data.plan
    assert plan.manifest.types[4:] == ["accessory"]
    grown = Scorer(plan.manifest.network, first_weights(data, None).variables("network"), {})
    outfits = plan.dataset.positives("train")
    outfits = outfits[(data.types[outfits] < 4).all(1)]
    items = Encoded(data.rows, data.types % 4, data.attributes, data.words)
    before, after = (
        scorer.logits(scorer.embed(items, np.unique(outfits)), outfits)
        for scorer in (plan.parent.scorer, grown)
    )
    np.testing.assert_allclose(after["overall"], before["overall"], atol=1e-4)


FROZEN = dataclasses.replace(CONFIG, finetune=False, views=0, option=("width:8",), save_every=60)


def gap(validated):
    real = validated.labels == 0
    return validated.scores[real].mean() - validated.scores[~real].mean()


def test_callbacks_see_every_report_and_a_metric_selects_the_weights(places, tmp_path):
    reports, states = [], {}

    def record(report):
        reports.append(report)
        if report.validation:
            states[report.validation["narrow"]] = report.state()
        return 7  # As `file.write` would.

    calls = itertools.count(2)  # By this metric, the earliest weights are the best.
    metrics = {"narrow": lambda validated: gap(validated) - next(calls)}
    config = dataclasses.replace(FROZEN, select=("narrow",))
    found = train(config, tmp_path, places, metrics=metrics, callbacks=[record])
    assert (
        reports[-1].epoch == 4 and reports[-1].step == states[reports[-1].validation["narrow"]].step
    )
    assert max(np.diff([report.step for report in reports])) == 8 and len(states) == 4
    assert {"loss", "learning_rate", "terms/adaptive_triplet"} <= set(reports[0].scalars)
    kept = states[max(states)]
    assert kept.step < reports[-1].step
    assert fingerprint(weights(tmp_path)[0]) == fingerprint(kept.weights.variables("network"))
    assert set(found) == {"auc", "accuracy", "narrow"}
    with pytest.raises(InputError, match="--select: unknown metric 'narrow'"):
        train(config, tmp_path / "other", places)


def test_a_callback_stops_early_and_the_average_is_what_is_kept(places, tmp_path):
    states = []

    def stop(report):
        states.append(report.state())
        return report.step >= 8

    train(dataclasses.replace(FROZEN, ema=0.9), tmp_path, places, callbacks=[stop])
    (state,) = states
    kept = fingerprint(weights(tmp_path)[0]["params"])
    assert kept == fingerprint(averaged(state).params["network"])
    assert kept != fingerprint(state.weights.params["network"])
    repeat(tmp_path, tmp_path / ".again", places)
    assert fingerprint(weights(tmp_path / ".again")) == fingerprint(weights(tmp_path))


def test_other_objects_are_another_training(places, tmp_path):
    def call(rate=1e-3, power=2, config=FROZEN):
        terms = {lambda outputs, batch: (outputs.embeddings["item"] ** power).mean(): 0.1}
        optimizer = lambda steps: optax.lion(optax.cosine_decay_schedule(rate, steps))  # noqa: E731
        return train(config, tmp_path, places, terms=terms, optimizer=optimizer)

    assert call() == call()
    for change, name in (({"rate": 1e-2}, "optimizer"), ({"power": 4}, "terms")):
        with pytest.raises(InputError, match=f"another training: the code of train.{name}"):
            call(**change)
    with pytest.raises(InputError, match="leave learning_rate out"):
        call(config=dataclasses.replace(FROZEN, learning_rate=0.1))
    with pytest.raises(InputError, match="needs its learning rate"):
        train(FROZEN, tmp_path, places, optimizer=optax.adam)
    with pytest.raises(InputError, match="takes names, not"):
        train(Config(loss=(gap,)), tmp_path, places)
    with pytest.raises(InputError, match="call train again"):
        repeat(tmp_path, tmp_path / "again", places)


def test_a_run_is_repeated_from_its_folder(cli, shop, tmp_path, monkeypatch):
    source = shutil.copytree(shop, tmp_path / "shop")
    shutil.copy(ROOT / "experiments" / "plugin_example.py", tmp_path / "mine.py")
    monkeypatch.chdir(tmp_path)
    recipe = "--model=sat", "--option=width:8", "--loss=spread:0.5", "--plugin=mine.py"
    cli("train", "--source=shop", *TINY, *recipe, "--workdir=first")
    monkeypatch.chdir(source)
    plugin = f"--plugin={tmp_path / 'mine.py'}"
    assert f"add {plugin}" in cli.error("repeat", "../first", "--workdir=../again")
    cli("repeat", "../first", plugin, "--workdir=../again")
    cli("repeat", "../first", plugin, "--workdir=../other", "--seed=1")
    first, again, other = (fingerprint(weights(tmp_path / n)) for n in ("first", "again", "other"))
    assert first == again != other
    (source / "items.csv").write_text((shop / "items.csv").read_text().replace("plain", "simple"))
    assert "cannot be repeated: the data was" in cli.error(
        "repeat", "../first", plugin, "--workdir=x"
    )
