"""Tables of items and outfits as people save them."""

import openpyxl
import pytest
from conftest import write_csv
from small_catalog import ITEMS, OUTFITS, builder

from data_builders import InputError


def by_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace(",", ";"),
        lambda text: text.replace(",", "\t"),
        lambda text: "sep=;\n" + text.replace(",", ";"),
        lambda text: (
            text.replace("item_id", "Item ID").replace("top", "TOP").replace("good", "Good")
        ),
        lambda text: text.replace(",", " , "),
        lambda text: text.replace("\n", "\n\n,,,\n"),
        lambda text: "Spring, 2027\n\n" + text,
        lambda text: text.replace("pics/", "pics\\"),
        lambda text: text.replace("1,7,train,good", "1,7,,"),
        lambda text: text.replace("ñ", "n\u0303"),
        lambda text: text + text,
        lambda text: "outfit_id,is a look's key\n" + text,
        by_line(lambda line: '"' + line.replace(",", '" ,"') + '" ,"two\nlines" '),
        by_line(lambda line: ",".join(line.split(",")[::-1])),
        by_line(lambda line: f"note,{line},,"),
        by_line(lambda line: '"' + line.replace(",", '","') + '"'),
    ],
)
def test_files_as_people_save_them_give_the_same_data(source, change):
    clean = builder(source).fingerprint
    for name, text in (("items.csv", ITEMS), ("outfits.csv", OUTFITS)):
        (source / name).write_bytes(change(text).encode())
    assert builder(source).fingerprint == clean


def test_workbooks_give_the_same_data(source):
    clean = builder(source).fingerprint
    for name, text in (("items", ITEMS), ("outfits", OUTFITS)):
        book = openpyxl.Workbook()
        sheet = book.create_sheet("data")
        for line in ["Spring", *text.splitlines()]:
            sheet.append(
                [int(cell) if cell in ("1", "2", "7") else cell for cell in line.split(",")]
            )
        book.save(source / f"{name}.xlsx")
        with pytest.raises(InputError, match="Keep one"):
            builder(source)
        (source / f"{name}.csv").unlink()
    assert builder(source).fingerprint == clean


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("items", "Jeans", "Jeans, blue", "items.csv, row 3: more cells"),
        ("items", "Jeans", '"Jeans', "items.csv, row 3: a quote is not closed"),
        ("items", "\n7,", "\n007,", "row 3: item '007' is already described in .*row 2"),
        ("items", "title", "Type", "two columns are named type"),
        ("outfits", "1,007", "1,07", "outfits.csv, row 2: unknown item '07'"),
        (
            "outfits",
            "2,ß,test,bad\n",
            "",
            "row 4, outfit '2': an outfit needs 2 to 32 items, not 1",
        ),
        ("outfits", "1,7,train", "1,7,test", "row 3: outfit '1' already has split train"),
        ("outfits", "label", "Labels", "is the column 'labels' meant to be 'label'"),
        ("outfits", "bad", "awful", "row 4: unknown label 'awful'"),
        ("outfits", "bad", "", "row 4: outfit '2' has no label"),
        ("outfits", "bad", "incompatible", "labels mix"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(source, name, old, new, message):
    path = source / f"{name}.csv"
    path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message):
        builder(source)


def test_another_encoding_is_named(source):
    (source / "items.csv").write_text(ITEMS, "cp1252")
    with pytest.raises(InputError, match="items.csv, line 2: not UTF-8"):
        builder(source)


def test_a_huge_outfit_is_refused(source):
    write_csv(
        source / "items.csv",
        [("item_id", "image", "type"), *((n, "pics/a.png", "top") for n in range(10_000))],
    )
    write_csv(source / "outfits.csv", [("outfit_id", "item_id"), *((1, n) for n in range(10_000))])
    with pytest.raises(InputError, match="2 to 32 items, not 10000"):
        builder(source)


