import collections
import json
import shutil

import pytest
import releases
from conftest import SHARED, TINY, needs_shared, web_server
from PIL import Image

from data_builders import make_builder
from data_builders.fetching import fetch
from data_builders.item_table import read_items
from data_builders.outfit_table import read_outfits
from data_builders.polyvore_outfits import read_split
from data_builders.sketches import Garment, clashes, drawn, grade
from neural_stylist_jax.data import loading, words


@pytest.fixture
def journey(cli, tmp_path):
    def prepare_train_evaluate(*data):
        data = [*data, f"--source={tmp_path / 'raw'}"]
        (prepared,) = cli.json("prepare", *data)
        cli("train", *data, *TINY, "--model=sat", f"--workdir={tmp_path / 'run'}")
        (result,) = cli.json("evaluate", f"--workdir={tmp_path / 'run'}")
        assert result["left_out"] == prepared["left_out"]
        with open(prepared["left_out_list"]) as file:
            assert len(file.readlines()) == sum(prepared["left_out"].values())
        tested = prepared["outfits"]["test"]  # Each gives one question or two, if it can.
        for name in ("auc", "accuracy", "fitb", "culprit"):
            assert tested / 2 <= result["details"][name]["count"] <= 2 * tested, name
        return prepared, result

    return prepare_train_evaluate


def test_evaluation3(journey, tmp_path, places):
    releases.evaluation3(tmp_path / "raw")
    prepared, result = journey("--dataset=evaluation3/release")
    assert prepared["outfits"] == {"train": 51, "validation": 6, "test": 2}
    assert prepared["left_out"] == {"items (no photo)": 1, "outfits (lacks an item)": 1}
    assert result["details"]["binary_accuracy"]["chance"] == 0.5
    dataset = loading.load("evaluation3", tmp_path / "raw", places.data)
    labels = {outfit.id: outfit.label for outfit in dataset.prepared.outfits}
    assert (labels["436321"], labels["200519201003"], labels["436323"]) == ("normal", "bad", "good")
    assert (
        len({dataset.canonical[n] for n, item in enumerate(dataset.items) if item.type == "shoes"})
        == 6
    )


def test_evaluation3_cut_to_the_papers_size_keeps_complete_outfits(monkeypatch, tmp_path, places):
    releases.evaluation3(tmp_path)
    counts = {"train": 35, "validation": 10, "test": 5}
    monkeypatch.setattr("data_builders.evaluation3._IN_PAPER", counts)
    release = make_builder("evaluation3/subset", tmp_path, data_dir=places.data).release
    assert collections.Counter(outfit.split for outfit in release.outfits) == counts
    assert [gap.reason for gap in release.left_out] == ["beyond the paper's count"] * 10


def test_pog_can_be_cut_to_five_items(tmp_path, places):
    for item, data in releases.pog(tmp_path, "unused").items():
        releases.write(tmp_path / "photos" / f"{item}.jpg", data)
    releases.write(tmp_path / "outfit_data.txt", "long,i9;i8;i7;i6;i5;i3;i2")
    options = {"data_dir": places.data, "photos": str(tmp_path / "photos")}
    whole, cut = (make_builder(name, tmp_path, **options).release for name in ("pog", "pog_five"))
    assert len(whole.outfits[0].items) == 7 and cut.outfits[0].items == whole.outfits[0].items[:5]


def test_polyvore_t(journey, tmp_path, cli):
    releases.polyvore_t(tmp_path / "raw")
    prepared, _ = journey("--dataset=polyvore_t")
    assert prepared["outfits"] == {"train": 39, "validation": 10, "test": 10}
    next((tmp_path / "raw").glob("train_*")).unlink()
    data = "--dataset=polyvore_t", f"--source={tmp_path / 'raw'}"
    assert (
        cli.json("evaluate", *data, f"--workdir={tmp_path / 'run'}")[0]["details"]["fitb"]["count"]
        == 10
    )
    assert "no training outfits" in cli.error(
        "train", *data, *TINY, f"--workdir={tmp_path / 'other'}"
    )


