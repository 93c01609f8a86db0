"""Nothing but the clothes may tell a real outfit from a drawn one, or a test from training."""

import json
import random

import pytest
from conftest import write_csv
from PIL import Image

from data_builders import drawing
from data_builders.records import Question
from neural_stylist_jax import Config, evaluate, train
from neural_stylist_jax.data import loading
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.evaluation.caveats import caveats
from neural_stylist_jax.evaluation.questions import make_questions
from neural_stylist_jax.runs.run import Run

KINDS = "top", "bottom", "bag"
SPLITS = "train", "validation", "test"
SMALL = {"model": "sat", "backbone": "tiny", "image_size": 32, "epochs": 1, "views": 0}


def write_shop(folder, sizes=("S",), splits=()):
    """Outfits by chance. Each wears its top in all the `sizes`, which share a photo."""
    folder.mkdir()
    rng, items = random.Random(0), [("item_id", "image", "type")]
    for kind in KINDS:
        for n in range(20):
            rgb = tuple(rng.randrange(256) for _ in "rgb")
            photo = drawing.draw(kind, "casual", rgb, "plain", rng)
            (folder / f"{kind}{n}.png").write_bytes(photo)
            items += [(f"{kind}{n}{size}", f"{kind}{n}.png", kind) for size in sizes]
    worn = [("outfit_id", "item_id", "split")]
    for n in range(200):
        top, *others = (f"{kind}{rng.randrange(20)}" for kind in KINDS)
        ids = [*(top + size for size in sizes), *(item + sizes[0] for item in others)]
        worn += [(n, item, splits[n % len(splits)] if splits else "") for item in ids]
    write_csv(folder / "items.csv", items)
    write_csv(folder / "outfits.csv", worn)
    return folder


def save_again(folder):
    for path in folder.glob("*.png"):
        Image.open(path).copy().save(path, compress_level=9)


def test_two_sizes_of_one_top_count_once(tmp_path, places):
    shops = write_shop(tmp_path / "one", "S", SPLITS), write_shop(tmp_path / "two", "SM", SPLITS)
    with (shops[1] / "outfits.csv").open("a") as file:
        file.write("alone,top0S,train\nalone,top0M,train\n")
    plain, sized = (loading.load("catalog", shop, places.data) for shop in shops)
    assert sized.prepared.outfits == plain.prepared.outfits
    assert loading.left_out(sized)["outfits (one item, several ids)"] == 1

    given = [
        Question("compatibility", "test", ("top0S", "top0M", "bag0S"), "compatible"),
        Question("fitb", "test", ("top0M", "bag0S"), "top0S", ("top0S", "top1S")),
        Question("diagnosis", "test", ("top0S", "top0M", "bag0S"), "top0M"),
    ]
    asked = make_questions(sized, "test", given=given)
    assert [x.shape[1] for x in (asked.outfits, asked.blanks, asked.spoiled)] == [2, 1, 2]
    assert asked.culprits[0] == asked.spoiled[0, 0]


def test_an_outfit_of_one_item_moves_no_other_between_folds(tmp_path, places, monkeypatch):
    shop = write_shop(tmp_path / "shop", "SM", ["train"])
    with (shop / "outfits.csv").open("a") as file:
        file.write("alone,top0S,train\nalone,top0M,train\n")
    prepared = loading.prepare("catalog", shop, places.data)
    splits = {x.id: x.split for x in Dataset(prepared, fold=0).prepared.outfits}
    monkeypatch.setattr(Dataset, "distinct", lambda self, items: items)  # As 0.1.0 had it.
    before = {x.id: x.split for x in Dataset(prepared, fold=0).prepared.outfits}
    del before["alone"]
    assert splits == before


def test_photos_that_were_saved_again_bring_no_training_outfit_into_the_test(tmp_path, places):
    shop, run, answers = write_shop(tmp_path / "shop"), tmp_path / "run", tmp_path / "answers"
    train(Config(source=str(shop), **SMALL), run, places)
    trained = {x.id for x in loading.load("catalog", shop, places.data).split("train")}
    save_again(shop)
    moved = trained & {x.id for x in loading.load("catalog", shop, places.data).split("test")}
    report = evaluate(run, source=shop, predictions=answers, places=places)
    tested = {json.loads(line)["outfit_id"] for line in answers.read_text().splitlines()}
    assert moved and tested and not tested & trained
    assert report["left_out"]["outfits (the ids and titles of a training outfit)"] >= len(moved)


@pytest.mark.parametrize("splits", [["test"], ["train", "test"]])
def test_another_shop_with_the_same_ids_keeps_the_splits_that_it_names(splits, tmp_path, places):
    ours = loading.load("catalog", write_shop(tmp_path / "ours"), places.data)
    save_again(theirs := write_shop(tmp_path / "theirs", splits=splits))
    alone = loading.load("catalog", theirs, places.data)
    after = Dataset(alone.stored, trained=ours.training_keys.tolist())
    assert after.split("test") == alone.split("test") != []


def test_what_makes_a_test_easy_is_said(tmp_path, places, capsys):
    shop, run = write_shop(tmp_path / "shop"), tmp_path / "run"
    train(Config(source=str(shop), **SMALL), run, places)
    data = loading.load("catalog", shop, places.data)
    tested = [set(x.items) for x in data.split("test")]
    near = sum(any(len(x & set(y.items)) == 2 for y in data.split("train")) for x in tested)
    evaluate(run, places=places)
    assert f"{near} of its {len(tested)} outfits are training outfits" in capsys.readouterr().err
    apart = loading.load("catalog", shop, places.data, disjoint=True)
    (said,) = caveats(Run.open(run), apart, "test", disjoint=True)
    assert said.startswith("despite --disjoint, this run has seen")


def test_items_of_a_splits_own_need_no_caveat(run, sketches):
    assert caveats(Run.open(run), sketches, "test", disjoint=True) == []
