"""Polyvore-T, the five-slot cut of Maryland Polyvore that MCN introduced."""

from data_builders.builder import OutfitBuilder, from_files
from data_builders.errors import malformed
from data_builders.records import Item, Outfit, Release
from data_builders.tables import read_json

__all__ = ["PolyvoreT"]

_SPLITS = {"train": "train", "valid": "validation", "test": "test"}
_TYPES = {"upper": "top", "shoe": "shoes"}
_LIST = "{}_no_dup_with_category_3more_name.json"


class PolyvoreT(OutfitBuilder):
    """Outfits of three to five items with titles, all positive."""

    CITATION = "Wang, Wu and Zhong (2019), MCN; photos from Han, Wu, Jiang and Davis (2017)."
    TERMS = "The lists are under the MIT licence. That does not cover the photos."
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "The lists are in data/ of github.com/WangXin93/fashion_compatibility_mcn. The photos are"
        " those of Maryland Polyvore: see github.com/xthan/polyvore-dataset."
    )
    LAYOUT = f"""\
  {_LIST.format("{train,valid,test}")}    one or more
  images/<set_id>/<index>.jpg"""

    def _by_tid(self, name: str) -> dict[str, str]:
        """Some mirrors name photos by the `tid` in the addresses of Maryland's own lists."""
        path = self.source / f"{name}_no_dup.json"
        with malformed(path):
            return {
                f"{outfit['set_id']}_{item['index']}": item["image"].rpartition("tid=")[2]
                for outfit in (read_json(path) if path.exists() else ())
                for item in outfit["items"]
            }

    def read(self) -> Release:
        names = [name for name in _SPLITS if (self.source / _LIST.format(name)).exists()]
        if not names:
            maryland = any(self.source.glob("*_no_dup.json"))
            note = (
                ". This is plain Maryland Polyvore, whose own lists give no types"
                if maryland
                else ""
            )
            raise self.wrong_source(f"the lists {_LIST.format('*')}{note}")
        self.require("images")
        items, outfits, paths, folder = [], [], {}, self.source / "images"
        for name in names:
            tids = self._by_tid(name)
            path = self.source / _LIST.format(name)
            with malformed(path):
                for outfit, slots in read_json(path).items():
                    ids = tuple(f"{outfit}_{entry['index']}" for entry in slots.values())
                    outfits.append(Outfit(outfit, ids, _SPLITS[name]))
                    for item, (slot, entry) in zip(ids, slots.items(), strict=True):
                        items.append(Item(item, _TYPES.get(slot, slot), entry["name"]))
                        paths[item] = folder / outfit / f"{entry['index']}.jpg"
                        if item in tids and not paths[item].exists():
                            paths[item] = folder / f"{tids[item]}.jpg"
        return Release(items, outfits, from_files(paths))
