"""A catalogue as prepared data: what is stored, and when it counts as the same."""

import os
import random

import pytest
from conftest import write_csv
from PIL import Image
from small_catalog import OUTFITS, builder

from data_builders import InputError
from data_builders.prepared import open_prepared
from neural_stylist_jax.data import loading


def test_a_changed_photo_is_seen_whatever_its_size_and_date(source):
    path = source / "pics" / "a.png"
    Image.new("RGB", (8, 8), "red").save(path, "BMP")
    first, stat = builder(source).prepare(), path.stat()
    Image.new("RGB", (8, 8), "green").save(path, "BMP")
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    prepared = open_prepared(builder(source).prepare())
    assert prepared.folder != first
    assert prepared.read_photo(prepared.items[0].photo) == path.read_bytes()


def test_an_interrupted_prepare_leaves_nothing_finished(source, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("tensorflow_datasets.core.DatasetInfo.set_splits", interrupt)
        builder(source).prepare()
    assert not list(source.parent.rglob("dataset_info.json"))
    assert len(open_prepared(builder(source).prepare()).outfits) == 2


def test_it_is_a_tfds_data_set_of_a_stated_format(source):
    made = builder(source)
    folder = made.prepare()
    assert list(made.as_data_source("train")[0]["items"]) == [b"007", b"7"]
    info = folder / "dataset_info.json"
    info.write_text(info.read_text().replace('"1.0.0"', '"2.0.0"'))
    with pytest.raises(InputError, match="format 2.0.0: upgrade"):
        open_prepared(folder)


@pytest.mark.parametrize("seed", range(3))
def test_random_catalogues_round_trip_and_copies_share_a_split(source, seed):
    rng = random.Random(seed)
    ids = [f"{n}" + "".join(rng.choices("0a,;\"'=é衫 ", k=4)) + "x" for n in range(12)]
    for n in range(12):
        Image.new("L", (4, 4), n).save(source / f"{n}.png")
    write_csv(
        source / "items.csv",
        [("item_id", "image", "type"), *((i, f"{n}.png", f"t{n % 3}") for n, i in enumerate(ids))],
    )
    outfits = [rng.sample(ids, rng.randint(2, 6)) for _ in range(100)]
    outfits = {
        str(n): tuple(worn) for n, worn in enumerate(outfits + [worn[::-1] for worn in outfits])
    }
    write_csv(
        source / "outfits.csv",
        [("outfit_id", "item_id"), *((o, i) for o in outfits for i in outfits[o])],
    )
    prepared = open_prepared(builder(source).prepare())
    assert [item.id for item in prepared.items] == ids
    assert {outfit.id: outfit.items for outfit in prepared.outfits} == outfits
    split = {int(outfit.id): outfit.split for outfit in prepared.outfits}
    assert all(split[n] == split[n + 100] for n in range(100))
    assert 110 < list(split.values()).count("train") < 170


def test_a_run_keeps_its_data_when_a_photo_is_mended_or_a_table_refused(source, capsys):
    good = (source / "pics" / "é.png").read_bytes()
    (source / "pics" / "é.png").write_bytes(b"")
    begun = builder(source, skip_missing=True)
    begun.prepare()
    (source / "pics" / "é.png").write_bytes(good)
    assert builder(source, earlier=begun.fingerprint).fingerprint == begun.fingerprint
    (source / "outfits.csv").write_text(OUTFITS.replace("good", "normal"), "utf-8")
    assert builder(source, earlier=begun.fingerprint).fingerprint != begun.fingerprint
    (source / "outfits.csv").write_text(OUTFITS.replace("label", "rating"), "utf-8")
    again = loading.prepare_again("catalog", source, begun.root, begun.fingerprint)
    assert again.fingerprint == begun.fingerprint and "prepared copy" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["metadata.json", "*-items.*", "*-photos.*"])
def test_prepared_data_is_called_damaged_only_if_it_can_be_read(source, name, monkeypatch):
    folder = builder(source).prepare()

    def read():
        prepared = open_prepared(folder)
        prepared.read_photo(prepared.items[0].photo)

    (file,) = folder.glob(name)
    file.write_bytes(b"{")
    with pytest.raises(InputError, match="is damaged"):
        read()
    file.unlink()
    file.symlink_to(file)  # Which not even root can open.
    with pytest.raises(OSError, match=file.name):
        read()
    monkeypatch.setattr("data_builders.prepared.read_through", lambda _: None)  # As if it passed.
    with pytest.raises(OSError, match=file.name):
        read()
    file.unlink()
    with pytest.raises(InputError, match="is damaged"):
        read()
