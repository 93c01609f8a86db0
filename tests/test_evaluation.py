import dataclasses
import json
import random
import shutil

import jax.numpy as jnp
import numpy as np
import pytest
from conftest import write_csv
from pytest import approx

from neural_stylist_jax import Config, evaluate, train
from neural_stylist_jax.data import loading
from neural_stylist_jax.evaluation import answers, metrics
from neural_stylist_jax.evaluation.questions import make_questions
from neural_stylist_jax.inference import calibration
from neural_stylist_jax.inference.scoring import Scorer
from neural_stylist_jax.runs.run import Run


def test_a_constant_scorer_gets_chance_on_every_metric(run, places, monkeypatch):
    real = Run.open(run)
    flat = {
        aspect: np.vstack([0 * m[:-1], [0, 0, 1]]) for aspect, m in real.scorer.calibration.items()
    }
    constant = Scorer(real.scorer.network, real.scorer.variables, flat)
    monkeypatch.setattr(
        constant,
        "affinities",
        lambda items, outfits, table, *_: np.zeros((len(outfits), len(table["palette"]))),
    )
    monkeypatch.setattr(Run, "open", lambda _: dataclasses.replace(real, scorer=constant))
    result = evaluate(run, dataset="sketches/small", retrieval=True, places=places)
    assert {"auc", "binary_auc", "fitb_unseen", "culprit", "recall@10"} <= set(result["details"])
    for name in set(result["details"]) - {"factor"}:
        assert result[name] == approx(result["details"][name]["chance"]), name


def test_training_on_shuffled_labels_stays_at_chance(places, tmp_path, sketches, shop):
    rng, ids = (
        random.Random(0),
        {
            kind: [i.id for i in sketches.items if i.type == kind]
            for kind in ("top", "bag", "shoes")
        },
    )
    outfits = [(o.items, o.label) for o in sketches.prepared.outfits]
    outfits += [([rng.choice(pool) for pool in ids.values()], "bad") for _ in range(1200)]
    labels = [rng.choice(["compatible", "incompatible"]) for _ in outfits]
    source = shutil.copytree(shop, tmp_path / "shop")
    rows = [(n, item, labels[n]) for n, (worn, _) in enumerate(outfits) for item in worn]
    write_csv(source / "outfits.csv", [("outfit_id", "item_id", "label"), *rows])
    config = Config(source=str(source), model="pooling", backbone="tiny", image_size=32, epochs=10)
    train(config, tmp_path / "run", places)
    assert evaluate(tmp_path / "run", places=places)["auc"] == approx(0.5, abs=0.1)


def test_three_level_auc_is_one_against_the_rest():
    chances = np.array([[0.6, 0.3, 0.1], [0.7, 0.2, 0.1], [0.1, 0.1, 0.8]])
    assert metrics.auc(chances, np.arange(3), np.arange(3)).value == approx((0.5 + 0.5 + 1) / 3)


def test_intervals_resample_outfits_and_not_questions():
    values = np.repeat(np.random.default_rng(0).random(100) < 0.5, 9)
    by_question, by_outfit = (
        np.diff(metrics.mean(values, 0.5, np.arange(900) // n).interval())[0] for n in (1, 9)
    )
    assert by_outfit == approx(0.2, abs=0.03)
    assert by_question == approx(0.065, abs=0.015)


@pytest.mark.parametrize("array", [np.array, jnp.array])
def test_log_odds_of_three_levels_by_hand(array):
    # Chances of 0.5, 0.3 and 0.2 score 0.65. The second outfit's score rounds to zero.
    outputs = array([np.log([5, 3, 2]), [0, -900, 900]])
    odds = calibration.log_odds(outputs, array(np.eye(4, 3)))
    np.testing.assert_allclose(odds, [np.log(0.65 / 0.35), -900], rtol=1e-5)


def test_calibration_recovers_true_probabilities():
    rng = np.random.default_rng(0)
    logit = rng.normal(0, 2, 4000)
    labels = (rng.random(4000) > 1 / (1 + np.exp(-logit))).astype(int)
    outputs = (7 * logit + 40)[:, None]
    matrix = calibration.fit(outputs, labels, 2)
    np.testing.assert_allclose(calibration.log_odds(outputs, matrix), logit, atol=0.3)
    assert calibration.expected_error(calibration.probabilities(outputs, matrix), labels) < 0.03
    assert calibration.expected_error(np.array([[0.9, 0.1]] * 2), np.array([0, 1])) == approx(0.4)


def test_drawn_questions_are_seeded_and_keep_to_split_and_type(shop, places):
    dataset = loading.load("catalog", shop, places.data)
    asked = make_questions(dataset, "test")
    assert (
        asked.records
        == make_questions(dataset, "test").records
        != make_questions(dataset, "test", seed=1).records
    )
    assert set(asked.items) <= set(dataset.positives("test").ravel())
    assert (dataset.pools[asked.candidates] == dataset.pools[asked.answers][:, None]).all()
    assert (
        len(
            {
                int(np.argmax(row == a))
                for row, a in zip(asked.candidates, asked.answers, strict=True)
            }
        )
        == 4
    )
    one = make_questions(dataset, "test", negatives="one")
    assert ((one.outfits[:24] != one.outfits[24:]).sum(1) == 1).all()
    assert answers.labels_for(asked, 3).tolist() == [0] * 24 + [2] * 24


def test_given_questions_are_all_answered(cli, run, shop, bad_outfits, tmp_path):
    worn = bad_outfits[0].items
    question = {"items": worn[1:], "candidates": [worn[0], worn[0]], "answer": worn[0]}
    (tmp_path / "fitb.jsonl").write_text(json.dumps(question) + "\n\n" + json.dumps(question))
    data = f"--workdir={run}", "--dataset=catalog", f"--source={shop}", f"--questions={tmp_path}"
    (result,) = cli.json("evaluate", *data, f"--predictions={tmp_path / 'out'}")
    assert (result["fitb"], result["auc"]) == (1, None)
    assert [json.loads(line)["credit"] for line in (tmp_path / "out").read_text().splitlines()] == [
        1,
        1,
    ]
    (tmp_path / "fitb.jsonl").write_text(json.dumps(question | {"answer": "nope"}))
    assert "fitb.jsonl, line 1: unknown answer 'nope'" in cli.error("evaluate", *data)


def test_other_data_needs_its_types_mapped(cli, run, shop, tmp_path):
    source = shutil.copytree(shop, tmp_path / "shop")
    (source / "items.csv").write_text((shop / "items.csv").read_text().replace(",bag,", ",purse,"))
    data = f"--workdir={run}", "--dataset=catalog"
    assert "--type_map" in cli.error("evaluate", *data, f"--source={source}")
    assert cli("evaluate", *data, f"--source={source}", "--type_map=purse:bag") == cli(
        "evaluate", *data, f"--source={shop}"
    )


@pytest.mark.parametrize("aspect", ["overall", "color"])
def test_the_stored_run_still_finds_culprits(run, places, aspect):
    result = evaluate(run, dataset="sketches/small", aspect=aspect, places=places)
    assert result["culprit"] > {"overall": 0.8, "color": 0.35}[aspect]
