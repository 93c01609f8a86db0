"""A score belongs to the clothes: outlines, restaged views, and runs that ignore a backdrop."""

import dataclasses
import io
import json
import random
import shutil

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import ROOT, on_floor, saved, write_csv
from PIL import Image, ImageDraw
from sklearn.metrics import roc_auc_score

from data_builders import drawing
from neural_stylist_jax import Config, InputError, Stylist, evaluate, load_data, train
from neural_stylist_jax.cli import flags
from neural_stylist_jax.data import outlines, palettes, restaging, views
from neural_stylist_jax.data.photos import Preprocessing
from neural_stylist_jax.layers import correction, hardware
from neural_stylist_jax.runs import recipes
from neural_stylist_jax.runs.manifest import Manifest
from neural_stylist_jax.training import inheriting
from neural_stylist_jax.training.planning import make_plan
from neural_stylist_jax.training.starting import first_weights

FLOORS = [(120, 85, 55), (60, 110, 70), (150, 40, 60), (70, 70, 75)]
SMALL = {"backbone": "tiny", "image_size": 32, "epochs": 1}


def drawn(kind="top", rgb=(50, 100, 205)):
    return Image.open(io.BytesIO(drawing.draw(kind, "casual", rgb, "plain", random.Random(0))))


@pytest.mark.parametrize("floor", FLOORS)
@pytest.mark.parametrize("kind", ["top", "bottom", "shoes"])
def test_the_palette_finds_the_garment_on_a_floor(kind, floor):
    palette = Preprocessing(32)(saved(on_floor(drawn(kind), floor)))[1]
    np.testing.assert_allclose(255 * palettes.to_rgb(palette)[0], (50, 100, 205), atol=25)
    assert palette[0, 4] > 0.6


def test_framing_ignores_the_margin_and_keeps_proportions():
    def framed(size, corner):
        photo = Image.new("RGB", size, (235, 235, 230))
        ImageDraw.Draw(photo).rectangle((*corner, corner[0] + 60, corner[1] + 180), "navy")
        return Preprocessing(64)(saved(photo))[0][..., 0] < 100

    tight, loose = framed((90, 210), (15, 15)), framed((400, 300), (260, 40))
    assert (tight != loose).mean() < 0.06
    for garment in (tight, loose):
        assert garment.any(1).sum() / garment.any(0).sum() == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize("size", [(1, 1), (2, 300), (300, 1), (40, 40), (700, 500)])
@pytest.mark.parametrize("view", restaging.VIEWS)
def test_any_picture_can_be_restaged_and_framed(view, size):
    noise = np.random.default_rng(0).integers(256, size=(*size[::-1], 3), dtype=np.uint8)
    blanks = [Image.new("RGB", size, color) for color in ("white", "black")]
    for seed, picture in enumerate([*blanks, Image.fromarray(noise), drawn().resize(size)]):
        pixels, palette, _ = Preprocessing(32)(
            saved(picture), change=lambda image, seed=seed: restaging.restage(view, seed, image)
        )
        assert pixels.shape == (32, 32, 3) and palette[0, 4] > 0


