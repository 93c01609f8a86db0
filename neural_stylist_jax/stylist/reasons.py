"""A diagnosis in words. Each claim is the result of a test of the model."""

from collections.abc import Sequence

import numpy as np

from neural_stylist_jax.data.words import split_words
from neural_stylist_jax.explaining.causes import Cause, Cure
from neural_stylist_jax.explaining.looks import Describer
from neural_stylist_jax.recognition import lexicon
from neural_stylist_jax.recognition.recognizer import palette_colors
from neural_stylist_jax.stylist.clothes import Clothes

__all__ = ["Wording"]

_SURE = 0.4  # The chance from which a print or a garment is named.
_TITLE_WORDS = 5
_FAULTS = {"color": "the colour", "print": "the print", "style": "the kind of garment"}
_MOSTLY = 1.25  # Times the blame of the item's next pair.


class Wording:
    """For one outfit. Items are slots."""

    def __init__(self, worn: Clothes, describer: Describer | None):
        self.types = self.garments = worn.types
        self.names = []
        if not describer or worn.looks is None:
            colors, prints = palette_colors(worn.palettes), [""] * len(worn)
        else:
            colors = describer.named(worn.looks, "color")
            prints = _prints(describer, worn.looks)
            styles = _sure(describer, worn.looks, "style")
            self.garments = [a or b for a, b in zip(styles, self.garments, strict=True)]
        reads_titles = not (describer and describer.has_tower)
        for n, entry in enumerate(worn.entries):
            made_up = " ".join(filter(None, (colors[n], prints[n], self.garments[n])))
            self.names.append(entry.title if reads_titles and _is_name(entry.title) else made_up)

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
            return "No single change to it stands out."
        if not cause.cures:
            return f"It may be {_FAULTS[cause.factor]}."
        working = [cure for cure in cause.cures if cure.works]
        cure = self._cure(worst, cause.factor, working or cause.cures)
        verdict = "would work" if working else "would do better"
        return f"It is {_FAULTS[cause.factor]}: {cure} {verdict}."

    def _cure(self, worst: int, factor: str, cures: list[Cure]) -> str:
        names, alike = [cure.name for cure in cures], all(cure.alike for cure in cures)
        if factor == "color":
            garment = f"similar {self.garments[worst]}" if alike else self.types[worst]
            return f"{_some(garment)} in {_either(names)}"
        if factor == "print":
            change = _some(f"{_either(names)} {self.types[worst]}")
        else:
            change = _either([_some(name) for name in names])
        return f"{change} in this colour" if alike else change


def _is_name(title: str) -> bool:
    """Whether it is short enough for a sentence, and tells the colour."""
    words = split_words(title)
    return len(words) <= _TITLE_WORDS and not lexicon.COLORS.keys().isdisjoint(words)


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