def workbook(source, name, text, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for line in text.splitlines():
        book.active.append(line.split(","))
    change(book.active)
    book.save(source / f"{name}.xlsx")
    (source / f"{name}.csv").unlink()


@pytest.mark.parametrize("form", ["csv", "xlsx"])
@pytest.mark.parametrize(
    "description", ["Soft.\nXS, S, M, L, XL; or; ask; us; now", "x" * 200_000], ids=len
)
def test_a_description_may_hold_anything(source, form, description):
    clean, rows = builder(source).fingerprint, [line.split(",") for line in ITEMS.splitlines()]
    rows = [[*rows[0], "text"], *([*row, description] for row in rows[1:])]
    write_csv(source / "items.csv", rows)
    if form == "xlsx":
        workbook(source, "items", "", lambda sheet: [sheet.append(row) for row in rows])
    assert builder(source).fingerprint == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (by_line(lambda line: line + ",,")(ITEMS).replace("Jeans,", "Jeans, blue"), "row 3: more"),
        (ITEMS.replace("Añil", '"Añil').replace("Jeans", '"Jeans"'), "row 2: a quote is not"),
        (ITEMS.rstrip() + '"Boots', "row 4: a quote is not closed"),
        (ITEMS.replace("shoes", "#REF!"), "row 4: type is #REF!"),
    ],
)
def test_no_cell_is_cut_or_swallowed(source, text, message):
    (source / "items.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        builder(source)


def test_an_index_column_of_pandas_is_no_spill(source):
    clean = builder(source).fingerprint
    header, *rows = ITEMS.splitlines()
    text = "\n".join([f",{header}", *(f"{n},{row}" for n, row in enumerate(rows))])
    (source / "items.csv").write_text(text, "utf-8")
    assert builder(source).fingerprint == clean


@pytest.mark.parametrize(
    ("cell", "message"),
    [("=A2", "row 2: label is a formula without a value"), ("#N/A", "row 2: label is #N/A")],
)
def test_labels_that_a_workbook_lacks_are_not_taken_for_none(source, cell, message):
    workbook(source, "outfits", OUTFITS.replace("good", cell).replace("bad", cell))
    with pytest.raises(InputError, match=message):
        builder(source)


def test_merged_cells_truth_values_and_dev(source):
    def mark(sheet):
        sheet["D2"], sheet["D3"], sheet["D4"], sheet["D5"] = True, True, False, False
        sheet.merge_cells("A2:A3")

    items = ITEMS.replace("title", "group").replace("Añil shirt", "north").replace("Jeans", "")
    workbook(source, "items", items, lambda sheet: sheet.merge_cells("D2:D4"))
    workbook(source, "outfits", OUTFITS.replace("test", "DEV"), mark)
    release = builder(source).release
    assert [item.group for item in release.items] == ["north"] * 3
    assert [outfit[1:4] for outfit in release.outfits] == [
        (("007", "7"), "train", "compatible"),
        (("007", "ß"), "validation", "incompatible"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "outfit_id,top,bottom,shoes,split,label\n1,007,7.0,,train,good\n2,007,,ß,test,bad",
        "outfit_id,Item 1,Item 2,split,label,note\n1,007,7,train,good,x\n2,007,ß,test,bad,y",
        "outfit_id,items,split,label\n1,007; 7,train,good\n2,007 ß,test,bad",
        "outfit_id,item_id,split,label\n1,007|7,train,good\n2,\"['007', 'ß']\",test,bad",
    ],
)
def test_one_row_an_outfit(source, text):
    clean = builder(source).fingerprint
    (source / "outfits.csv").write_text(text, "utf-8")
    assert builder(source).fingerprint == clean


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("outfit_id,top,shoes,likes\n1,007,ß,7", "numbers in the column 'likes' ids of items"),
        ("outfit_id,top,shoes\n1,007,ss", "row 2: unknown item 'ss'"),
        ("outfit_id,top,other\n1,007,ß\n1,007,7", "row 3: outfit '1' has other items"),
        (
            OUTFITS.replace("split,label", "subset,rating"),
            "'subset' to be 'split' and 'rating' to be 'label'",
        ),
        (OUTFITS.replace("label", "urteil"), "'urteil' to be 'label'"),
        (OUTFITS.replace("label", "grade").replace("good", "5").replace("bad", "2"), "'grade'"),
    ],
)
def test_a_doubtful_column_of_outfits_is_named(source, text, message):
    (source / "outfits.csv").write_text(text, "utf-8")
    with pytest.raises(InputError, match=message):
        builder(source)


def test_columns_can_be_mapped_and_unused_ones_are_named(source, capsys):
    clean = builder(source).fingerprint
    items = ITEMS.replace("item_id,image,type", "ID,Picture URL,kind")
    (source / "items.csv").write_text(items, "utf-8")
    outfits = OUTFITS.replace("outfit_id", "id").replace("label", "rating")
    (source / "outfits.csv").write_text(by_line(lambda line: f"{line},by")(outfits), "utf-8")
    names = ["id:item_id", "id:outfit_id", "Picture URL:image", "kind:type", "rating:label"]
    assert builder(source, column_map=names).fingerprint == clean
    assert capsys.readouterr().err.endswith("these columns are not used: by\n")
    for typo in ("nam:title", "nam:item_id", "nam:"):
        with pytest.raises(InputError, match="unknown column 'nam'"):
            builder(source, column_map=[*names, typo])
    assert not builder(source, column_map=[*names[:-1], "rating:"]).release.outfits[0].label


def test_outfits_that_span_groups_are_refused(source):
    items = ITEMS.replace("title", "group").replace("Añil shirt", "Jeans")
    (source / "items.csv").write_text(items, "utf-8")
    assert len(builder(source).release.outfits) == 2
    (source / "items.csv").write_text(items.replace("shoes,", "shoes,footwear"), "utf-8")
    with pytest.raises(InputError, match=r"1 of 2 outfits span groups: '2' \(footwear and jeans"):
        builder(source)


def test_a_header_may_be_merged_and_one_formula_is_enough_to_refuse(source):
    def tall_header(sheet):
        sheet.insert_rows(2)
        sheet.merge_cells("A1:A2")

    clean = builder(source).fingerprint
    workbook(source, "items", ITEMS.replace("shoes,", "shoes,#N/A"), tall_header)
    assert builder(source).fingerprint == clean
    workbook(source, "outfits", "outfit_id,top,bottom,shoes\n1,007,7,=A2")
    with pytest.raises(InputError, match="row 2: unknown item '#NO VALUE!'"):
        builder(source)
