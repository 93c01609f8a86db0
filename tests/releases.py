"""Writes small releases in each public data set's raw layout, quirks included."""

import io
import json

import openpyxl
import pyarrow
from PIL import Image
from pyarrow import parquet

COUNT = 60
SPLITS = {"train": range(40), "valid": range(40, 50), "test": range(50, 60)}


def photo(n, format="JPEG"):
    file = io.BytesIO()
    Image.new("RGB", (12, 12), (n * 4 % 256, n * 37 % 256, n * 91 % 256)).save(file, format)
    return file.getvalue()


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str | bytes) else json.dumps(content)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())


def evaluation3(root):
    """Outfit 0 lacks its bag, outfit 1 has PNG files, and all share five pairs of shoes.

    Each workbook has a further sheet with the same columns.
    """
    names = [436320 + n if n % 2 else 200519201001 + n for n in range(COUNT)]
    for n, name in enumerate(names):
        for slot, letter in enumerate("UBSG" if n else "UBS"):
            data = photo(
                1000 + n % 5 if letter == "S" else 4 * n + slot, "PNG" if n == 1 else "JPEG"
            )
            write(root / "outfit" / str(name) / f"{letter}.{'png' if n == 1 else 'jpg'}", data)
    books = {
        "Cmt_ALL_20190325": (
            "CMT",
            ["ITEM", "Cmt", "Reason"],
            [[x, 1 + n % 3, None] for n, x in enumerate(names)],
        ),
        "Attribute_ALL_UBSGsimple": ("Num", ["Item#", "Group"], [[x, None] for x in names[::-1]]),
    }
    for file, (title, header, rows) in books.items():
        book = openpyxl.Workbook()
        book.active.title = title
        for row in (header, *rows):
            book.active.append(row)
        book.create_sheet("Draft", 0).append(header)
        book.save(root / f"{file}.xlsx")


def polyvore_t(root):
    """Outfits have three to five slots with gaps in their indices. Outfit 0 has no photos."""
    for split, numbers in SPLITS.items():
        lists = {}
        for n in numbers:
            slots = ["upper", "bottom", "shoe", "bag", "accessory"][: 3 + n % 3]
            lists[str(n)] = {
                s: {"index": 2 * i + 1, "name": f"café {s}" * (n % 2)} for i, s in enumerate(slots)
            }
            for i in range(len(slots) if n else 0):
                write(root / "images" / str(n) / f"{2 * i + 1}.jpg", photo(5 * n + i))
        write(root / f"{split}_no_dup_with_category_3more_name.json", lists)


def pog(root, address):
    """Outfit 0 has three items, and item 4 is not listed. Returns the photos by item."""
    outfits = [
        f"o{n}," + ";".join(f"i{4 * n + i}" for i in range(4 if n else 3)) for n in range(COUNT)
    ]
    write(root / "outfit_data.txt", "\n".join(outfits))
    lines = [
        f"i{n},c{n % 4},{address}/i{n},夏季亚麻衬衫,宽松".encode()
        for n in range(4 * COUNT)
        if n != 4
    ]
    write(root / "item_data.txt", b"\n".join([*lines, lines[20], b"unused,c0,//x,\xff\xfe"]))
    return {f"i{n}": photo(n, "WEBP" if n % 9 == 0 else "JPEG") for n in range(4 * COUNT)}


def polyvore_outfits(root, as_parquet):
    """Outfits have two tops, and answers are shuffled. Item 200, a test top, has no photo."""
    kinds = ["tops", "tops", "all-body", "shoes"]
    entry = {"url_name": "linen thing", "title": "", "catgeories": "", "related": ""}
    write(
        root / "polyvore_item_metadata.json",
        {str(n): entry | {"semantic_category": kinds[n % 4]} for n in range(4 * COUNT)},
    )
    folder = root / "disjoint"
    write(folder / "typespaces.p", b"never unpickled")
    for split, numbers in SPLITS.items():
        worn = [
            {
                "set_id": f"9{n}",
                "items": [{"item_id": str(4 * n + i), "index": i + 1} for i in range(4)],
            }
            for n in numbers
        ]
        write(folder / f"{split}.json", worn)
        lines, blanks = [], []
        for n in numbers:
            others = [f"9{numbers[(n + k) % len(numbers)]}" for k in range(4)]
            lines += [
                f"1 9{n}_1 9{n}_2 9{n}_3 9{n}_4",
                "0 " + " ".join(f"{o}_{i + 1}" for i, o in enumerate(others)),
            ]
            answers = [f"{others[(n + k) % 4]}_4" for k in range(4)]
            blanks.append(
                {
                    "question": [f"9{n}_{i}" for i in (1, 2, 3)],
                    "blank_position": 4,
                    "answers": answers,
                }
            )
        write(folder / f"compatibility_{split}.txt", "\n".join(lines))
        write(folder / f"fill_in_blank_{split}.json", blanks)
        ids = [4 * n + i for n in numbers for i in range(4) if 4 * n + i != 200]
        if as_parquet:
            path = root / "data" / "disjoint" / f"{split.replace('valid', 'validation')}.parquet"
            path.parent.mkdir(parents=True, exist_ok=True)
            rows = [{"item_id": str(n), "image": {"bytes": photo(n), "path": None}} for n in ids]
            parquet.write_table(pyarrow.Table.from_pylist(rows), path)
        else:
            for n in ids:
                write(root / "images" / f"{n}.jpg", photo(n))
