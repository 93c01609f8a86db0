"""The table of `complete --each`: a look a row, for a person to approve and a run to train on."""

import csv
import io
import itertools
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from data_builders.errors import InputError
from data_builders.messages import note
from data_builders.outfit_table import REVIEW
from data_builders.tables import NoHeader, clean, column_name, read_table, read_text
from neural_stylist_jax.runs import storage
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.stylist.results import Offer, Offers

__all__ = ["Lookbook"]

_OWN = ("outfit_id", REVIEW, "score", "sheet")
_SLOT = re.compile(r"item_\d+")
# What a spreadsheet would run as a formula, or turn into a date or another number.
_FRAGILE = re.compile(
    r"[=+\-@\t\r'].*|0\d+|\d{12,}|\d*[.,]\d+|\d+e[+-]?\d+|\d{1,4}([-/.:]\d{1,4}){1,2}|true|false",
    re.DOTALL | re.IGNORECASE,
)
_SAVE_EVERY = 5  # Seconds.

Cells = dict[str, str]


def _as_text(item: str) -> str:
    return f"'{item}" if _FRAGILE.fullmatch(item) else item


class Lookbook:
    """A look's id is that of the item that it is for. Rows that the file has already are kept."""

    def __init__(self, path: Path, items: Catalog):
        if path.suffix.lower() != ".csv":
            raise InputError(f"{path}: the table's name must end in .csv")
        if not path.parent.is_dir():
            raise InputError(f"{path.parent} is no folder")
        self.path, self.items = path, items
        self.rows = dict(self._stored()) if path.exists() else dict[str, Cells]()
        self._stamp = self._file_stamp()
        if self.rows and not any(self.looks.values()):
            raise InputError(f"{path} holds looks of other items: name another")
        if self.rows:
            kept = f"keeps its {len(self.rows):,} looks, whatever --where and --wish now say"
            note(path, f"{kept}. --again adds to the reviewed.")

    @property
    def looks(self) -> dict[str, list[str]]:
        """By id, the items of each that the catalogue has."""
        return {
            key: [x for name, x in row.items() if _SLOT.fullmatch(name) and self._has(x)]
            for key, row in self._in_order()
        }

    @property
    def reviewed(self) -> list[list[str]]:
        return [look for key, look in self.looks.items() if self.rows[key].get(REVIEW)]

    def done(self, again: bool = False) -> dict[str, list[str]]:
        """Looks by the item that they are for. With `again`, one that has a verdict is not done."""
        return {
            key if self._has(key) else re.sub(r" \(\d+\)$", "", key): look
            for key, look in self.looks.items()
            if not (again and self.rows[key].get(REVIEW))
        }

    def extend(self, looks: Iterable[tuple[str, Offers]]) -> None:
        """Saves as it goes, and also if it is interrupted."""
        saved_at = time.monotonic()
        try:
            for item, offers in looks:
                if offers:
                    later = (f"{item} ({n})" for n in itertools.count(2))
                    key = next(x for x in itertools.chain([item], later) if x not in self.rows)
                    self.rows[key] = _row(key, offers[0])
                if time.monotonic() - saved_at > _SAVE_EVERY:
                    self.save()
                    saved_at = time.monotonic()
        finally:
            self.save()

    def draw_sheets(self) -> Path:
        """Into a folder beside the table, which is returned. The table says where each look is."""
        from neural_stylist_jax.stylist.contact_sheets import draw_sheets  # Slow to import.

        folder = self.path.with_name(f"{self.path.stem}-sheets")
        for key, number in draw_sheets(folder, self.looks, self.items).items():
            self.rows[key]["sheet"] = str(number)
        self.save()
        return folder

    def save(self) -> None:
        if not self.rows:
            return
        if self._file_stamp() != self._stamp:
            raise InputError(f"{self.path} was edited meanwhile. The same command goes on from it.")
        names = list(dict.fromkeys([*_OWN, *(name for row in self.rows.values() for name in row)]))
        text = io.StringIO()
        writer = csv.DictWriter(text, names, lineterminator="\n")
        writer.writeheader()
        for _, row in self._in_order():
            writer.writerow(
                {name: _as_text(x) if _holds_id(name) else x for name, x in row.items()}
            )
        # The byte order mark tells Excel that this is UTF-8.
        storage.write_text(self.path, f"\ufeff{text.getvalue()}")
        self._stamp = self._file_stamp()

    def _file_stamp(self) -> int:
        return self.path.stat().st_mtime_ns if self.path.exists() else 0

    def _stored(self) -> Iterator[tuple[str, Cells]]:
        try:
            rows = read_table(self.path, [*_OWN, "item_1"], filled=["outfit_id"])
        except NoHeader:
            raise InputError(f"{self.path} holds something else than looks: name another") from None
        first_line = read_text(self.path).lstrip(",;\t\r\n ").partition("\n")[0]
        if not all(name in column_name(first_line) for name in _OWN):
            raise InputError(f"{self.path}: text above the header would be lost. Give it a column.")
        seen = set[str]()
        for where, cells in rows:
            own = {n: self._id(x) if _holds_id(n) else x for n, x in cells.items()}
            if own["outfit_id"] in seen:
                raise InputError(f"{where}: {own['outfit_id']!r} has two rows. Keep one.")
            seen.add(own["outfit_id"])
            yield own["outfit_id"], own

    def _id(self, cell: str) -> str:
        bare = cell.removeprefix("'")
        return cell if self._has(cell) and not self._has(bare) else bare

    def _has(self, item: str) -> bool:
        return clean(item) in self.items.number

    def _in_order(self) -> list[tuple[str, Cells]]:
        """The catalogue's. Later looks, and rows that a person added, come last."""
        number = self.items.number
        return sorted(self.rows.items(), key=lambda pair: number.get(clean(pair[0]), len(number)))


def _holds_id(column: str) -> bool:
    return column == "outfit_id" or bool(_SLOT.fullmatch(column))


def _row(key: str, offer: Offer) -> Cells:
    slots = {f"item_{n}": item["item_id"] for n, item in enumerate(offer["items"], 1)}
    return {"outfit_id": key, "score": f"{offer['score']:.3f}", **slots}
