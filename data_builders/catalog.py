"""A user's own catalogue."""

import re
from pathlib import Path

from data_builders.builder import OutfitBuilder, from_files
from data_builders.errors import InputError, unknown
from data_builders.folders import NoPhotos
from data_builders.item_table import Listed, read_items
from data_builders.messages import note
from data_builders.outfit_table import check_groups, read_outfits
from data_builders.photo_files import locate
from data_builders.question_files import note_unread, read_questions
from data_builders.records import Release
from data_builders.tables import column_name

__all__ = ["CatalogBuilder"]

_SUFFIXES = (".csv", ".tsv", ".xlsx")
_ASKED = ("validation", "test")  # The splits that may have fixed questions.
# What the name of a table may hold that is meant for each of ours.
_MEANT_FOR = {"items": "item|product|catalog|export", "outfits": "outfit|look"}


class CatalogBuilder(OutfitBuilder):
    """A shop's or a wardrobe's photos, with any tables of items and outfits, and questions."""

    name = "catalog"
    STRICT = True
    NEEDS_OUTFITS = False
    OPTIONS = ("photos", "fetch", "column_map", "features")
    LAYOUT = """\
  items.csv or .xlsx           item_id, image, type, and optionally title, group; or only photos
  outfits.csv or .xlsx         outfit_id, item_id, and optionally split, label; or none, to start
  questions/<split>/*.jsonl    optional"""

    def _tables(self) -> list[Path]:
        files = (path for path in self.source.iterdir() if path.name[0] not in ".~")
        return sorted(path for path in files if path.suffix.lower() in _SUFFIXES)

    def _table(self, stem: str) -> Path | None:
        """Refuses to go on without it if another table may be meant for it."""
        found = [path for path in self._tables() if path.stem.lower() == stem]
        if len(found) > 1:
            raise InputError(
                f"{self.source} has both {found[0].name} and {found[1].name}. Keep one."
            )
        others = (path for path in self._tables() if path.stem.lower() not in _MEANT_FOR)
        meant = [path.name for path in others if re.search(_MEANT_FOR[stem], path.stem.lower())]
        if meant and not found:
            raise self.wrong_source(
                f"{stem}.csv. If that is {meant[0]}, rename it, or else move it"
            )
        return found[0] if found else None

    def _photos_alone(self) -> list[Listed]:
        try:
            return read_items(self.source, self.options, expected=self._tables())
        except NoPhotos:
            raise self.wrong_source("items.csv, or any photos") from None

    def read(self) -> Release:
        item_table, outfit_table = self._table("items"), self._table("outfits")
        listed = read_items(item_table, self.options) if item_table else self._photos_alone()
        items = {entry.item.id: entry.item for entry in listed}
        header, outfits = listed[0].columns, []
        if outfit_table:
            outfits = read_outfits(outfit_table, items, self.options, item_header=header)
            check_groups(outfit_table, outfits, items)
        else:
            self.options.check_mapped(header, ())
        note_unread(self.source / "questions", _ASKED)
        questions = [
            question
            for split in _ASKED
            for question in read_questions(self.source / "questions" / split, split, items)
        ]
        paths, causes = locate(listed, self.options, self.root / "downloads" / "catalog")
        rows = {entry.item.id: entry.where for entry in listed}
        photos = from_files(paths, rows, causes)
        attributes = self._attributes(listed, item_table or self.source)
        return Release(list(items.values()), outfits, photos, questions, attributes=attributes)

    def _attributes(self, listed: list[Listed], table: Path) -> dict[str, dict[str, str]]:
        """A table may lack a column that a run was trained with, and still test it."""
        header, wanted = listed[0].columns, list(map(column_name, self.options.features))
        for name in wanted:
            if name not in header:
                note(table, str(unknown("column", name, header, "--features")))
        if not (columns := [name for name in wanted if name in header]):
            return {}
        return {x.item.id: {name: x.columns.get(name, "") for name in columns} for x in listed}
