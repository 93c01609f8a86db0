import json
import subprocess
import sys

import numpy as np
import pytest
from absl.flags import FLAGS
from absl.testing import flagsaver
from conftest import ROOT, TINY
from PIL import Image

from neural_stylist_jax import Config, evaluate, train
from neural_stylist_jax.cli import flags
from neural_stylist_jax.runs import recipes
from neural_stylist_jax.runs.manifest import Manifest

SMALL = ["--dataset=sketches/small", *TINY]


@pytest.fixture(scope="module")
def script(places, tmp_path_factory):
    def run(name, *arguments):
        command = [
            sys.executable,
            "-m",
            f"experiments.{name}",
            f"--out={run.out}",
            *arguments,
            "--",
            *SMALL,
        ]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run.out = tmp_path_factory.mktemp("out")
    return run


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("experiments/*/*.cfg")), ids=lambda path: path.stem
)
def test_a_flagfile_is_a_valid_recipe_and_states_its_figure(path):
    values = flags.define()
    flags.parse(values, [f"--flagfile={path}"])
    assert recipes.resolve(flags.config(values)).finetune
    assert (
        f"--flagfile={path.relative_to(ROOT)}" in path.read_text()
        and "Published" in path.read_text()
    )


def test_a_papers_recipe_trains_when_shrunk_and_has_the_printed_rule(cli, tmp_path):
    cli(
        "train",
        f"--flagfile={ROOT / 'experiments/mlcc/evaluation3.cfg'}",
        *SMALL,
        f"--workdir={tmp_path}",
    )
    answers = tmp_path / ".answers.jsonl"
    cli("evaluate", f"--workdir={tmp_path}", "--rule=printed", f"--predictions={answers}")
    lines = [json.loads(line) for line in answers.read_text().splitlines()]
    # The paper's predictor is linear, so its rule gives every outfit the same blame.
    blames = np.array([line["blame"] for line in lines if line["kind"] == "diagnosis"])
    assert len(blames) == 24 and np.ptp(blames, 1).max() < 1e-4 * np.abs(blames).max()


def test_tables_and_pictures_share_finished_runs(script):
    assert "| sat-nosatl | " in script(
        "compare", "--rows=sat,sat-nosatl", "--seeds=1", "--retrieval"
    )
    stamp = (script.out / "sat.0" / "model").stat().st_mtime_ns
    assert script("difficulty").count(" to ") == 4
    script("gallery", "--model=sat", "--count=4")
    assert Image.open(script.out / "gallery.png").width > 500
    assert "Of 24 questions, SATL wins " in script("candidates")
    assert Image.open(script.out / "candidates.png").width > 500
    assert (script.out / "sat.0" / "model").stat().st_mtime_ns == stamp


def test_the_pictures_of_levels_and_of_steps(script):
    for name in ("levels", "steps"):
        script(name, "--model=mcn")
        assert Image.open(script.out / f"{name}.png").width > 500


def test_tuning_gives_each_model_ten_trials_and_tables_use_the_winner(monkeypatch, script):
    from experiments import runner, tune

    tried = []

    def results(jobs):  # `sat` likes the high rate and a wider net; for `pooling` all are alike.
        tried.extend(name.partition("-")[0] for name in jobs)
        liked = {"--learning_rate=0.01", "--option=width:256"}
        return {
            name: {"validation": {"auc": 0.8 + 0.01 * ("sat" in name) * len(liked & set(words))}}
            for name, words in jobs.items()
        }

    monkeypatch.setattr(runner, "train_jobs", results)
    FLAGS.mark_as_parsed()
    with flagsaver.flagsaver(out=str(script.out), only=["sat", "pooling"]):
        tune.main([])
    assert sorted(tried) == ["trials/pooling"] * 10 + ["trials/sat"] * 10
    assert "--learning_rate=0.003\n" in (script.out / "tuned" / "pooling.cfg").read_text()

    script("compare", "--tuned", "--rows=sat-nosatl", "--seeds=1")
    config = Manifest.read(script.out / "tuned" / "sat-nosatl.0").config
    assert (config.learning_rate, config.satl, config.epochs) == (0.01, False, 1)
    assert "width:256" in config.option


def test_the_paired_t_test_by_hand(monkeypatch, capsys):
    from experiments import runner, significance

    def results(jobs):  # MLCC leads MCN by 3 points on even folds, and by 1 on odd ones.
        lead = {
            "mlcc": (0.03, 0.01),
            "mcn": (0, 0),
            "pooling": (0.01, 0.04),
            "self_attention": (0.05, 0),
        }
        return {name: {"auc": 0.8 + lead[name.split("-")[0]][int(name[-1]) % 2]} for name in jobs}

    monkeypatch.setattr(runner, "run_jobs", results)
    FLAGS.mark_as_parsed()
    significance.main([])
    assert (
        f"| mlcc | mcn | 82.0 ± 1.1 | 80.0 ± 0.0 | {3 / 2**0.5:.4f} | 0.0874 |"
        in capsys.readouterr().out
    )


def test_a_fold_is_tested_on_its_other_half(cli, tmp_path):
    cli("train", *SMALL, "--model=sat", "--fold=3", f"--workdir={tmp_path}")
    assert cli.json("evaluate", f"--workdir={tmp_path}")[0]["details"]["auc"]["count"] == 96


def test_a_loss_from_outside_the_package(cli, places, tmp_path):
    plugin = ROOT / "experiments" / "plugin_example.py"
    settings = "--model=sat", *SMALL
    (plain,) = cli.json("train", *settings, f"--workdir={tmp_path / 'plain'}")
    (flagged,) = cli.json(
        "train", *settings, f"--plugin={plugin}", "--loss=spread:9", f"--workdir={tmp_path / 'a'}"
    )
    config = Config(
        dataset="sketches/small",
        model="sat",
        backbone="tiny",
        image_size=32,
        epochs=1,
        views=32,
        loss=("spread:9",),
    )
    assert train(config, tmp_path / "b", places) == flagged["validation"] != plain["validation"]
    # The run opens in a process that has never seen the plugin.
    code = f"from neural_stylist_jax import Stylist; Stylist.load({str(tmp_path / 'a')!r})"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_the_staging_table_agrees_with_evaluate(script, run, shop, bad_outfits, sketches, tmp_path):
    good = [outfit for outfit in sketches.split("test") if outfit.label == "good"]
    whole = [{"items": o.items, "label": int(o in good)} for o in (*good, *bad_outfits)]
    blanks = [
        {"items": o.items[1:], "candidates": [other.items[0], o.items[0]], "answer": o.items[0]}
        for o, other in zip(good, bad_outfits, strict=False)
        if o.items[0] != other.items[0]
    ]
    for name, questions in (("compatibility", whole), ("fitb", blanks)):
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, questions)))
    found = evaluate(run, dataset="catalog", source=str(shop), questions=str(tmp_path))
    given = f"--workdir={run}", f"--questions={tmp_path}", f"--items={shop / 'items.csv'}"
    table = script("staging", *given, "--mixed=top")
    assert table.count(f"| {100 * found['auc']:.1f} | {100 * found['fitb']:.1f} |") == 2
