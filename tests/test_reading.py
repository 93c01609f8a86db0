"""What the stylist is given: folders, tables, filters, and photos and ids in Python."""

import dataclasses
import io
import shutil
import tempfile

import jax.numpy as jnp
import numpy as np
import pytest
from conftest import saved, write_csv
from PIL import Image
from pytest import approx

from data_builders import images
from neural_stylist_jax import InputError


@pytest.fixture
def pair(shop):
    return shop / "images" / "top-0.png", shop / "images" / "bag-60.png"


def test_a_folders_photos_are_found_by_what_they_are(stylist, pair, tmp_path, capsys):
    folder, photo = tmp_path / "wardrobe", saved(Image.open(pair[0]), "JPEG")
    files = {
        **dict.fromkeys(["wardrobe/top/a.jfif", "wardrobe/top/scan", "store/b.jpg"], photo),
        **dict.fromkeys(["wardrobe/__MACOSX/top/a.jpg", "wardrobe/top/@eaDir/a.jpg"], photo),
        **dict.fromkeys(["wardrobe/top/._a.jpg", "wardrobe/top/notes.txt"], b"other"),
    }
    for name, data in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(data)
    for name, target in (("bag", tmp_path / "store"), ("top/loop", folder), ("gone", "nowhere")):
        (folder / name).symlink_to(target)
    assert list(stylist.index(folder).number) == ["bag/b.jpg", "top/a.jfif", "top/scan"]
    said = capsys.readouterr().err
    for count in ("3 (hidden", "1 (no photo", "1 (a broken link", "1 (a link to a folder above"):
        assert f"passed over {count}" in said


@pytest.mark.parametrize(
    "form",
    [
        Image.open,
        lambda path: Image.open(path).convert("RGBA"),
        lambda path: np.asarray(Image.open(path)),
        lambda path: np.asarray(Image.open(path)) / 255,
        lambda path: jnp.asarray(np.asarray(Image.open(path)), jnp.float32),
        lambda path: np.asarray(Image.open(path)).astype(np.int64),
        lambda path: io.BytesIO(path.read_bytes()),
    ],
)
def test_a_photo_may_be_an_image_an_array_or_a_file_object(stylist, pair, form):
    expected, outfit = (
        stylist.score(dict(zip(("top", "bag"), pair, strict=True))),
        {"top": form(pair[0]), "bag": pair[1]},
    )
    for _ in range(2):  # A file object is at its end by then.
        assert stylist.score(outfit)["score"] == approx(expected["score"], abs=1e-6)


@pytest.mark.parametrize(
    ("photo", "message"),
    [
        (np.zeros((3, 40, 40)), r"not float64 as \[3, 40, 40\]"),
        (np.full((40, 40, 3), -1.0), "negative values"),
        (io.StringIO("x"), "binary mode"),
        (np.full((40, 40, 3), np.nan), "NaN"),
        (None, "NoneType is no photo"),
        (7, "An id needs the items"),
    ],
)
def test_what_is_no_photo_is_named(stylist, pair, photo, message):
    with pytest.raises(InputError, match=message):
        stylist.score({"top": photo, "bag": pair[1]})


def test_one_photo_can_be_described_alone(stylist, pair):
    for photo in (Image.open(pair[0]), np.asarray(Image.open(pair[0]))):
        with pytest.raises(InputError, match="photo-1: a run of version 0.1.0 cannot guess"):
            stylist.describe(photo)
    with tempfile.NamedTemporaryFile() as file:
        file.write(pair[0].read_bytes())
        assert stylist.describe([("top", file)])[0]["type"] == "top"


def test_a_pil_image_is_turned_upright_as_its_file_is():
    exif = Image.Exif()
    exif[0x0112] = 6
    file = saved(Image.linear_gradient("L").resize((40, 20)), exif=exif)
    again = images.to_bytes(Image.open(io.BytesIO(file)), "")
    np.testing.assert_array_equal(images.decode(again), images.decode(file))


@pytest.mark.parametrize(("dtype", "white"), [("f4", 1), ("f4", 255), ("f4", 65_535), ("i4", 255)])
def test_deep_tiffs_are_not_black(dtype, white):
    ramp = np.arange(256.0).reshape(16, 16)
    file = saved(Image.fromarray((ramp * white / 255).astype(dtype)), "TIFF")
    np.testing.assert_array_equal(np.asarray(images.decode(file))[..., 0], ramp)


def test_an_id_may_be_a_number(stylist, pair, tmp_path):
    rows = [(1, pair[0], "top", 5), (2, pair[1], "bag", 5), (3, pair[0], "bag", 9)]
    write_csv(tmp_path / "items.csv", [("item_id", "image", "type", "price"), *rows])
    items = stylist.index(tmp_path / "items.csv")
    assert stylist.score([1, np.int64(2)], items) == stylist.score(["1", "2"], items)
    assert stylist.score_many(np.array([[1.0, 2.0]]), items) == stylist.score_many(
        [["1", "2"]], items
    )
    assert stylist.recommend([1, 2], items, locked=[1, 2])["swaps"] == []
    assert len(stylist.index(tmp_path / "items.csv", only=[1, 3])) == 2
    assert items.where(price=5.0).offered.tolist() == [True, True, False]


