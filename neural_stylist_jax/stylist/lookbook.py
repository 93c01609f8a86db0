"""The table of `complete --each`: a look a row, for a person to approve and a run to train on."""

import csv
import io
import re
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from data_builders.errors import InputError
from data_builders.messages import note
from data_builders.outfit_table import REVIEW
from data_builders.tables import NoHeader, read_table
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
        if self.rows:
            note(path, f"keeps its {len(self.rows):,} looks. For new ones, name another file.")

    @property
    def looks(self) -> dict[str, list[str]]:
        """The items of each, in the catalogue's order of looks."""
        return {
            key: [cell for name, cell in self.rows[key].items() if _SLOT.fullmatch(name) and cell]
            for key in sorted(self.rows, key=self.items.find)
        }

    def extend(self, looks: Iterable[tuple[str, Offers]]) -> None:
        """Saves as it goes, and also if it is interrupted."""
        saved_at = time.monotonic()
        try:
            for key, offers in looks:
                if offers:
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
        for key in self.looks:
            writer.writerow(
                {n: _as_text(x) if _holds_id(n) else x for n, x in self.rows[key].items()}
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
        seen = set[str]()
        for where, cells in rows:
            own = {n: self._id(x, where) if x and _holds_id(n) else x for n, x in cells.items()}
            if own["outfit_id"] in seen:
                raise InputError(f"{where}: {own['outfit_id']!r} has two rows. Keep one.")
            seen.add(own["outfit_id"])
            yield own["outfit_id"], own

    def _id(self, cell: str, where: str) -> str:
        for name in (cell.removeprefix("'"), cell):
            if name in self.items.number:
                return self.items.entries[self.items.find(name)].id
        raise InputError(f"{where}: these items have no {cell!r}. Name another file for new looks.")


def _holds_id(column: str) -> bool:
    return column == "outfit_id" or bool(_SLOT.fullmatch(column))


def _row(key: str, offer: Offer) -> Cells:
    slots = {f"item_{n}": item["item_id"] for n, item in enumerate(offer["items"], 1)}
    return {"outfit_id": key, "score": f"{offer['score']:.3f}", **slots}
