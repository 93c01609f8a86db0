"""The published tables: each row's settings against its paper, and each command end to end."""

import contextlib
import csv
import io
import json
import shutil

import pytest
import releases
from absl.flags import FLAGS
from absl.testing import flagsaver
from conftest import ROOT

from experiments import compare, runner, significance
from experiments.setups import setups
from experiments.tables import FLAGFILES, TABLES, family
from neural_stylist_jax import InputError
from neural_stylist_jax.cli import flags
from neural_stylist_jax.cli.main import main
from neural_stylist_jax.models import Spec
from neural_stylist_jax.runs import objects, recipes

PUBLISHED = [name for name, table in TABLES.items() if table.datasets]


@pytest.fixture(autouse=True)
def parsed():
    FLAGS.mark_as_parsed()


def resolved(table, *shared, **options):
    """By data set and row: the settings, the model and the objective."""
    found = {}
    with flagsaver.flagsaver(table=table, **options):
        for setup in setups(shared, TABLES[table].rows):
            for row in setup.distinct(TABLES[table].rows):
                config = recipes.resolve(flags.config(runner.parsed(setup.flags(row))))
                spec = Spec(5, 2, (8, 8, 8, 8), 0, False, finetuned=config.finetune)
                model = objects.make_model(config, spec)
                found[setup.dataset, row] = config, model, objects.make_objective(config, model)
    return found


def has(thing, **expected):
    assert {name: getattr(thing, name) for name in expected} == expected


@pytest.mark.parametrize("name", TABLES)
def test_every_row_resolves_and_no_two_train_alike(name):
    table, rows = TABLES[name], resolved(name)
    assert len(rows) == len(table.rows) * max(len(table.datasets), 1)
    trainings = {repr((c.dataset, model, objective)) for c, model, objective in rows.values()}
    assert len(trainings) == len(rows)
    for (_, row), (config, _, objective) in rows.items():
        assert config.model == row.partition("-")[0]
        assert objects.has_satl(objective) == (row == "sat" or row.endswith("-satl"))
        if table.datasets:
            has(config, finetune=True, backbone_rate=1, standardize=False, views=0, weight_decay=0)
        else:
            has(config, finetune=False, standardize=True)


@pytest.mark.parametrize(
    ("name", "data", "side", "batch"),
    [
        ("mlcc3", "evaluation3/subset", 112, 16),
        ("mlcc4", "polyvore_t", 224, 24),
        ("mlcc5", "pog_five", 224, 16),
        ("mlcc7", "evaluation3/subset", 112, 16),
    ],
)
def test_neural_stylists_rows_have_the_settings_of_its_section_4_4(name, data, side, batch):
    for (_, row), (config, model, objective) in resolved(name).items():
        has(config, dataset=data, backbone="resnet50", image_size=side, optimizer="sgd")
        has(config, batch_size=batch, examples="outfits", epochs=50)
        if row == "mlcc":
            predictor = "cp" if name == "mlcc4" else "concat"
            has(model, width=0, predictor=predictor, color_head="same", masks=name != "mlcc5")
            weights = {"color": 5e-3, "correlation": 1e-2, "vse": 1, "embedding_l2": 5e-3}
            assert weights.items() <= objective.terms.items()
        if row == "mcn":  # Section 4.9.
            has(model, width=0, predictor="concat" if name == "mlcc3" else "cp")
        if row == "bilstm":
            has(model, within_type=False)
        if row in ("mlcc-1fc", "mlcc-2fc", "mlcc-cp"):
            has(model, width=0, predictor=row[5:], color_head="same")


@pytest.mark.parametrize("name", ["sat1", "sat2", "sat3"])
def test_sats_rows_have_the_settings_of_its_section_3(name):
    for (_, row), (config, model, objective) in resolved(name).items():
        terms = {key.removeprefix("weighted_"): x for key, x in objective.terms.items()}
        if config.model in ("sat", "type_aware", "sce", "csa"):
            has(config, batch_size=128, epochs=10, learning_rate=5e-5, negatives="one")
            has(config, examples="outfits" if config.model == "csa" else "pairs")
            has(model, width=128)
            assert ("vse" in terms) == (config.model in ("type_aware", "sce"))  # Table 1's "Text".
            assert ("mined_triplet" if config.model == "csa" else "triplet") in terms
        if config.model == "sat":
            has(config, backbone="vgg13", schedule="linear")
            has(model, distance="plain")
            assert terms == {
                "triplet": 1,
                "similarity": 5e-5,
                "mask_l1": 5e-4,
                "embedding_l2": 5e-4,
            }
        elif row == "s_val":
            has(config, backbone="resnet50", examples="items")
        else:
            cut = config.model in ("type_aware", "ocm_cf")
            has(config, backbone="resnet18_cut" if cut else "resnet18")
        if row == "ssl":
            has(config, outfit_share=0.05, loose_items=1024)
            assert terms["consistency"] == 0.1


@pytest.mark.parametrize("name", PUBLISHED)
def test_every_published_row_has_its_figures(name):
    with (ROOT / "experiments" / "published.csv").open() as file:
        figures = {(x["dataset"], x["split"], x["model"]): x for x in csv.DictReader(file)}
    table = TABLES[name]
    for dataset, row in resolved(name):
        for split in table.splits:
            found = figures[family(dataset), split, row]
            assert found["auc"] and bool(found["binary_auc"]) == dataset.startswith("evaluation3")


