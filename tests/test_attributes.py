"""`--features`: columns of the item table as inputs."""

import random
import shutil

import numpy as np
import pytest
from conftest import TINY, write_csv
from PIL import Image

from neural_stylist_jax import Config, InputError, Stylist, evaluate, load_data, train
from neural_stylist_jax.data import attributes
from neural_stylist_jax.inference.scoring import Scorer
from neural_stylist_jax.models import MODELS
from neural_stylist_jax.training.starting import first_weights

SMALL = {"backbone": "tiny", "image_size": 32, "views": 0, "model": "sat", "epochs": 10}


def cells(*texts):
    return [(str(n), {"c": text}) for n, text in enumerate(texts)]


def test_categories_ignore_case_and_leave_out_the_rare_and_the_new():
    column = attributes.fit("c", cells("Wool", "wool ", "silk", "SILK", "hemp", "", "38"))
    assert column.values == ["silk", "wool"]
    assert column.positions(cells("WOOL", "silk", "hemp", "N/A")).tolist() == [1, 0, -1, -1]
    assert column.extended(cells("denim", "denim", "silk")).values == ["silk", "wool", "denim"]


def test_numbers_lie_between_those_of_training_however_they_are_typed():
    column = attributes.fit("c", cells("10", "20,00 €", "$40.0", ""))
    assert column.values == [10, 20, 40]
    assert column.positions(cells("３０", "5", "99", "")).tolist() == [1.5, 0, 2, -1]
    many = attributes.fit("c", cells(*map(str, range(301))))
    assert many.values == pytest.approx(list(range(0, 301, 20)))
    with pytest.raises(
        InputError, match="item '20': its c is '1,299', which is not clearly a number"
    ):
        attributes.fit("c", cells(*map(str, range(20)), "1,299"))
    for unclear in (
        ("10", "10", "1,299"),
        ("999,00 €", "1.299 €"),
        ("9,50", "1.299"),
        ("5", "6", "7 kg"),
    ):
        with pytest.raises(InputError, match="not clearly a number"):
            attributes.fit("c", cells(*unclear))
    with pytest.raises(InputError, match="no two training items share"):
        attributes.fit("c", cells("a", "b"))


@pytest.fixture(scope="module")
def by_line(tmp_path_factory):
    """Outfits keep to one line and one price band, which no photo shows."""
    folder, rng = tmp_path_factory.mktemp("by_line"), random.Random(0)
    items, outfits = (
        [("item_id", "image", "type", "Product Line", "price")],
        [("outfit_id", "item_id")],
    )
    for n in range(300):
        line, band = rng.choice("abc"), rng.choice((20, 200))
        for kind in ("top", "bottom"):
            name = f"{kind}-{n}"
            photo = Image.new("RGB", (24, 24), "white")
            photo.paste(tuple(rng.choices(range(200), k=3)), (6, 6, 18, 18))
            photo.save(folder / f"{name}.png")
            items.append((name, f"{name}.png", kind, line, f"{band * rng.uniform(1, 2):.2f}"))
            outfits.append((n, name))
    write_csv(folder / "items.csv", items)
    write_csv(folder / "outfits.csv", outfits)
    return folder


@pytest.fixture(scope="module")
def runs(by_line, places, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    for name, features in (("plain", ()), ("told", ("product line, price",))):
        train(Config(source=str(by_line), features=features, **SMALL), folder / name, places)
    return folder


def test_compare_shows_what_the_columns_gain(cli, runs):
    (found,) = cli.json("compare", runs / "plain", runs / "told")
    auc = found["metrics"]["auc"]
    assert auc["baseline"] < 0.65 and auc["value"] > 0.85 and auc["interval"][0] > 0.05
    assert auc["value"] == evaluate(runs / "told")["auc"]


def test_items_without_the_columns_still_score(runs, by_line, tmp_path, capsys):
    stylist = Stylist.load(runs / "told")
    items = stylist.index(by_line / "items.csv")
    told = stylist.score(["top-0", "bottom-0"], items)["score"]
    bare = stylist.score({"top": by_line / "top-0.png", "bottom": by_line / "bottom-0.png"})[
        "score"
    ]
    source = shutil.copytree(by_line, tmp_path / "shop")
    table = (source / "items.csv").read_text().replace("Product Line,price", "x,y")
    (source / "items.csv").write_text(table)
    same = stylist.score(["top-0", "bottom-0"], stylist.index(source / "items.csv"))["score"]
    assert same == pytest.approx(bare, abs=1e-5) and abs(told - bare) > 0.01
    assert "has no column product_line, price" in capsys.readouterr().err
    assert evaluate(runs / "told", source=str(source))["auc"] < 0.7


def test_a_mistyped_column_is_named(cli, by_line, tmp_path):
    status, _, err = cli.status(
        "train", f"--source={by_line}", *TINY, "--features=prize", f"--workdir={tmp_path}"
    )
    assert status == 1 and "Did you mean 'price'" in err
    assert "does not use --features" in cli.error(
        "train", "--dataset=sketches/small", "--features=price", f"--workdir={tmp_path}"
    )


def test_a_plugin_model_sees_them_by_name(by_line, places, monkeypatch):
    class Watching(MODELS["sat"]):
        def embed(self, items, train):
            seen.update({name: x.shape[1] for name, x in items.attributes.items()})
            return super().embed(items, train)

    seen = {}
    monkeypatch.setitem(MODELS, "sat", Watching)
    first_weights(
        load_data(Config(source=str(by_line), features=("price", "product_line"), **SMALL)), None
    )
    assert seen == {"price": 16, "product_line": 3}


@pytest.mark.parametrize("parent", ["plain", "told"])
def test_a_new_season_may_add_columns_and_categories(parent, runs, by_line, places, tmp_path):
    source = shutil.copytree(by_line, tmp_path / "shop")
    (source / "items.csv").write_text((by_line / "items.csv").read_text().replace(",a,", ",new,"))
    config = Config(source=str(source), init_from=str(runs / parent), features=("product_line",))
    data = load_data(config, places)
    assert data.plan.manifest.attributes[0].values[-1] == "new"
    grown = Scorer(data.plan.manifest.network, first_weights(data, None).variables("network"), {})
    old, needed = data.plan.parent, np.sort(data.plan.sample)
    known = attributes.positions(old.manifest.attributes, data.plan.dataset.cells(range(600)))
    items = data.encoded(None, needed)
    before, after = (
        old.scorer.embed(items._replace(attributes=known), needed),
        grown.embed(items, needed),
    )
    np.testing.assert_allclose(after.embeddings["item"], before.embeddings["item"], atol=1e-5)