def test_polyvore_outfits_in_both_forms(journey, tmp_path, places):
    releases.polyvore_outfits(tmp_path / "raw", as_parquet=True)
    releases.polyvore_outfits(tmp_path / "zip", as_parquet=False)
    prepared, result = journey("--dataset=polyvore_outfits/disjoint")
    assert prepared["left_out"] == {
        "items (no photo)": 1,
        "outfits (lacks an item)": 1,
        "questions (lacks an item)": 3,
    }
    assert result["details"]["fitb"]["count"] == 9
    first, second = (
        make_builder("polyvore_outfits/disjoint", tmp_path / form, data_dir=places.data)
        for form in ("raw", "zip")
    )
    assert first.fingerprint == second.fingerprint
    assert all(
        int(q.answer) == int(q.items[0]) + 3 for q in first.release.questions if q.kind == "fitb"
    )


def test_pog_fetches_with_retries_and_only_once(journey, tmp_path, cli):
    asked = collections.Counter()

    def answer(path):
        item = path[1:]
        asked[item] += 1
        status = 404 if item == "i8" else 503 if (item, asked[item]) == ("i20", 1) else 200
        return status, b"<html>" if item == "i12" else photos[item]

    with web_server(answer) as address:
        photos = releases.pog(tmp_path / "raw", address)
        prepared, _ = journey("--dataset=pog")
    assert (asked["i20"], asked["i21"], asked["i0"]) == (2, 1, 0)
    lost = {
        "outfits (under 4 items)": 1,
        "items (no metadata)": 1,
        "items (no photo)": 2,
        "outfits (lacks an item)": 3,
    }
    assert prepared["left_out"] == lost
    assert set(prepared["outfits"]) == {"train", "validation", "test", "test2"}
    assert {"亚麻", "衬衫", "宽松"} <= set(
        json.loads((tmp_path / "run" / "run.json").read_text())["vocabulary"]
    )

    for item, data in photos.items():
        releases.write(tmp_path / "photos" / f"{item}.jpg", data)
    (local,) = cli.json(
        "prepare",
        "--dataset=pog",
        f"--source={tmp_path / 'raw'}",
        f"--photos={tmp_path / 'photos'}",
    )
    assert sum(local["outfits"].values()) == 58


