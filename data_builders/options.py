"""How to read a source."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence

from data_builders.errors import InputError, unknown
from data_builders.tables import column_name

__all__ = ["ITEM_COLUMNS", "OUTFIT_COLUMNS", "Options"]

ITEM_COLUMNS = ("item_id", "image", "type", "title", "group")
OUTFIT_COLUMNS = ("outfit_id", "item_id", "split", "label")


@dataclasses.dataclass(frozen=True)
class Options:
    """Each is the flag of the same name."""

    photos: str = ""
    fetch: bool = False
    column_map: Sequence[str] = ()
    skip_missing: bool = False
    disjoint: bool = False
    features: Sequence[str] = ()

    @property
    def given(self) -> list[str]:
        return [name for name, value in vars(self).items() if value]

    @property
    def mapped(self) -> list[tuple[str, str]]:
        """`column_map` as (theirs, ours) pairs. Ours is empty for a column to pass over."""
        if isinstance(self.column_map, str | Mapping):
            raise InputError('column_map is a list of texts, such as ["sku:item_id"]')
        pairs, known = [], dict.fromkeys(ITEM_COLUMNS + OUTFIT_COLUMNS)
        for entry in self.column_map:
            theirs, _, ours = map(column_name, entry.rpartition(":"))
            if not theirs:
                raise InputError(f"--column_map={entry}: expected theirs:ours")
            if ours and ours not in known:
                raise unknown("column", ours, known, f"--column_map={entry}")
            pairs.append((theirs, ours))
        return pairs

    def aliases(self, columns: Collection[str]) -> list[tuple[str, str]]:
        return [(theirs, ours) for theirs, ours in self.mapped if ours in columns]

    def check_mapped(self, item_header: Collection[str], outfit_header: Collection[str]) -> None:
        """Refuses an entry of `column_map` that applies to neither table."""
        for theirs, ours in self.mapped:
            present = [*item_header] if ours in ITEM_COLUMNS else []
            present += outfit_header if ours in (*OUTFIT_COLUMNS, "") else []
            if theirs not in present:
                raise unknown("column", theirs, dict.fromkeys(present), "--column_map")
