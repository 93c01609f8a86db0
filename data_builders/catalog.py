"""A user's own catalogue."""

from pathlib import Path

from data_builders import catalog_files
from data_builders.builder import OutfitBuilder, from_files
from data_builders.errors import InputError
from data_builders.records import Release

__all__ = ["Catalog"]


class Catalog(OutfitBuilder):
    """Items and outfits from two tables, with photos and optional fixed questions."""

    STRICT = True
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
        items, outfits = self._table("items"), self._table("outfits")
        listed = catalog_files.read_items(items)
        paths = {entry.item.id: entry.path for entry in listed}
        questions = [
            question
            for split in ("validation", "test")
            for question in catalog_files.read_questions(
                self.source / "questions" / split, split, paths
            )
        ]
        return Release(
            [entry.item for entry in listed],
            catalog_files.read_outfits(outfits, paths),
            from_files(paths, {entry.item.id: entry.where for entry in listed}),
            questions,
        )
