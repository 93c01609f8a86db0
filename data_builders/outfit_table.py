"""A table of outfits: a row for each item worn, a column for each, or a cell that lists them."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from data_builders.errors import InputError, unknown
from data_builders.limits import MIN_ITEMS, check_size
from data_builders.messages import note, some
from data_builders.options import OUTFIT_COLUMNS, Options
from data_builders.records import BINARY, GRADES, Item, Outfit
from data_builders.tables import NoHeader, Row, column_name, read_table

__all__ = ["LABELS", "REVIEW", "check_groups", "check_labels", "read_outfits", "split_name"]

LABELS = {name: name for name in GRADES + BINARY}
LABELS |= dict.fromkeys(("1", "1.0", "true", "yes", "y"), BINARY[0])
LABELS |= dict.fromkeys(("0", "0.0", "false", "no", "n"), BINARY[1])
REVIEW = "approved"  # A column of labels in which a blank means that nobody has looked yet.
_SPLITS = dict.fromkeys(("train", "training"), "train")
_SPLITS |= dict.fromkeys(("validation", "valid", "val", "dev"), "validation")
_SPLITS |= dict.fromkeys(("test", "testing"), "test")
_CHOICES = {"split": _SPLITS, "label": LABELS}
_FOR_REVIEW = (REVIEW, "score", "sheet")  # As `complete --each` writes them.
_OTHER_NAMES = {
    "split": {"subset", "partition", "phase"},
    "label": {"rating", "grade", "verdict", "compatible", "compatibility"},
}


def read_outfits(
    path: Path,
    items: Mapping[str, Item],
    options: Options = Options(),
    *,
    item_header: Collection[str] = (),
    annotated: bool = True,
    least: int = MIN_ITEMS,
) -> list[Outfit]:
    """With `annotated`, splits and labels are read too. `item_header` is to check `options` by."""
    rows = _rows(path, options, [*_CHOICES, REVIEW] if annotated else [])
    if annotated and REVIEW in rows[0].cells and "label" not in rows[0].cells:
        rows = _reviewed(path, rows, options)
    header = rows[0].cells
    options.check_mapped(item_header, header)
    by_outfit: dict[str, list[Row]] = {}
    for row in rows:
        by_outfit.setdefault(row.cells["outfit_id"], []).append(row)

    mapped = [theirs for theirs, _ in options.aliases((*OUTFIT_COLUMNS, ""))]
    ours = (*OUTFIT_COLUMNS, *mapped, *(_FOR_REVIEW if REVIEW in header else ()))
    others = [name for name in header if name not in ours]
    if annotated:
        _refuse_misnamed(path, by_outfit, others)
    slots = ["item_id"] if "item_id" in header else _slots(path, rows, others, items)
    if unused := [name for name in others if name not in slots]:
        note(path, f"these columns are not used: {', '.join(unused)}")

    outfits = []
    for name, its_rows in by_outfit.items():
        worn = _worn(its_rows, slots, items)
        check_size(len(worn), f"{its_rows[0].where}, outfit {name!r}", least)
        notes = [_shared(its_rows, column) for column in _CHOICES] if annotated else []
        outfits.append(Outfit(name, worn, *notes))
    for column in _CHOICES:
        blank = [outfit.id for outfit in outfits if not getattr(outfit, column)]
        if 0 < len(blank) < len(outfits):
            where = by_outfit[blank[0]][0].where
            raise InputError(f"{where}: outfit {blank[0]!r} has no {column}; others do")
    check_labels(path, outfits)
    return outfits


def check_labels(where: Path | str, outfits: list[Outfit]) -> None:
    labels = {outfit.label for outfit in outfits}
    if labels & set(GRADES) and labels & set(BINARY):
        raise InputError(f"{where}: labels mix {', '.join(GRADES)} with {', '.join(BINARY)}")


def split_name(name: str) -> str:
    """Ours for `val`, `Test` and the like. Any other stays as it is."""
    return _SPLITS.get(str(name).casefold(), name)


def _rows(path: Path, options: Options, optional: list[str]) -> list[Row]:
    # A name mapped to item_id may be meant for the item table, so this table's own wins.
    aliases = [*options.aliases(OUTFIT_COLUMNS), ("item_id", "item_id")]
    try:
        return read_table(path, ["outfit_id", "item_id"], optional, aliases=aliases)
    except NoHeader:
        return read_table(path, ["outfit_id"], optional, aliases=aliases)


def _reviewed(path: Path, rows: list[Row], options: Options) -> list[Row]:
    """The outfits that have a verdict, with that as their label."""
    if (REVIEW, "") in options.mapped:
        return rows
    everything = {row.cells["outfit_id"] for row in rows}
    judged = {row.cells["outfit_id"] for row in rows if row.cells[REVIEW]}
    if not judged:
        raise InputError(
            f"{path}: write yes or no in the column {REVIEW!r}, for some outfits."
            " To do without outfits, move the table away."
        )
    if waiting := len(everything - judged):
        note(path, f"left out {waiting:,} outfits with nothing under {REVIEW!r}")
    return [
        Row(where, cells | {"label": cells[REVIEW]})
        for where, cells in rows
        if cells["outfit_id"] in judged
    ]


def check_groups(path: Path, outfits: list[Outfit], items: Mapping[str, Item]) -> None:
    groups = {o.id: sorted({items[item].group for item in o.items} - {""}) for o in outfits}
    if mixed := [f"{key!r} ({' and '.join(x)})" for key, x in groups.items() if len(x) > 1]:
        raise InputError(
            f"{path}: {len(mixed):,} of {len(outfits):,} outfits span groups: {some(mixed)}."
            " `group` marks items that are never worn together. If it holds departments, rename"
            " that column of the item table; for an item that suits every group, leave it blank."
        )


def _refuse_misnamed(path: Path, by_outfit: dict[str, list[Row]], others: list[str]) -> None:
    """Passing over labels under another name would train on bad outfits as good ones."""
    header = next(iter(by_outfit.values()))[0].cells

    def holds(name: str, column: str) -> bool:
        each = [{row.cells[name].casefold() for row in rows} - {""} for rows in by_outfit.values()]
        values = set().union(*each)
        if name in _OTHER_NAMES[column]:
            return bool(values)
        one_an_outfit = all(len(found) <= 1 for found in each)
        tells_apart = len(values) > 1 or bool(values & {"bad", "incompatible", "test"})
        return one_an_outfit and tells_apart and values <= set(_CHOICES[column])

    absent = [column for column in _CHOICES if column not in header]
    if misnamed := [(name, column) for name in others for column in absent if holds(name, column)]:
        guesses = " and ".join(f"{name!r} to be {column!r}" for name, column in misnamed)
        flags = " ".join(f"--column_map={name}:{column}" for name, column in misnamed)
        raise InputError(
            f"{path}: did you mean the column {guesses}? If so, rename it or add {flags}."
            f" If not, add --column_map={misnamed[0][0]}: to pass it over."
        )


def _slots(path: Path, rows: list[Row], others: list[str], items: Mapping[str, Item]) -> list[str]:
    """The columns that name items, in a table with one row an outfit."""
    types = {column_name(item.type).rstrip("s") for item in items.values()}
    slots = []
    for name in others:
        stem = re.sub(r"(_?ids?)?_?\d*$", "", name, count=1).rstrip("s")
        cells = [_ids(row.cells[name], items) for row in rows]
        named = [item for ids in cells for item in ids if item in items]
        if stem in (*types, "item", "product", "sku", "slot"):
            slots.append(name)
        elif any(not item.isdigit() for item in named):
            note(path, f"the column {name!r} holds ids, so its items are taken to be worn")
            slots.append(name)
        elif named:  # A count of likes may well equal an id.
            raise InputError(
                f"{path}: are the numbers in the column {name!r} ids of items? If so, name it by"
                f" their type, or item_1, item_2 and so on. If not, add --column_map={name}:"
            )
    if not slots:
        raise InputError(
            f"{path}: the header needs outfit_id, and item_id or columns of ids. Missing: item_id."
        )
    return slots


def _ids(cell: str, items: Mapping[str, Item]) -> list[str]:
    """The one id in a cell, or those that it lists, as `a; b` and `['a', 'b']` do."""
    if cell in items:
        return [cell]
    if cell.removeprefix("'") in items:  # How a spreadsheet is told that a cell is text.
        return [cell[1:]]
    if re.fullmatch(r"\d+\.0", cell) and cell[:-2] in items:  # Pandas, in a column with blanks.
        return [cell[:-2]]
    ids = []
    for part in re.split(r"[,;|\n]", cell.strip("[]{}()")):
        name = part.strip().strip("'\"")
        words = [word.strip("'\"") for word in name.split()]
        ids += words if name not in items and all(word in items for word in words) else [name]
    return ids


def _worn(rows: list[Row], slots: list[str], items: Mapping[str, Item]) -> tuple[str, ...]:
    by_row: list[list[str]] = []
    for row in rows:
        ids = [item for slot in slots for item in _ids(row.cells[slot], items)]
        if not ids:
            raise InputError(f"{row.where}: {slots[0]} is empty")
        if strange := [item for item in ids if item not in items]:
            raise unknown("item", strange[0], items, row.where)
        if by_row and len(ids) > 1 and len(by_row[0]) > 1 and set(ids) != set(by_row[0]):
            name = row.cells["outfit_id"]
            raise InputError(f"{row.where}: outfit {name!r} has other items in {rows[0].where}")
        by_row.append(ids)
    return tuple(dict.fromkeys(item for ids in by_row for item in ids))


def _shared(rows: list[Row], column: str) -> str:
    """The one value that an outfit's rows give in a column. Some may leave it blank."""
    found, choices = "", _CHOICES[column]
    for where, cells in rows:
        if text := cells.get(column, "").casefold():
            if text not in choices:
                raise unknown(column, text, dict.fromkeys(choices.values()), where)
            if found not in ("", choices[text]):
                raise InputError(
                    f"{where}: outfit {cells['outfit_id']!r} already has {column} {found}"
                )
            found = choices[text]
    return found
