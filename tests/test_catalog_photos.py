"""From a catalogue's rows to its photos: files, web addresses and Shopify's exports."""

from urllib.parse import unquote

import pytest
from conftest import SHARED, needs_shared, web_server, write_csv
from small_catalog import ITEMS, builder

from data_builders import InputError
from data_builders.item_table import read_items
from data_builders.prepared import open_prepared


def test_missing_photos_are_all_listed_unless_skipped(source):
    (source / "pics" / "é.png").rename(source / "kept.png")
    prepared = open_prepared(builder(source, skip_missing=True).prepare())
    assert [loss[:3] for loss in prepared.left_out] == [
        ("item", "ß", "no photo"),
        ("outfit", "2", "lacks an item"),
    ]
    (source / "pics" / "a.png").unlink()
    with pytest.raises(
        InputError, match="(?s)2 photos.*row 2: .*a.png.*row 4: .*é.png.*--skip_missing"
    ):
        builder(source)


def test_a_corrupt_photo_is_an_error_even_after_it_was_skipped(source):
    (source / "pics" / "é.png").write_bytes(b"junk")
    for _ in range(2):
        with pytest.raises(InputError, match="row 4: .*é.png: not an image"):
            builder(source).prepare()
        assert len(open_prepared(builder(source, skip_missing=True).prepare()).outfits) == 1


def test_missing_empty_and_cut_off_photos_are_listed_together(source):
    (source / "pics" / "a.png").unlink()
    (source / "pics" / "b.png").write_bytes(b"")
    (source / "pics" / "é.png").write_bytes((source / "pics" / "é.png").read_bytes()[:45])
    with pytest.raises(InputError, match="(?s)3 photos.*a.png.*b.png.*é.png"):
        builder(source)


def test_a_photos_name_may_be_in_either_unicode_form(source):
    clean = builder(source).fingerprint
    (source / "pics" / "é.png").rename(source / "pics" / "e\u0301.png")
    assert builder(source).fingerprint == clean


def shopify(source, address, header):
    rows = [
        ("007", "Añil shirt", "<p>One,\ntwo</p>", "Top", "S", f"{address}/a.png?v=1"),
        ("007", "", "", "", "M", f"{address}/back.png?v=1"),
        ("7", "Jeans", "", "Bottom", "S", ""),
        ("7", "", "", "", "M", f"{address}/b.png"),
        ("ß", "", "", "Shoes", "38", f"{address}/%C3%A9.png?v=2"),
    ]
    write_csv(source / "items.csv", [header.split(","), *rows])


@pytest.mark.parametrize(
    "header",
    [
        "Handle,Title,Body (HTML),Type,Option1 Value,Image Src",
        "URL handle,Title,Description,Type,Option1 value,Product image URL",
    ],
)
def test_a_shopify_export_with_fetched_or_saved_photos(source, header):
    clean, asked = builder(source).fingerprint, []

    def answer(path):
        asked.append(path)
        return 200, (source / "pics" / unquote(path[1:].partition("?")[0])).read_bytes()

    with web_server(answer) as address:
        shopify(source, address, header)
        with pytest.raises(InputError, match="row 2: .* is a web address. Add --fetch.*--photos"):
            builder(source)
        assert builder(source, photos=source / "pics").fingerprint == clean
        assert not asked
        for _ in range(2):
            assert builder(source, fetch=True).fingerprint == clean
    assert len(asked) == 3
    (source / "pics" / "a.png").rename(source / "pics" / "007.jpg")
    assert builder(source, photos=source / "pics").fingerprint == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pics/a.png", '"pics/a.png, pics/b.png"', "row 2: .* names several photos"),
        ("pics/a.png", "gs://bucket/a.png", "addresses are not supported"),
        ("pics/a.png", "//shop.example/1?w=9|https://shop.example/2", "names several photos"),
        (
            "pics/a.png,top,Añil shirt\n7,pics/",
            "//x.example/1/b.png,top,\n7,//x.example/2/",
            "as well",
        ),
    ],
)
def test_an_image_cell_must_name_one_photo(source, old, new, message):
    (source / "items.csv").write_text(ITEMS.replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message):
        builder(source, photos=source / "pics")


@needs_shared
def test_the_real_shopify_export_gives_one_item_a_product():
    listed = read_items(SHARED / "shops" / "shopify-apparel.csv")
    assert len(listed) == 25
    assert listed[1].item[:3] == ("ayers-chambray", "mens", "Ayres Chambray")
    assert all(entry.image.startswith("https://") for entry in listed)


def test_a_photo_named_by_id_wins_over_an_addresss_file_name(source):
    clean = builder(source).fingerprint
    for item, name in (("007", "a"), ("7", "b"), ("ß", "é")):
        (source / "pics" / f"{name}.png").rename(source / "pics" / f"{item}.png")
    (source / "pics" / "007.txt").write_text("BMW jacket, with a zip and two pockets")
    (source / "items.csv").write_text(ITEMS.replace("pics/", "//x.example/7.png?id="), "utf-8")
    assert builder(source, photos=source / "pics").fingerprint == clean
