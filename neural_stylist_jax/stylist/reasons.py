"""A diagnosis in words. Each claim is the result of a test of the model."""

from collections.abc import Sequence

import numpy as np

from neural_stylist_jax.explaining.causes import Cause
from neural_stylist_jax.explaining.looks import Describer
from neural_stylist_jax.recognition import lexicon
from neural_stylist_jax.recognition.recognizer import palette_colors
from neural_stylist_jax.stylist.clothes import Clothes

__all__ = ["Wording"]

_SURE = 0.4  # The chance from which a print or a garment is named.
_TITLE_WORDS = 5  # A longer title is no name for a sentence.
_MOSTLY = 1.25  # Times the blame of the item's next pair.


class Wording:
    """For one outfit. Items are slots."""

    def __init__(self, worn: Clothes, describer: Describer | None):
        self.garments = [entry.type for entry in worn.entries]
        self.names = []
        if not describer or worn.looks is None:
            colors, prints = palette_colors(worn.palettes), [""] * len(worn)
        else:
            colors = describer.named(worn.looks, "color")
            prints = _prints(describer, worn.looks)
            styles = _sure(describer, worn.looks, "style")
            self.garments = [a or b for a, b in zip(styles, self.garments, strict=True)]
        sees = describer is not None and describer.by_garment is not None
        for entry, color, pattern, garment in zip(
            worn.entries, colors, prints, self.garments, strict=True
        ):
            if not sees and 0 < len(entry.title.split()) <= _TITLE_WORDS:
                self.names.append(entry.title)
            else:
                words = color, pattern, garment
                self.names.append(" ".join(filter(None, words)))

    def praise(self, worst: int) -> str:
        return f"This outfit works. Its weakest point is the {self.names[worst]}."

    def fault(self, worst: int, pair_blame: np.ndarray, cause: Cause | None) -> str:
        """`pair_blame` is that of the worst item with each. `cause` is None if untested."""
        sentence = f"The weak point is the {self.names[worst]}{self._against(worst, pair_blame)}."
        return f"{sentence} {self._remedy(worst, cause)}" if cause else sentence

    def _against(self, worst: int, pair_blame: np.ndarray) -> str:
        first, *others = (n for n in np.argsort(-pair_blame).tolist() if n != worst)
        runner_up = max((pair_blame[n] for n in others), default=0)
        if pair_blame[first] <= _MOSTLY * max(runner_up, 0):
            return ""
        other = "other " if self.names[first] == self.names[worst] else ""
        return f", {'mostly ' if others else ''}against the {other}{self.names[first]}"

    def _remedy(self, worst: int, cause: Cause) -> str:
        if not cause.factor:
            return "No one change of colour, print or kind of garment stands out."
        fault = {"color": "the colour", "print": "the print", "style": "the kind of garment"}
        if not cause.cures:
            return f"It is {fault[cause.factor]}."
        working = [cure.name for cure in cause.cures if cure.works]
        names, garment = working or [cure.name for cure in cause.cures], self.garments[worst]
        cure = {
            "color": f"{_some(f'similar {garment}')} in {_either(names)}",
            "print": f"{_some(f'{_either(names)} {garment}')} in this colour",
            "style": f"{_either([_some(name) for name in names])} in this colour",
        }
        verdict = "would work" if working else "would do better"
        return f"It is {fault[cause.factor]}: {cure[cause.factor]} {verdict}."


def _sure(describer: Describer, looks: np.ndarray, trait: str) -> list[str]:
    return np.where(looks[trait].max(1) >= _SURE, describer.named(looks, trait), "").tolist()


def _prints(describer: Describer, looks: np.ndarray) -> list[str]:
    """Empty for a plain item, and just `patterned` where it is not sure how."""
    names = np.array([name or "patterned" for name in _sure(describer, looks, "print")])
    is_plain = np.isin(describer.named(looks, "print"), (lexicon.PLAIN, ""))
    return np.where(is_plain, "", names).tolist()


def _either(names: Sequence[str]) -> str:
    return " or ".join(names)


def _some(noun: str) -> str:
    """With its article, unless it is plural, as trousers are."""
    if noun.endswith("s") and not noun.endswith("ss"):
        return noun
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"
