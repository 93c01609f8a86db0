"""Evaluation3, the graded data set of the Neural Stylist paper."""

import random

from data_builders.builder import OutfitBuilder, config, from_files
from data_builders.errors import InputError, unknown
from data_builders.records import GRADES, Item, LeftOut, Outfit, Release
from data_builders.splitting import in_proportion
from data_builders.tables import read_table

__all__ = ["Evaluation3"]

_GRADES, _ATTRIBUTES = "Cmt_ALL_20190325.xlsx", "Attribute_ALL_UBSGsimple.xlsx"
_TYPES = {"u": "top", "b": "bottom", "s": "shoes", "g": "bag"}
_LABELS = dict(zip("123", GRADES, strict=True))
_IN_PAPER = {"train": 22_035, "validation": 6_295, "test": 3_147}


class Evaluation3(OutfitBuilder):
    """Outfits of four items, graded good, normal or bad. Items have no titles."""

    BUILDER_CONFIGS = [
        config("paper", "All outfits, in a seeded 7:2:1 split. The paper's own is unpublished."),
        config("subset", "As many as the paper has, 22,035 / 6,295 / 3,147, drawn by our seed."),
        config(
            "release",
            "A third party's reconstruction of the release's split: 29,479 / 3,000 / 2,000, by the"
            " row order of the attribute workbook.",
        ),
    ]
    CITATION = "Zou, Li, Bai, Lin and Wong (2020), the Evaluation3 data set."
    TERMS = "Academic use only."
    MANUAL_DOWNLOAD_INSTRUCTIONS = (
        "Follow Datasets/EVALUATION3.md in github.com/AemikaChow/AiDLab-fAshIon-Data."
    )
    LAYOUT = f"""\
  outfit/<ITEM>/{{U,B,S,G}}.jpg or .png
  {_GRADES}
  {_ATTRIBUTES}    for evaluation3/release"""

    def _splits(self) -> dict[str, str]:
        self.require(_ATTRIBUTES)
        rows = read_table(self.source / _ATTRIBUTES, ("item#",), sheet="Num")
        train, validation = (round(len(rows) * n / 34_479) for n in (29_479, 32_479))
        return {
            row.cells["item#"]: "train" if n < train else "validation" if n < validation else "test"
            for n, row in enumerate(rows)
        }

    def read(self) -> Release:
        self.require("outfit", _GRADES)
        splits = self._splits() if self.variant == "release" else None
        items = []
        outfits = []
        paths = {}
        left_out = []
        seen = dict[str, str]()
        for where, cells in read_table(self.source / _GRADES, ("item", "cmt"), sheet="CMT"):
            name, label = cells["item"], cells["cmt"]
            if label not in _LABELS:
                raise unknown("grade", label, _LABELS, where)
            if name in seen:
                if seen[name] != label:
                    raise InputError(f"{where}: outfit {name} already has grade {seen[name]}")
                left_out.append(LeftOut("outfit", name, "repeated row", where))
                continue
            seen[name] = label
            if splits is not None and name not in splits:
                left_out.append(LeftOut("outfit", name, "in no split", where))
                continue
            folder = self.source / "outfit" / name
            files = {path.name.lower(): path for path in folder.glob("*")}
            for letter, kind in _TYPES.items():
                items.append(Item(f"{name}/{letter.upper()}", kind))
                found = files.get(f"{letter}.jpg") or files.get(f"{letter}.png")
                paths[items[-1].id] = found or folder / f"{letter.upper()}.jpg"
            ids = tuple(item.id for item in items[-4:])
            outfits.append(Outfit(name, ids, splits[name] if splits else "", _LABELS[label]))
        if self.variant == "subset":
            complete = [o for o in outfits if all(paths[item].exists() for item in o.items)]
            outfits, spare = _as_many_as_in_paper(outfits, complete)
            left_out += [LeftOut("outfit", name, "beyond the paper's count") for name in spare]
            worn = {item for outfit in outfits for item in outfit.items}
            items = [item for item in items if item.id in worn]
        return Release(
            items, outfits, from_files({i.id: paths[i.id] for i in items}), left_out=left_out
        )


def _as_many_as_in_paper(
    outfits: list[Outfit], complete: list[Outfit]
) -> tuple[list[Outfit], list[str]]:
    """The paper does not say which it left out, so those that lack a photo go first."""
    whole = {outfit.id for outfit in complete}
    shuffled = random.Random(0).sample([outfit.id for outfit in outfits], len(outfits))
    ranked, count = sorted(shuffled, key=lambda name: name not in whole), sum(_IN_PAPER.values())
    kept, spare = set(ranked[:count]), ranked[count:]
    splits = in_proportion([name for name in shuffled if name in kept], _IN_PAPER)
    return [o._replace(split=splits[o.id]) for o in outfits if o.id in kept], spare
