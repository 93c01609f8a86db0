"""Paired differences between runs, and the outfits that predictions name."""

import json
import shutil

import numpy as np
import pytest
from conftest import TINY

from neural_stylist_jax import compare, evaluate
from neural_stylist_jax.data import loading
from neural_stylist_jax.evaluation import metrics
from neural_stylist_jax.evaluation.questions import make_questions


def test_pairing_removes_what_the_runs_share():
    rng, outfits = np.random.default_rng(0), np.arange(1000)
    theirs = (rng.random(1000) < 0.5).astype(float)
    ours = np.where(outfits < 100, 1, theirs)
    gains = ours - theirs
    a, b = (metrics.mean(x, 0, outfits) for x in (ours, theirs))
    error = 1.96 * gains.std() / 1000**0.5
    expected = [gains.mean() - error, gains.mean() + error]
    assert metrics.paired_interval([a], [b]) == pytest.approx(expected, abs=0.002)
    assert metrics.paired_interval([a, b], [b]) == pytest.approx(np.divide(expected, 2), abs=0.001)
    # Asking each question five times tells nothing more.
    a, b = (metrics.mean(x.repeat(5), 0, outfits.repeat(5)) for x in (ours, theirs))
    assert metrics.paired_interval([a], [b]) == pytest.approx(expected, abs=0.002)


def test_the_table_agrees_with_evaluate(cli, run, unbroken, places):
    data = {"dataset": "sketches/small", "places": places}
    strong, weak = (evaluate(folder, **data) for folder in (run, unbroken))
    flags = "--dataset=sketches/small", unbroken, run, f"{run},{unbroken}", unbroken
    other, mixed, same = (found["metrics"] for found in cli.json("compare", *flags))
    for name in ("auc", "accuracy", "culprit"):
        assert (other[name]["baseline"], other[name]["value"]) == (weak[name], strong[name])
        assert mixed[name]["difference"] == pytest.approx((strong[name] - weak[name]) / 2)
        assert (same[name]["difference"], same[name]["interval"]) == (0, [0, 0])
    low, high = other["auc"]["interval"]
    assert 0 < low < other["auc"]["difference"] < high
    assert f"{100 * low:+.1f} to {100 * high:+.1f}" in cli("compare", *flags[:3])


def test_runs_of_other_data_need_one_named_for_both(cli, run, shop, tmp_path):
    cli("train", f"--source={shop}", *TINY, "--model=sat", f"--workdir={tmp_path}")
    graded = shutil.copytree(run, tmp_path / ".a,b")
    assert "two runs or more" in cli.error("compare", graded)
    (found,) = compare(tmp_path, graded, dataset="sketches/small")
    assert found["metrics"]["auc"]["value"] == evaluate(run, dataset="sketches/small")["binary_auc"]


def test_different_questions_are_refused(cli, unbroken, shop, tmp_path):
    cli("train", f"--source={shop}", *TINY, "--model=sat", f"--workdir={tmp_path}")
    assert "have different test questions" in cli.error("compare", unbroken, tmp_path)


def test_a_drawn_negative_is_resampled_with_its_outfit(shop, places):
    asked = make_questions(loading.load("catalog", shop, places.data), "test", negatives="one")
    assert np.bincount(asked.clusters["compatibility"]).tolist() == [2] * 24


def test_predictions_name_the_outfit_that_they_were_made_from(run, shop, sketches, tmp_path):
    evaluate(run, dataset="catalog", source=str(shop), predictions=tmp_path / "answers.jsonl")
    outfits = {outfit.id: set(outfit.items) for outfit in sketches.split("test")}
    lines = [json.loads(line) for line in (tmp_path / "answers.jsonl").read_text().splitlines()]
    replaced = {
        (line["kind"], len(outfits[line["outfit_id"]] - set(line["items"]))) for line in lines
    }
    assert replaced == {("compatibility", 0), ("compatibility", 4), ("fitb", 1), ("diagnosis", 1)}
