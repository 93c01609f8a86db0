"""Types from the photo, familiarity, and the refusal of what is no garment."""

import base64
import random
import shutil

import numpy as np
import pytest
from conftest import on_floor, saved, write_csv
from fastapi.testclient import TestClient
from PIL import Image, ImageDraw

from data_builders import drawing
from neural_stylist_jax import Config, InputError, Stylist, evaluate, train
from neural_stylist_jax.service.app import make_app

NAMES = {"top": "oberteil", "bottom": "unterteil", "shoes": "schuhe", "bag": "tasche"}
BLANK = Image.new("RGB", (300, 400), (200, 30, 30))
NOISE = Image.fromarray(np.random.default_rng(0).integers(256, size=(200, 200, 3), dtype=np.uint8))


@pytest.fixture(scope="module")
def german(shop, tmp_path_factory):
    folder = shutil.copytree(shop, tmp_path_factory.mktemp("german") / "shop")
    table = (folder / "items.csv").read_text()
    for ours, theirs in NAMES.items():
        table = table.replace(f",{ours},", f",{theirs},")
    (folder / "items.csv").write_text(table)
    return folder


@pytest.fixture(scope="module")
def trained(german, places, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    small = {"backbone": "tiny", "image_size": 48, "option": ("width:16", "hidden:32")}
    train(Config(source=str(german), finetune=True, epochs=12, **small), folder, places)
    return folder


@pytest.fixture(scope="module")
def judge(trained):
    return Stylist.load(trained)


@pytest.fixture(scope="module")
def unseen(sketches, shop):
    """Photos of the test split, with their types."""
    worn = sorted({item for outfit in sketches.split("test") for item in outfit.items})
    return {shop / "images" / f"{item}.png": NAMES[item.split("-")[0]] for item in worn}


@pytest.fixture
def outfit(judge, unseen):
    """A photo of each type that the run gets right. How often it does has a test of its own."""
    guesses = zip(unseen, judge.describe(list(unseen)), strict=True)
    right = {unseen[path]: path for path, found in guesses if found["type"] == unseen[path]}
    assert len(right) == len(NAMES)
    return list(right.values())


def test_types_are_guessed_under_the_catalogues_own_names(judge, unseen):
    found = judge.describe(list(unseen))
    right = [x["type"] == kind for x, kind in zip(found, unseen.values(), strict=True)]
    assert np.mean(right) > 0.6  # Chance is 0.25, and this backbone has seen a hundred drawings.
    assert all(x["type_guessed"] and x["instead"] is None for x in found)


def test_colours_are_named_without_a_text_tower(judge, shop, sketches):
    names = {"red": "red", "blue": "blue", "green": "green", "yellow": "yellow", "black": "black"}
    plain = [i for i in sketches.items if "plain" in i.title and set(i.title.split()) & set(names)]
    found = judge.describe([shop / "images" / f"{item.id}.png" for item in plain])
    right = [x["color"] in item.title.split() for x, item in zip(found, plain, strict=True)]
    assert len(right) > 10 and np.mean(right) > 0.9


def test_a_given_type_wins_and_only_a_guess_is_marked(judge, outfit):
    first, second = judge.score([("schuhe", outfit[0]), outfit[1].read_bytes()])["items"]
    assert (first["type"], first["type_guessed"]) == ("schuhe", False)
    assert (second["item_id"], second["type_guessed"]) == ("photo-2", True)
    typed = [(item["type"], item["item_id"]) for item in judge.score(outfit)["items"]]
    assert judge.score(list(map(str, outfit)))["score"] == judge.score(typed)["score"]


def test_beside_a_catalogue_a_text_never_names_a_file(judge, german, outfit):
    items = judge.index(german / "items.csv")
    with pytest.raises(InputError, match="unknown item"):
        judge.score([items.entries[0].id, str(outfit[0])], items)
    assert len(judge.score([items.entries[0].id, outfit[0]], items)["items"]) == 2


def test_own_photos_are_familiar_and_strange_ones_are_not(judge, unseen):
    own = [x["familiarity"] for x in judge.describe(list(unseen))]
    scribbles, rng = [], random.Random(0)
    for _ in range(8):
        picture = Image.new("RGB", (128, 128), "purple")
        for color in ("lime", "cyan", "black") * 4:
            ImageDraw.Draw(picture).line([rng.randrange(128) for _ in range(4)], color, 9)
        scribbles.append(saved(picture))
    assert np.median(own) == 1
    assert np.median([x["familiarity"] for x in judge.describe(scribbles)]) < 0.9


def test_an_unfamiliar_photos_score_does_not_depend_on_its_company(judge, unseen):
    photos = [saved(on_floor(Image.open(path), (150, 40, 60))) for path in unseen]
    crowd = judge.photos(photos)
    alone = judge.score([photos[3], photos[-1]])["score"]
    assert judge.score(crowd.take([3, len(crowd) - 1]))["score"] == pytest.approx(alone, abs=1e-5)


def test_training_reports_what_evaluate_finds(trained, judge, places):
    found = evaluate(trained, split="validation", places=places)
    assert judge.run.validation == pytest.approx({name: found[name] for name in ("auc", "fitb")})


def test_loose_photos_of_nothing_are_refused_by_name(cli, trained, outfit, tmp_path):
    BLANK.save(blank := tmp_path / "wall.jpg")
    NOISE.save(noise := tmp_path / "static.png")
    message = cli.error("score", f"--workdir={trained}", outfit[0], f"oberteil={blank}", noise)
    assert "wall.jpg shows no garment: it looks like a blank" in message
    assert "static.png shows no garment: it looks like noise" in message


@pytest.mark.parametrize("form", ["folder", "table"])
def test_a_flat_folder_or_a_table_without_types(form, cli, trained, outfit, unseen, tmp_path):
    names = [f"IMG_{n}.png" for n in range(5)]
    for name, path in zip(names, outfit, strict=False):
        shutil.copy(path, tmp_path / name)
    BLANK.save(tmp_path / names[4])
    write_csv(tmp_path / "items.csv", [("item_id", "image"), *zip(names, names, strict=True)])
    source = tmp_path if form == "folder" else tmp_path / "items.csv"
    common, file = (f"--workdir={trained}", f"--items={source}"), tmp_path / "vectors"
    found = cli.json("describe", *common, f"--embeddings={file}")
    assert [x["item_id"] for x in found] == names
    assert [x["type"] for x in found] == [*(unseen[path] for path in outfit), None]
    stored = np.load(file)
    assert stored["item_id"].tolist() == names[:4] and stored["embedding"].shape == (4, 96)
    assert "no garment" in cli("describe", *common)

    status, out, err = cli.status("complete", *common, names[0], "--count=1")
    assert status == 0 and out.count("(type guessed") == 4
    assert "left out 1 with no garment: 'IMG_4.png' (a blank)" in err
    for command in ("score", "recommend"):
        assert "IMG_4.png shows no garment" in cli.error(command, *common, names[0], names[4])
    worn = [("a", names[0]), ("a", names[4]), ("b", names[0]), ("b", names[1])]
    write_csv(table := tmp_path / "outfits.csv", [("outfit_id", "item_id"), *worn])
    status, out, err = cli.status("score", *common, f"--outfits={table}")
    assert out.startswith("b: ") and "outfits: left out 1: 'a' (IMG_4.png shows no" in err


def test_subfolders_are_types_if_most_of_them_name_one(judge, outfit, unseen, tmp_path):
    def indexed(*folders):
        for folder in folders:
            (tmp_path / folder).mkdir()
            shutil.copy(outfit[0], tmp_path / folder / "a.png")
        return [(entry.type, entry.type_guessed) for entry in judge.index(tmp_path).entries]

    assert indexed("Schuhe", "hats") == [("schuhe", False)]
    assert [x["type"] for x in judge.describe(tmp_path)] == ["schuhe", "hats"]
    guessed = judge.describe(outfit[0])[0]["type"], True
    assert indexed("summer") == [("schuhe", False), guessed, guessed]


def test_a_file_name_may_hold_an_equals_sign(cli, trained, outfit, tmp_path):
    odd = shutil.copy(outfit[0], tmp_path / "w=400.png")
    (result,) = cli.json("score", f"--workdir={trained}", odd, outfit[1])
    assert result["items"][0]["item_id"] == str(odd)


def test_an_upload_needs_no_type(judge, german, outfit, unseen):
    client = TestClient(make_app(judge, judge.index(german / "items.csv"), local=False))
    files = {"a": outfit[0].read_bytes(), "b": outfit[1].read_bytes(), "c": saved(NOISE)}
    uploads = [{"item_id": n, "photo": base64.b64encode(x).decode()} for n, x in files.items()]
    described = client.post("/api/describe", json={"uploads": uploads}).json()
    assert [x["type"] for x in described] == [unseen[outfit[0]], unseen[outfit[1]], None]
    scored = client.post("/api/score", json={"outfit": ["a", "b"], "uploads": uploads}).json()
    assert scored == judge.score(judge.photos([files["a"], files["b"]], ["a", "b"]))
    refused = client.post("/api/score", json={"outfit": ["a", "c"], "uploads": uploads})
    assert (refused.status_code, refused.json()["detail"][:18]) == (422, "c shows no garment")


def test_a_catalogue_of_swatches_accepts_swatches(german, places, tmp_path):
    source, rng = shutil.copytree(german, tmp_path / "shop"), random.Random(0)
    for path in (source / "images").iterdir():
        Image.new("RGB", (20, 20), tuple(rng.choices(range(256), k=3))).save(path)
    small = {"backbone": "tiny", "image_size": 32, "epochs": 1, "views": 8, "model": "sat"}
    train(Config(source=str(source), **small), tmp_path / "run", places)
    found = Stylist.load(tmp_path / "run").describe([saved(BLANK), saved(NOISE)])
    assert [x["instead"] for x in found] == [None, "noise"]


def test_a_format_1_run_says_why_it_cannot_guess(stylist, outfit):
    with pytest.raises(InputError, match="cannot guess a type. Train it again"):
        stylist.score(outfit)
    assert stylist.describe([("top", outfit[0])])[0]["familiarity"] is None


def receipt():
    picture, rng = Image.new("RGB", (300, 420), (90, 70, 50)), random.Random(0)
    pen = ImageDraw.Draw(picture)
    pen.rectangle((50, 10, 250, 410), "white")
    for n, name in enumerate(["CORNER SHOP", *["MILK", "BREAD", "EGGS", "TEA"] * 4, "TOTAL"]):
        pen.text((62, 22 + 21 * n), f"{name:<16}{rng.uniform(1, 9):.2f}", "black", font_size=15)
    return picture


def test_with_siglip_drawings_pass_a_receipt_does_not_and_scoring_loads_no_text_tower(
    german, unseen, places, siglip, tmp_path, monkeypatch
):
    source, run = shutil.copytree(german, tmp_path / "shop"), tmp_path / "run"
    header, *rows = (source / "outfits.csv").read_text().splitlines()
    few = [row for row in rows if int(row.split(",")[0].split("-")[1]) < 16]
    (source / "outfits.csv").write_text("\n".join([header, *few]))
    unseen = dict(list(unseen.items())[::3])
    small = {"epochs": 1, "views": 8, "option": ("width:16", "hidden:32")}
    train(Config(source=str(source), **small), run, places)
    monkeypatch.setattr("neural_stylist_jax.backbones.text.TextTower", None)
    *drawings, other = Stylist.load(run).describe([*unseen, saved(receipt())])
    assert [x["type"] for x in drawings] == list(unseen.values())
    assert (other["type"], other["instead"]) == (None, "a receipt")
    tee = drawing.draw("top", "casual", (205, 50, 50), "striped", random.Random(0))
    assert "is the red striped " in Stylist.load(run).diagnose([tee, tee])["reason"]