@pytest.mark.parametrize(("stored", "typed"), [("é", "e\u0301"), ("e\u0301", "é")])
def test_a_name_works_in_either_unicode_form(cli, run, shop, pair, tmp_path, stored, typed):
    (tmp_path / stored).mkdir()
    shutil.copy(pair[0], tmp_path / stored / f"{typed}.png")
    name = tmp_path / typed / f"{stored}.png"
    common = f"--workdir={run}", f"--items={shop / 'items.csv'}"
    (repair,) = cli.json("recommend", *common, f"--lock={name}", f"top={name}", "bag-60")
    assert repair["items"][0]["item_id"] == str(name)


def test_unreadable_photos_are_all_listed_or_left_out_and_counted(cli, run, pair, tmp_path):
    (tmp_path / "cut.png").write_bytes(pair[1].read_bytes()[:200])
    rows = [
        ("a", pair[0], "top"),
        ("b", pair[1], "bag"),
        ("c", "gone.png", "bag"),
        ("d", "cut.png", "bag"),
    ]
    write_csv(tmp_path / "items.csv", [("item_id", "image", "type"), *rows])
    command = "complete", f"--workdir={run}", f"--items={tmp_path / 'items.csv'}", "--types=bag"
    assert all(x in cli.error(*command, "a") for x in ("gone.png", "cut.png", "--skip_missing"))
    status, out, err = cli.status(*command, "--skip_missing", "a")
    assert (status, out.count("offer")) == (0, 1)
    assert "left out 2 with no readable photo: c, d" in err
    assert "cut.png: corrupt image" in cli.error(*command, "--skip_missing", "d")


def test_serve_leaves_out_a_missing_photo(cli, run, pair, tmp_path, monkeypatch):
    rows, served = [("a", pair[0], "top"), ("b", "gone.png", "bag")], []
    write_csv(tmp_path / "items.csv", [("item_id", "image", "type"), *rows])
    monkeypatch.setattr(
        "neural_stylist_jax.service.serving.serve", lambda _, x, *__: served.append(x)
    )
    cli("serve", f"--workdir={run}", f"--items={tmp_path / 'items.csv'}", "--skip_missing")
    assert list(served[0].number) == ["a"]


def test_a_filter_that_matches_nothing_says_so(items, capsys):
    with pytest.raises(InputError, match="no item has stock 'yess'. Near: yes"):
        items.where(stock="yess")
    with pytest.raises(InputError, match="no item has stock 'true'. Its values: no, yes"):
        items.where(stock=True)
    with pytest.raises(InputError, match="filters on type and item_id together"):
        items.where(type="top", item_id="bag-60")
    assert items.where(stock=["yes", "soon"]).offered.sum() == len(items) // 2
    assert "no item has stock 'soon'" in capsys.readouterr().err


def test_departments_as_groups_are_refused_or_do_no_harm(cli, run, shop, items, tmp_path):
    rows = [
        (e.id, e.photo, e.type, "bags" if e.type == "bag" else "clothes") for e in items.entries
    ]
    write_csv(tmp_path / "items.csv", [("item_id", "image", "type", "group"), *rows])
    common = f"--workdir={run}", f"--items={tmp_path / 'items.csv'}"
    assert "span groups" in cli.error("recommend", *common, f"--outfits={shop / 'outfits.csv'}")
    assert "offer 1" in cli("swap", *common, "--remove=bag-60", "top-0", "bottom-20", "bag-60")


def test_a_shopify_draft_is_not_offered(stylist, pair, tmp_path, capsys):
    rows = [("a", "top", "active", pair[0]), ("b", "bag", "draft", pair[1])]
    write_csv(tmp_path / "export.csv", [("Handle", "Type", "Status", "Image Src"), *rows])
    assert stylist.index(tmp_path / "export.csv").offered.tolist() == [True, False]
    assert "1 of its products are not published" in capsys.readouterr().err


def test_where_takes_ranges_of_numbers(items):
    def offered(prices, *wanted):
        some = items.subset(range(len(prices)))
        entries = [
            e._replace(columns={"price": x}) for e, x in zip(some.entries, prices, strict=True)
        ]
        priced = dataclasses.replace(some, entries=entries)
        return [x for x, on in zip(prices, priced.where(price=wanted).offered, strict=True) if on]

    prices = ["9.99", "$20", "50.00", "1,299.00", "", "on request", "36-38", "37"]
    for text in ("20..50", "20 - 50", "$20..$50"):
        assert offered(prices, text) == ["$20", "50.00", "37"]
    assert offered(prices, "..20") == offered(prices, "<=20") == ["9.99", "$20"]
    assert offered(prices, "<20", ">50") == ["9.99", "1,299.00"]
    assert offered(prices, "36-38") == ["36-38"]
    with pytest.raises(InputError, match="no item has price '2000..'"):
        offered(prices, "2000..")
    with pytest.raises(InputError, match="'1.299' is not clearly a number"):
        offered(["9,50", "1.299"], "<100")