def test_views_follow_their_seed_and_keep_the_garment():
    first, again, other = (restaging.restage("home", seed, drawn()) for seed in (1, 1, 2))
    assert first == again != other
    for seed in range(10):
        view = restaging.restage("home", seed, drawn())
        red, _, blue = view.getpixel((view.width // 2, view.height // 2))
        assert blue > red + 60 and np.asarray(view)[:8].min() < 245


@pytest.mark.parametrize("backdrop", [(20, 20, 20), (128, 128, 128), (250, 220, 120)])
def test_a_flat_backdrop_of_any_colour_is_a_studios(backdrop):
    photo = Image.new("RGB", (200, 300), backdrop)
    ImageDraw.Draw(photo).ellipse((50, 60, 150, 240), (50, 100, 205))
    view = np.asarray(restaging.restage("white", 0, photo))
    assert (abs(view.astype(int) - backdrop).max(-1) < 10).mean() < 0.03


def test_a_photo_in_clutter_is_never_cut_out():
    photo = on_floor(drawn(), FLOORS[0])
    assert not outlines.find(photo).plain
    for view in restaging.VIEWS:
        red, green, blue = np.asarray(restaging.restage(view, 0, photo))[:6].mean((0, 1))
        assert red > green > blue


def test_the_correction_removes_a_shift_and_leaves_photos_alone():
    rng = np.random.default_rng(0)
    photos = rng.standard_normal((20_000, 16), np.float32) * np.float32(np.arange(16) > 0)[None]
    restaged = photos + 3 * np.eye(16, dtype=np.float32)[:1]
    fitted = {"batch_stats": correction.fit(photos, restaged)}
    for features in (photos, restaged):
        np.testing.assert_allclose(
            correction.Correction().apply(fitted, jnp.asarray(features)), photos, atol=0.1
        )


def test_views_are_bounded_even_cached_and_of_training_items(shop, places, monkeypatch):
    config = Config(source=str(shop), views=20, seed=7, **SMALL)
    data = load_data(config, places)
    assert np.bincount(data.types[data.restaged]).tolist() == [5] * 4
    assert np.isin(data.restaged, data.plan.dataset.worn).all()
    shown = np.concatenate([batch.inputs for batch in data.batches])
    is_view = (shown[:, None] == data.rows.take("inputs", data.view_rows)).all(-1).any(1)
    assert 0 < is_view.mean() < 0.5
    monkeypatch.setattr(restaging, "restage", lambda *_: pytest.fail("restaged again"))
    first_weights(load_data(config, places), None)
    (photo,) = data.plan.dataset.photos(data.restaged[:1])
    tested = {views.restaged(photo, view, "test").digest for view in restaging.VIEWS}
    assert views.for_training(photo).digest not in tested


def test_a_catalogue_with_busy_backdrops_is_not_cropped(run, shop, places, tmp_path, capsys):
    source = shutil.copytree(shop, tmp_path / "street")
    for n, path in enumerate((source / "images").iterdir()):
        on_floor(Image.open(path), FLOORS[n % 4]).save(path)
    framings = [
        make_plan(Config(source=str(s), **SMALL), places).config.framing for s in (shop, source)
    ]
    assert framings == ["garment", "squash"]
    evaluate(run, dataset="catalog", source=str(source), restage="home", places=places)
    assert "only margins and light change" in capsys.readouterr().err


def test_a_new_season_keeps_the_framing_views_and_correction(run, shop, places, tmp_path):
    child = make_plan(Config(source=str(shop), init_from=str(run)), places).config
    assert (child.framing, child.views) == ("squash", 4096)
    train(Config(source=str(shop), model="sat", views=40, **SMALL), tmp_path, places)
    assert make_plan(Config(source=str(shop), init_from=str(tmp_path)), places).config.views == 40
    data = load_data(Config(source=str(shop), init_from=str(tmp_path), views=4), places)
    np.testing.assert_array_equal(
        first_weights(data, None).stats["network"]["correction"]["down"],
        data.plan.parent.scorer.variables["batch_stats"]["correction"]["down"],
    )


@pytest.mark.parametrize("path", sorted(ROOT.glob("experiments/*/*.cfg")), ids=lambda p: p.stem)
def test_the_papers_recipes_neither_restage_nor_crop(path):
    values = flags.define()
    flags.parse(values, [f"--flagfile={path}"])
    assert (values.views, values.framing) == (0, "squash")


@pytest.fixture(scope="module")
def palette_shop(tmp_path_factory):
    """Each outfit is of one hue, so likeness is compatibility, and a shared backdrop tempts."""
    folder, rng = tmp_path_factory.mktemp("hues"), random.Random(0)
    hues = [(205, 50, 50), (232, 190, 50), (55, 155, 85), (50, 100, 205), (150, 70, 180)]
    items, worn = [("item_id", "image", "type")], [("outfit_id", "item_id")]
    for kind in ("top", "bottom", "bag"):
        for n in range(150):
            style = rng.choice(["casual", "formal"])
            (folder / f"{kind}{n}.png").write_bytes(
                drawing.draw(kind, style, hues[n % 5], "plain", rng)
            )
            items.append((f"{kind}{n}", f"{kind}{n}.png", kind))
        worn += [(n, f"{kind}{5 * rng.randrange(25) + n % 5}") for n in range(600)]
    write_csv(folder / "items.csv", items)
    write_csv(folder / "outfits.csv", worn)
    return folder


def backdrop_effect(run, folder):
    """Of unseen items: the mean score of clashing outfits, and the AUC, by the backdrop of each."""
    stylist, rng, kinds = Stylist.load(run), np.random.default_rng(0), ("top", "bottom", "bag")
    names = [(kind, f"{kind}{n}") for kind in kinds for n in range(125, 150)]
    photos = [(kind, Image.open(folder / f"{name}.png")) for kind, name in names]
    hues = np.array([[n % 5] * 3 for n in range(60)] + [rng.permutation(5)[:3] for _ in range(60)])
    numbers = 125 + hues + 5 * rng.integers(5, size=hues.shape)
    outfits = [[f"{kind}{n}" for kind, n in zip(kinds, row, strict=True)] for row in numbers]
    found = {}
    for floor in (None, *FLOORS):
        staged = [(kind, saved(on_floor(x, floor) if floor else x)) for kind, x in photos]
        items = stylist.photos(staged, [name for _, name in names])
        scores = np.array([result["score"] for result in stylist.score_many(outfits, items)])
        found[floor] = scores[60:].mean(), roc_auc_score(np.arange(120) < 60, scores)
    return found


@pytest.mark.parametrize(
    "settings",
    [{}, {"model": "sat"}, {"finetune": True}],
    ids=["stylist", "sat", "fine-tuned"],
)
def test_a_shared_backdrop_does_not_raise_a_score(settings, palette_shop, places, tmp_path):
    small = SMALL | {"epochs": 8, "option": ("width:32",)}
    train(Config(source=str(palette_shop), **small, **settings), tmp_path, places)
    found = backdrop_effect(tmp_path, palette_shop)
    in_the_studio = found.pop(None)[0]
    for clashing, auc in found.values():
        assert clashing < in_the_studio + 0.15 and auc > 0.8, found


def test_without_views_a_shared_backdrop_does(palette_shop, places, tmp_path):
    """So the test above can fail. `evaluate` shows the same loss."""
    small = SMALL | {"epochs": 8, "option": ("width:32",)}
    config = Config(source=str(palette_shop), views=0, framing="squash", model="sat", **small)
    train(config, tmp_path, places)
    found = backdrop_effect(tmp_path, palette_shop)
    assert max(clashing for clashing, _ in found.values()) > found[None][0] + 0.4
    own, home = (evaluate(tmp_path, restage=view, places=places) for view in ("", "home"))
    assert home["restage"] == "home" and home["auc"] < own["auc"] - 0.1
    with pytest.raises(InputError, match="unknown view 'floor'"):
        evaluate(tmp_path, restage="floor", places=places)


def test_the_precision_is_recorded_and_kept(shop, places, tmp_path):
    config = Config(source=str(shop), views=8, **SMALL)
    usual = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    assert make_plan(config, places).manifest.config.precision == usual
    for precision in ("float32", "bfloat16"):
        make_plan(dataclasses.replace(config, precision=precision), places).manifest.write(tmp_path)
        assert make_plan(config, places, Manifest.read(tmp_path)).config.precision == precision


@pytest.mark.parametrize(
    ("settings", "precision"),
    [({}, "int8"), ({"finetune": True}, "float32"), ({"backbone": "resnet50"}, "float32")],
)
def test_on_a_cpu_only_a_frozen_siglip_is_in_int8(settings, precision, monkeypatch):
    monkeypatch.setattr(hardware, "on_cpu", lambda: True)
    assert recipes.resolve(Config(**settings)).precision == precision


def test_a_frozen_siglip_hands_its_precision_on_unless_the_next_is_fine_tuned(run):
    manifest = Manifest.read(run)
    frozen = {"backbone": "siglip", "finetune": False, "precision": "bfloat16"}
    config = dataclasses.replace(manifest.config, **frozen)
    parent = dataclasses.replace(manifest, config=config)
    children = Config(), Config(precision="float32"), Config(finetune=True)
    found = [inheriting.settings(child, parent).precision for child in children]
    assert found == ["bfloat16", "float32", None]
    resnet = dataclasses.replace(parent, config=dataclasses.replace(config, backbone="resnet50"))
    assert inheriting.settings(Config(), resnet).precision is None


def test_the_command_that_made_a_format_1_run_still_fits_it(run, places, tmp_path):
    stored = json.loads((run / "run.json").read_text())["config"]
    config = Config(**{k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()})
    begun = Manifest.read(run)
    plan = make_plan(config, places, begun)
    assert [line for line in begun.differences(plan.manifest) if "weights" not in line] == []
    assert plan.manifest.preprocessing == Preprocessing(48, "squash", version=1)
    assert plan.config.views == 0
