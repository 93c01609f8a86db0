"""A user's own catalogue."""

from pathlib import Path

from data_builders.builder import OutfitBuilder, from_files
from data_builders.errors import InputError, unknown
from data_builders.item_table import Listed, read_items
from data_builders.messages import note
from data_builders.outfit_table import check_groups, read_outfits
from data_builders.photo_files import locate
from data_builders.question_files import read_questions
from data_builders.records import Release
from data_builders.tables import column_name

__all__ = ["CatalogBuilder"]


class CatalogBuilder(OutfitBuilder):
    """Items and outfits from two tables, with photos and optional fixed questions."""

    name = "catalog"
    STRICT = True
    OPTIONS = ("photos", "fetch", "column_map", "features")
    LAYOUT = """\
  items.csv or .xlsx           item_id, image, type, and optionally title, group
  outfits.csv or .xlsx         outfit_id, item_id, and optionally split, label
  questions/<split>/*.jsonl    optional"""

    def _table(self, stem: str) -> Path:
        names = [stem + suffix for suffix in (".csv", ".tsv", ".xlsx")]
        found = sorted(path for path in self.source.iterdir() if path.name.lower() in names)
        if len(found) > 1:
            raise InputError(
                f"{self.source} has both {found[0].name} and {found[1].name}. Keep one."
            )
        if not found:
            raise self.wrong_source(names[0])
        return found[0]

    def read(self) -> Release:
        item_table, outfit_table = self._table("items"), self._table("outfits")
        listed = read_items(item_table, self.options)
        items = {entry.item.id: entry.item for entry in listed}
        outfits = read_outfits(outfit_table, items, self.options, item_header=listed[0].columns)
        check_groups(outfit_table, outfits, items)
        questions = [
            question
            for split in ("validation", "test")
            for question in read_questions(self.source / "questions" / split, split, items)
        ]
        paths, causes = locate(listed, self.options, self.root / "downloads" / "catalog")
        rows = {entry.item.id: entry.where for entry in listed}
        photos = from_files(paths, rows, causes)
        attributes = self._attributes(listed, item_table)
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