def test_a_papers_flagfile_gives_each_row_its_own_recipe():
    sat = ROOT / "experiments" / "sat" / "disjoint.cfg"
    published = resolved("sat2") | resolved("sat3")
    disjoint = {key: x for key, x in published.items() if key[0].endswith("/disjoint")}
    assert (
        resolved("satl", f"--flagfile={sat}")
        == resolved("satl", "--flagfile", str(sat))
        == disjoint
    )
    assert set(ROOT.glob("experiments/*/*.cfg")) == FLAGFILES
    for path in FLAGFILES:
        assert len(resolved("models", f"--flagfile={path}")) == len(TABLES["models"].rows)
    mlcc = ROOT / "experiments" / "mlcc" / "evaluation3.cfg"
    assert resolved("ablations", f"--flagfile={mlcc}") == resolved("mlcc7")


def test_a_setup_knows_whose_recipes_it_has_and_keeps_its_runs_apart():
    def only(table, *shared):
        with flagsaver.flagsaver(table=table):
            return setups(shared, ["mlcc"])[0]

    flagfile = f"--flagfile={ROOT / 'experiments/mlcc/evaluation3.cfg'}"
    assert only("ablations", flagfile, "--source", "x").description.endswith("the papers' recipes")
    real, trial = only("sat1"), only("sat1", "--dataset=polyvore_t")
    assert real.is_as_published and not trial.is_as_published
    assert len({real.folder, trial.folder, only("mlcc4").folder}) == 3


def test_flags_change_every_recipe_but_not_what_a_row_is(tmp_path):
    rows = resolved("sat2", "--dataset=sketches", "--epochs=2", "--satl")
    assert [(c.dataset, c.epochs, c.satl, c.backbone) for c, _, _ in rows.values()] == [
        ("sketches", 2, False, "vgg13"),
        ("sketches", 2, True, "vgg13"),
    ]
    assert not any(config.finetune for config, _, _ in resolved("mlcc4", recipes="ours").values())
    (tmp_path / "mine.cfg").write_text("--model=sat")
    with pytest.raises(InputError, match="leave out --model"):
        resolved("models", f"--flagfile={tmp_path / 'mine.cfg'}")


@pytest.fixture(scope="module")
def shrunk(places, tmp_path_factory):
    """Runs a script on a generated release, with its commands in this process."""
    folder = tmp_path_factory.mktemp("papers")
    releases.evaluation3(folder / "evaluation3")
    releases.polyvore_t(folder / "polyvore_t")
    for item, data in releases.pog(folder / "pog", "unused").items():
        releases.write(folder / "pog" / "photos" / f"{item}.jpg", data)
    releases.polyvore_outfits(polyvore := folder / "polyvore_outfits", as_parquet=False)
    shutil.copytree(polyvore / "disjoint", polyvore / "nondisjoint")

    def call(workdir, environment, *words):
        with contextlib.redirect_stdout(io.StringIO()) as out:
            assert main([*words, f"--workdir={workdir}", "--json"]) == 0
        return json.loads(out.getvalue())

    def run(script, table, **options):
        source = folder / family(TABLES[table].datasets[0]).partition("/")[0]
        small = ["--backbone=tiny", "--image_size=32", "--epochs=1", "--option=width:16"]
        small += [f"--photos={source / 'photos'}"] * (source.name == "pog")
        # Not `flagsaver`, which would also remove the flags of modules that training imports.
        with pytest.MonkeyPatch.context() as patch:
            for name, value in {
                "table": table,
                "out": str(folder / "out"),
                "seeds": 1,
                **options,
            }.items():
                patch.setattr(FLAGS[name], "value", value)
            patch.setattr(runner, "_call", call)
            script.main([f"--source={source}", *small])

    return run


@pytest.mark.slow
@pytest.mark.parametrize("name", PUBLISHED)
def test_a_table_runs_end_to_end(name, shrunk, capsys):
    shrunk(compare, name)
    table, out = TABLES[name], capsys.readouterr().out
    parts = len(table.datasets) * len(table.splits)
    assert out.count("with the papers' recipes, and --option=width:16") == parts
    for row in table.rows:  # Once measured, and once as published.
        assert out.count(f"\n| {row} | ") == 2 * parts


@pytest.mark.slow
def test_the_significance_table_runs_end_to_end(shrunk, capsys):
    shrunk(significance, "mlcc3", models=["mcn", "pooling"])
    assert "\n| mcn | pooling | " in capsys.readouterr().out


def test_a_table_says_whose_recipes_it_has(shrunk, capsys):
    shrunk(compare, "mlcc5", rows=["pooling"])
    out = capsys.readouterr().out
    assert "Table 5, on pog_five, with the papers' recipes, and --option=width:16" in out
    assert "| baselines/pooling.cfg, mlcc/pog.cfg |" in out and "| Measured, test2 |" in out
    assert "| pooling | 50.25 | 49.41 |" in out and "| pooling | 50.07 | 50.24 |" in out
    shrunk(compare, "mlcc5", rows=["pooling"], recipes="ours")
    out = capsys.readouterr().out
    assert "our recipes, not the papers'" in out and "| Published, with other recipes |" in out
