"""Prepared outfits with their photos, for a loader such as Grain's or PyTorch's."""

import functools
import operator
from pathlib import Path
from typing import Any, SupportsIndex, TypedDict

import numpy as np

from data_builders import images
from data_builders.errors import unknown
from data_builders.prepared import Prepared, open_prepared
from data_builders.records import Item, Outfit

__all__ = ["OutfitSource", "PicturedItem", "PicturedOutfit"]


class PicturedItem(TypedDict):
    id: str
    type: str
    title: str
    group: str
    image: np.ndarray  # [height, width, 3], upright and in sRGB.


class PicturedOutfit(TypedDict):
    id: str
    label: str  # Empty for a positive of data without labels.
    items: list[PicturedItem]


class OutfitSource:
    """One split, by position. It pickles as a path, and a worker opens the files anew."""

    def __init__(self, folder: Path, split: str):
        self.folder, self.split = folder, split
        if not self._outfits:
            splits = dict.fromkeys(outfit.split for outfit in self._prepared.outfits)
            raise unknown("split", split, splits)

    def __getstate__(self) -> dict[str, Any]:
        return {"folder": self.folder, "split": self.split}

    def __repr__(self) -> str:
        return f"OutfitSource({str(self.folder)!r}, {self.split!r})"

    def __len__(self) -> int:
        return len(self._outfits)

    def __getitem__(self, index: SupportsIndex) -> PicturedOutfit:
        outfit = self._outfits[operator.index(index)]
        items = [self._pictured(self._items[item]) for item in outfit.items]
        return {"id": outfit.id, "label": outfit.label, "items": items}

    def _pictured(self, item: Item) -> PicturedItem:
        image = np.array(images.decode(self._prepared.read_photo(item.photo), item.id))
        return PicturedItem(
            id=item.id, type=item.type, title=item.title, group=item.group, image=image
        )

    @functools.cached_property
    def _prepared(self) -> Prepared:
        return open_prepared(self.folder)

    @functools.cached_property
    def _outfits(self) -> list[Outfit]:
        return [outfit for outfit in self._prepared.outfits if outfit.split == self.split]

    @functools.cached_property
    def _items(self) -> dict[str, Item]:
        return {item.id: item for item in self._prepared.items}
