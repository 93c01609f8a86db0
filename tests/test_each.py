"""`complete --each`: a look for every item, as a table and as sheets."""

import collections
import csv
import shutil

import pytest
from conftest import ids, write_csv
from PIL import Image

from data_builders.outfit_table import read_outfits
from data_builders.records import Item
from neural_stylist_jax import InputError
from neural_stylist_jax.stylist.lookbook import Lookbook

AWKWARD = ["=1+1", "007", "-5", "@home", "3/4", "1e5", "größe", "a,b"]


def read(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def table(items, shop, tmp_path):
    """Six items of each type, some with ids that a spreadsheet would spoil."""
    chosen = [[e for e in items.entries if e.type == kind][:6] for kind in set(items.types)]
    entries = sorted((entry for part in chosen for entry in part), key=lambda entry: entry.id)
    names = [*AWKWARD, *(entry.id for entry in entries[len(AWKWARD) :])]
    rows = [(name, entry.photo, entry.type) for name, entry in zip(names, entries, strict=True)]
    write_csv(tmp_path / "items.csv", [("item_id", "image", "type"), *rows])
    return tmp_path / "items.csv"


def test_every_item_gets_a_whole_look_and_none_recurs_beyond_the_cap(stylist, items):
    looks = dict(stylist.complete_each(items, max_share=0.05))
    assert looks.keys() == {entry.id for entry in items.entries}
    assert all(ids(offer)[0] == key and len(ids(offer)) == 4 for key, (offer,) in looks.items())
    uses = collections.Counter(item for (offer,) in looks.values() for item in ids(offer))
    assert max(uses.values()) == int(0.05 * len(items))


def test_the_table_keeps_ids_as_text_and_trains_once_it_is_reviewed(cli, run, table, tmp_path):
    out = tmp_path / "looks.csv"
    cli("complete", f"--workdir={run}", f"--items={table}", "--each", f"--out={out}")
    rows = read(out)
    assert [row["outfit_id"] for row in rows[:8]] == [f"'{x}" for x in AWKWARD[:6]] + AWKWARD[6:]
    assert not any(cell.startswith(("=", "-", "@", "00")) for row in rows for cell in row.values())
    assert [row["sheet"] for row in rows] == ["1"] * 20 + ["2"] * 4
    assert Image.open(tmp_path / "looks-sheets" / "2.jpg").height > 600

    listed = {row["item_id"]: Item(row["item_id"], row["type"]) for row in read(table)}
    with pytest.raises(InputError, match="write yes or no"):
        read_outfits(out, listed)
    rows[0]["approved"], rows[1]["approved"] = "Yes", "n"
    write_csv(out, [rows[0].keys(), *(row.values() for row in rows)])
    reviewed = [(outfit.items[0], outfit.label) for outfit in read_outfits(out, listed)]
    assert reviewed == [("=1+1", "compatible"), ("007", "incompatible")]


def test_it_resumes_to_the_same_looks_and_keeps_what_was_typed(stylist, table, tmp_path):
    catalog = stylist.index(table)
    whole, broken = Lookbook(tmp_path / "a.csv", catalog), Lookbook(tmp_path / "b.csv", catalog)
    whole.extend(stylist.complete_each(catalog))

    def interrupted():
        yield from (look for look, _ in zip(stylist.complete_each(catalog), range(9), strict=False))
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        broken.extend(interrupted())
    rows = [row | {"approved": "yes", "remark": "fine"} for row in read(broken.path)]
    assert len(rows) == 9
    rows.append(dict.fromkeys(rows[0], "") | {"outfit_id": "mine", "item_1": "sold out"})
    with broken.path.open("w", newline="", encoding="utf-8") as file:  # As German Excel saves it.
        csv.writer(file, delimiter=";").writerows([rows[0], *(row.values() for row in rows)])
    with pytest.raises(InputError, match="edited meanwhile"):
        broken.save()
    resumed = Lookbook(broken.path, catalog)
    resumed.extend(stylist.complete_each(catalog, done=resumed.done()))
    assert resumed.looks == whole.looks | {"mine": []}
    assert read(broken.path)[-1]["item_1"] == "sold out"
    assert [(x["approved"], x["remark"]) for x in read(broken.path)].count(("yes", "fine")) == 9


def test_another_round_follows_each_reviewed_look_with_a_new_one(cli, run, table, tmp_path):
    out = tmp_path / "looks.csv"
    asked = "complete", f"--workdir={run}", f"--items={table}", "--each", f"--out={out}"
    cli(*asked)
    rows = [row | {"approved": "no" if n < 10 else ""} for n, row in enumerate(read(out))]
    write_csv(out, [rows[0].keys(), *(row.values() for row in rows)])
    cli(*asked)
    assert read(out) == rows
    cli(*asked, "--again")
    now = read(out)
    assert now[:24] == rows and {x["item_1"] for x in now[24:]} == {x["item_1"] for x in rows[:10]}
    looks = [frozenset(row[f"item_{n}"] for n in range(1, 5)) for row in now]
    assert set(looks[:10]).isdisjoint(looks[24:])


def test_it_overwrites_no_other_file(cli, run, table, tmp_path):
    before = table.read_bytes()
    asked = "complete", f"--workdir={run}", f"--items={table}", "--each"
    assert "something else than looks" in cli.error(*asked, f"--out={table}")
    assert table.read_bytes() == before
    assert "leave out --count" in cli.error(*asked, "--count=2")


def test_sheets_among_the_photos_are_no_photos(cli, run, items, tmp_path):
    for kind in set(items.types):
        (tmp_path / kind).mkdir()
        shutil.copy(next(e.photo for e in items.entries if e.type == kind), tmp_path / kind)
    asked = "complete", f"--workdir={run}", f"--items={tmp_path}", "--each"
    cli(*asked, f"--out={tmp_path / 'outfits.csv'}")
    assert len(cli.json(*asked)) == 4


def test_a_remark_above_the_header_is_not_lost(items, tmp_path):
    header = ["outfit_id", "approved", "score", "sheet", "item_1"]
    rows = [[], header, ["top-0", "", "", "", "top-0"]]
    write_csv(path := tmp_path / "looks.csv", rows)
    assert list(Lookbook(path, items).rows) == ["top-0"]
    write_csv(path, [["Skip rows 5 to 9"], *rows])
    with pytest.raises(InputError, match="text above the header would be lost"):
        Lookbook(path, items)
