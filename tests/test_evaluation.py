import dataclasses
import json
import random
import shutil

import jax.numpy as jnp
import numpy as np
import pytest
import small_catalog
from conftest import TINY, write_csv
from pytest import approx
from sklearn.metrics import roc_auc_score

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
    monkeypatch.setattr(Run, "open", lambda *_: dataclasses.replace(real, scorer=constant))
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


def test_weighted_auc_with_ties_is_scikit_learns():
    rng = np.random.default_rng(0)
    good, labels, weights = (
        rng.random(200).round(1),
        rng.integers(2, size=200),
        rng.integers(4, size=200),
    )
    found = metrics.auc(np.stack([good, 1 - good], 1), labels, np.arange(200)).statistic(weights)
    assert found == pytest.approx(roc_auc_score(labels == 0, good, sample_weight=weights))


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


def test_a_mistyped_argument_is_not_passed_over(run):
    with pytest.raises(TypeError, match="spilt"):
        evaluate(run, spilt="validation")


def test_a_few_questions_that_agree_still_leave_doubt():
    # Wilson's interval for 5 of 5.
    assert metrics.mean(np.ones(5), 0.25, np.arange(5)).interval() == approx([0.566, 1], abs=1e-3)
    assert metrics.mean(np.zeros(1), 0.25, np.arange(1)).interval()[1] > 0.75
    chances = np.linspace([0.9, 0.1], [0.1, 0.9], 6)
    perfect = metrics.auc(chances, np.repeat([0, 1], 3), np.arange(6))
    assert perfect.value == 1 and perfect.interval()[0] < 0.6 and perfect.lead < metrics.CLEARLY


def with_outfits(shop, folder, rows, header=("outfit_id", "item_id", "split")):
    source = shutil.copytree(shop, folder)
    worn = [(n, item, *rest) for n, (items, *rest) in enumerate(rows) for item in items]
    write_csv(source / "outfits.csv", [header, *worn])
    return source


def test_a_run_on_noise_says_so_and_stays_near_the_base_rate(cli, shop, sketches, tmp_path):
    outfits = [outfit.items for outfit in sketches.prepared.outfits][:200]
    rows = [(worn, "bad" if n % 13 == 0 else "good") for n, worn in enumerate(outfits)]
    source = with_outfits(shop, tmp_path / "shop", rows, ("outfit_id", "item_id", "label"))
    run = f"--workdir={tmp_path / 'run'}"
    status, out, err = cli.status("train", f"--source={source}", run, *TINY, "--epochs=6")
    assert status == 0 and "not clearly better than chance" in err
    assert all(word in out for word in ("95% interval", "chance", "questions", "auc"))
    table = f"--items={source / 'items.csv'}", f"--outfits={source / 'outfits.csv'}"
    scores = [result["score"] for result in cli.json("score", run, *table)]
    assert np.ptp(scores) < 0.05 and np.mean(scores) == approx(0.9, abs=0.08)


def test_copies_of_training_outfits_are_left_out_and_counted(cli, shop, sketches, tmp_path):
    trained, held, fresh = (
        [o.items for o in sketches.split(s)] for s in ("train", "validation", "test")
    )
    rows = [(x, "train") for x in trained] + [(x, "validation") for x in held]
    rows += [(x[::-1], "test") for x in trained[:30]] + [(x, "test") for x in fresh[:10]]
    source, run = with_outfits(shop, tmp_path / "shop", rows), f"--workdir={tmp_path / 'run'}"
    (source / "questions" / "test").mkdir(parents=True)
    blanks = [
        {"items": x[1:], "candidates": [x[0], held[0][0]], "answer": x[0]}
        for x in (trained[0], fresh[0])
    ]
    (source / "questions" / "test" / "fitb.jsonl").write_text("\n".join(map(json.dumps, blanks)))
    assert "Also in training, of test: 30 outfits, and " in cli("prepare", f"--source={source}")
    cli("train", f"--source={source}", run, *TINY, "--model=sat")
    (result,) = cli.json("evaluate", run)
    assert [result["details"][name]["count"] for name in ("auc", "fitb")] == [20, 1]
    assert result["left_out"] == {
        "outfits (copy of a training outfit)": 30,
        "questions (copy of a training outfit)": 1,
    }
    # The run knows them also in data that has no training split.
    other = with_outfits(shop, tmp_path / "other", [row for row in rows if row[1] == "test"])
    assert cli.json("evaluate", run, f"--source={other}")[0]["details"]["auc"]["count"] == 20


def test_a_disjoint_split_shares_no_item(cli, shop, sketches, tmp_path):
    rng, ids = random.Random(0), [item.id for item in sketches.items]
    rows = [(rng.sample(ids[n // 2 : n // 2 + 12], 3),) for n in range(400)]
    source = with_outfits(shop, tmp_path / "shop", rows, ("outfit_id", "item_id"))
    usual, apart = (cli.json("prepare", f"--source={source}", *x)[0] for x in ([], ["--disjoint"]))
    assert usual["shared_with_training"]["test"]["items"] > 30
    assert [x["items"] for x in apart["shared_with_training"].values()] == [0, 0]
    kept = sum(apart["outfits"].values())
    assert kept > 300 and apart["left_out"] == {"outfits (has items of two splits)": 400 - kept}
    shares = [apart["outfits"][split] / kept for split in ("train", "validation", "test")]
    assert shares == approx([0.7, 0.2, 0.1], abs=0.03)


def test_misnamed_question_files_are_named(source, capsys):
    (source / "questions" / "test").mkdir(parents=True)
    for name in ("fitb.jsonl", "test/fitb.json"):
        (source / "questions" / name).touch()
    small_catalog.builder(source)
    assert "not used: fitb.jsonl, test/fitb.json. Questions go in" in capsys.readouterr().err
