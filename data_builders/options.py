"""How to read a source."""

import dataclasses
from collections.abc import Collection, Sequence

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

    @property
    def given(self) -> list[str]:
        return [name for name, value in vars(self).items() if value]

    def aliases(self, columns: Collection[str]) -> list[tuple[str, str]]:
        """The (theirs, ours) pairs of `column_map` that lead to one of these columns."""
        pairs, known = [], dict.fromkeys(ITEM_COLUMNS + OUTFIT_COLUMNS)
        for entry in self.column_map:
            theirs, _, ours = map(column_name, entry.rpartition(":"))
            if not theirs:
                raise InputError(f"--column_map={entry}: expected theirs:ours")
            if ours not in known:
                raise unknown("column", ours, known, f"--column_map={entry}")
            if ours in columns:
                pairs.append((theirs, ours))
        return pairs