def test_a_photo_that_arrives_late_does_not_disown_a_run(cli, tmp_path):
    late = {"i8"}
    with web_server(lambda path: (404 if path[1:] in late else 200, photos[path[1:]])) as address:
        photos = releases.pog(tmp_path / "raw", address)
        data, run = (
            ("--dataset=pog", f"--source={tmp_path / 'raw'}"),
            f"--workdir={tmp_path / 'run'}",
        )
        training = "train", *data, *TINY, "--model=sat", run
        before = cli.json(*training), cli.json("evaluate", run)
        late.clear()
        assert "items (no photo)" not in cli.json("prepare", *data)[0]["left_out"]
        shutil.rmtree(tmp_path / "run" / "model")  # As if it had been killed.
        assert (cli.json(*training), cli.json("evaluate", run)) == before
        assert "came after this run began" in cli.status("evaluate", run)[2]


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_fetcher_goes_through_a_proxy(scheme, shop, tmp_path, monkeypatch):
    photo, asked = (shop / "images" / "top-0.png").read_bytes(), []

    def tunnel(handler):
        asked.append(handler.path)
        handler.send_error(403)

    monkeypatch.setattr("http.server.BaseHTTPRequestHandler.do_CONNECT", tunnel, raising=False)
    with (
        web_server(lambda path: (404, b"")) as origin,
        web_server(lambda path: asked.append(path) or (200, photo)) as proxy,
    ):
        for name in ("no_proxy", "NO_PROXY", f"{scheme}_proxy"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(f"{scheme.upper()}_PROXY", proxy)
        host = origin.removeprefix("http://")
        paths, failed = fetch({"a": f"{scheme}://{host}/a.png"}, tmp_path)
    assert host in asked[0]
    assert "403" in failed["a"] if scheme == "https" else paths["a"].read_bytes() == photo


@pytest.mark.parametrize(
    ("dataset", "expected"),
    [
        ("catalog", "Missing: items.csv"),
        ("evaluation3", "Missing: outfit, Cmt_ALL"),
        ("pog", "Missing: outfit_data.txt, item_data.txt"),
        (
            "polyvore_outfits",
            "Missing: polyvore_item_metadata.json, nondisjoint/train.json, images",
        ),
        ("polyvore_t", "plain Maryland Polyvore"),
    ],
)
def test_a_wrong_source_shows_the_expected_tree(cli, tmp_path, dataset, expected):
    (tmp_path / "train_no_dup.json").write_text("[]")
    message = cli.error("prepare", f"--dataset={dataset}", f"--source={tmp_path}")
    assert expected in message
    assert "Expected:\n" in message


def test_sketches_follow_their_rules_and_share_no_items(sketches):
    from data_builders.drawing import COLORS, SHAPES

    def garment(name):
        item = sketches.items[sketches.number[name]]
        pattern, color, shape = words.split_words(item.title)
        style = next(style for style, entry in SHAPES[item.type].items() if entry[0] == shape)
        return Garment(
            name, item.type, style, next(f for f in COLORS if color in COLORS[f]), pattern
        )

    for outfit in sketches.prepared.outfits:
        worn = [garment(name) for name in outfit.items]
        assert grade(worn) == outfit.label
        assert clashes(worn) == [outfit.factor] * (outfit.label == "bad")
        assert not clashes([g for g in worn if g.id != outfit.culprit])
    train, test = (
        {item for o in sketches.split(split) for item in o.items} for split in ("train", "test")
    )
    assert not train & test


@needs_shared
def test_the_real_polyvore_t_lists(places):
    builder = make_builder("polyvore_t", SHARED / "polyvore" / "polyvore-t", data_dir=places.data)
    assert collections.Counter(outfit.split for outfit in builder.read().outfits) == {
        "validation": 1196,
        "test": 2463,
    }
    assert collections.Counter(outfit.split for outfit in builder.release.outfits) == {
        "validation": 4,
        "test": 26,
    }


@needs_shared
@pytest.mark.parametrize(("variant", "count"), [("disjoint", 3000), ("nondisjoint", 5000)])
def test_the_real_polyvore_outfits_questions(variant, count):
    outfits, questions = read_split(SHARED / "polyvore" / "polyvore-outfits" / variant, "valid")
    blanks, whole = (
        [q for q in questions if q.kind == "fitb"],
        {frozenset(o.items) for o in outfits},
    )
    assert len(outfits) == len(blanks) == count
    assert all({*q.items, q.answer} in whole for q in blanks)
    assert all(q.candidates[0] == q.answer for q in blanks) == (variant == "nondisjoint")


@needs_shared
def test_mango_in_the_polyvore_t_layout_gives_the_same_outfits_and_photos(tmp_path):
    source = SHARED / "mango" / "five_slot"
    listed = {entry.item.id: entry for entry in read_items(source / "items.csv")}
    lists, given = collections.defaultdict(dict), {}
    for outfit in read_outfits(source / "outfits.csv", {i: x.item for i, x in listed.items()}):
        (tmp_path / "images" / outfit.id).mkdir(parents=True)
        slots = lists[outfit.split.replace("validation", "valid")][outfit.id] = {}
        given[outfit.id] = outfit.split, [listed[item].path.read_bytes() for item in outfit.items]
        for index, entry in enumerate(map(listed.get, outfit.items), 1):
            slot = {"top": "upper", "dress": "upper", "shoes": "shoe"}.get(
                entry.item.type, entry.item.type
            )
            slots[slot] = {"index": index, "name": entry.item.title}
            (tmp_path / "images" / outfit.id / f"{index}.jpg").symlink_to(entry.path.resolve())
    for split, content in lists.items():
        releases.write(tmp_path / f"{split}_no_dup_with_category_3more_name.json", content)

    prepared = loading.prepare("polyvore_t", tmp_path, tmp_path / "data")
    photos = {item.id: prepared.read_photo(item.photo) for item in prepared.items}
    assert {x.id: (x.split, [photos[i] for i in x.items]) for x in prepared.outfits} == given


def test_a_run_keeps_its_sketches_when_pillow_compresses_them_otherwise(tmp_path, monkeypatch):
    first = loading.prepare("sketches/small", "", tmp_path / "kept")
    save = Image.Image.save
    monkeypatch.setattr(Image.Image, "save", lambda *given, **_: save(*given, compress_level=1))
    monkeypatch.setattr("data_builders.sketches.drawn", drawn.__wrapped__)  # As a new process.
    assert loading.prepare("sketches/small", "", tmp_path / "new").fingerprint != first.fingerprint
    kept, new = (
        loading.prepare_again("sketches/small", "", tmp_path / name, first.fingerprint)
        for name in ("kept", "new")
    )
    assert kept.items == first.items
    assert (new.fingerprint, new.outfits) == (first.fingerprint, first.outfits)
    folded = loading.prepare_again("sketches/small", "", tmp_path / "new", first.fingerprint, 0)
    assert folded.fingerprint != first.fingerprint
