"""The Neural Stylist paper's subset of Alibaba iFashion (POG)."""

import itertools
import random
from collections.abc import Iterator
from typing import ClassVar

from data_builders import images
from data_builders.builder import OutfitBuilder, from_files
from data_builders.fetching import fetch
from data_builders.paths import local_path
from data_builders.records import Item, LeftOut, Outfit, Release
from data_builders.splitting import in_proportion

__all__ = ["Pog", "PogFive"]

_FIRST, _MIN_ITEMS = 37_555, 4
_SPLITS = {"train": 7_093, "validation": 2_026, "test": 1_014, "test2": 8_828}


class Pog(OutfitBuilder):
    """Those of the first 37,555 outfits with at least four items. Types are category ids.

    The paper's split is unpublished; ours is seeded, in its proportions. `test` is its Test-1.
    """

    CITATION = "Chen, Huang, Xu, Guo, Guo, Sun et al. (2019), POG."
    TERMS = "The release states no licence."
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Unzip the two files from the folder linked in github.com/wenyuer/POG. Photos are fetched"
        " from the addresses in them, or taken from --photos=DIR as <item_id>.jpg."
    )
    LAYOUT = "  outfit_data.txt\n  item_data.txt"
    OPTIONS = ("photos", "fetch")
    SLOTS: ClassVar[int | None] = None  # An outfit is cut to its first so many items.

    def _lines(self, name: str, fields: int) -> Iterator[list[str]]:
        """Titles hold bare commas and stray bytes, so this is no job for a CSV parser."""
        with (self.source / name).open(
            encoding="utf-8-sig", errors="replace", newline="\n"
        ) as file:
            for line in filter(None, map(str.strip, file)):
                yield (line.split(",", fields - 1) + [""] * fields)[:fields]

    def _outfits(self) -> tuple[list[Outfit], list[LeftOut]]:
        outfits, left_out = [], []
        for name, worn in itertools.islice(self._lines("outfit_data.txt", 2), _FIRST):
            items = tuple(dict.fromkeys(filter(None, worn.split(";"))))[: self.SLOTS]
            if len(items) >= _MIN_ITEMS:
                outfits.append(Outfit(name, items))
            else:
                left_out.append(LeftOut("outfit", name, f"under {_MIN_ITEMS} items"))
        distinct = list(dict.fromkeys(frozenset(outfit.items) for outfit in outfits))
        random.Random(0).shuffle(distinct)
        splits = in_proportion(distinct, _SPLITS)
        return [o._replace(split=splits[frozenset(o.items)]) for o in outfits], left_out

    def read(self) -> Release:
        self.require("outfit_data.txt", "item_data.txt")
        outfits, left_out = self._outfits()
        wanted, items, urls = {item for outfit in outfits for item in outfit.items}, [], {}
        for item, kind, url, title in self._lines("item_data.txt", 4):
            if item in wanted and item not in urls and url:
                items.append(Item(item, kind.casefold(), title))
                urls[item] = url
        left_out += [LeftOut("item", item, "no metadata") for item in sorted(wanted - set(urls))]
        if self.options.photos:
            folder = local_path(self.options.photos)
            found = {path.stem: path for path in folder.glob("*") if images.is_photo(path)}
            paths = {i: found.get(i, folder / f"{i}.jpg") for i in urls}
            failed = dict[str, str]()
        else:
            paths, failed = fetch(urls, self.root / "downloads" / "pog")
        return Release(items, outfits, from_files(paths, causes=failed), left_out=left_out)


class PogFive(Pog):
    """The same, cut to five items as in the paper. It does not say how, so the first five stay."""

    SLOTS = 5
