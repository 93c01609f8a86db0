"""Tries training items in an item's place that differ from it in one trait, and little else."""

import collections
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from neural_stylist_jax.explaining.looks import TRAITS, Describer, likeness, packed
from neural_stylist_jax.inference import calibration
from neural_stylist_jax.inference.scoring import Embedded, Scorer
from neural_stylist_jax.recognition import lexicon
from neural_stylist_jax.recognition.phrases import Words

__all__ = ["Alternatives", "Cause", "Cure", "Suspects"]

_TRIED = 25  # For each trait.
_FOCUS = 2  # How much more the likest of those count.
_LEAST_GAIN = 0.2  # In log odds. A smaller one is no cause, and no cure.
_HELPFUL = 0.1  # The share of a cause's substitutes that gain so much, at least.
_ROUNDING = 1e-5  # Where all substitutes share a name, its gain is their average.
_CURES = 2
_WITNESSES = 2  # Items that a cure rests on, at least.


class Cure(NamedTuple):
    name: str  # Of a colour, a print or a garment.
    works: bool  # Whether the outfit then gets the best grade, not just a better score.
    alike: bool  # Whether its items keep the garment, if the colour changes, or else the colour.


class Cause(NamedTuple):
    factor: str  # One of `TRAITS`, or empty if no one change helps.
    cures: list[Cure]  # Best first.


class Suspects(NamedTuple):
    """One item in each of some outfits."""

    outfits: np.ndarray
    slots: np.ndarray
    looks: np.ndarray
    groups: np.ndarray  # The outfits' numbers, with -1 for one that training did not have.


class _Trial(NamedTuple):
    outfit: int
    trait: str
    substitutes: np.ndarray  # Among the alternatives.
    weights: np.ndarray  # Their sum is 1.


class _Outcome(NamedTuple):
    trial: _Trial
    gains: np.ndarray  # Of each substitute, in log odds.
    chances: np.ndarray  # Of each grade, with each substitute.

    @property
    def gain(self) -> float:
        return float(self.trial.weights @ self.gains)


class Alternatives(NamedTuple):
    """The training items that a run keeps for this."""

    describer: Describer
    items: Embedded  # In float16.
    groups: np.ndarray
    looks: np.ndarray

    def causes(
        self,
        scorer: Scorer,
        items: Embedded,
        suspects: Suspects,
        aspect: str,
    ) -> list[Cause]:
        """For each suspect, the trait whose change gains most on average."""
        traits = ("color",) if aspect == "color" else TRAITS
        trials = list(self._trials(suspects, items.types, traits))
        outcomes = self._tried(scorer, items, suspects, trials, aspect)
        causes = [Cause("", [])] * len(suspects.slots)
        for outcome in sorted(outcomes, key=lambda outcome: -outcome.gain):
            n = outcome.trial.outfit
            if not causes[n].factor and np.quantile(outcome.gains, 1 - _HELPFUL) >= _LEAST_GAIN:
                causes[n] = Cause(outcome.trial.trait, self._cures(outcome, suspects.looks[[n]]))
        return causes

    def _trials(
        self, suspects: Suspects, types: np.ndarray, traits: tuple[str, ...]
    ) -> Iterator[_Trial]:
        worn = suspects.outfits[np.arange(len(suspects.slots)), suspects.slots]
        pools = np.column_stack([types[worn], suspects.groups])
        for kind, group in np.unique(pools, axis=0):
            here, pool = np.flatnonzero((pools == (kind, group)).all(1)), self._pool(kind, group)
            looks, own = self.looks[pool], suspects.looks[here]
            alike = likeness(own, looks)
            for trait in traits:
                names, own_names = (self.describer.named(x, trait) for x in (looks, own))
                otherwise_alike = sum(alike.values()) - alike[trait]
                for n, name, near in zip(here.tolist(), own_names, otherwise_alike, strict=True):
                    if trait == "print" and name in (lexicon.PLAIN, ""):
                        continue  # A print that is not there is not at fault.
                    # Garments that have no names still differ in their cut.
                    others = np.flatnonzero((names != name) | (name == ""))
                    likest = others[np.argsort(-near[others], kind="stable")[:_TRIED]]
                    if len(likest):
                        yield _Trial(n, trait, pool[likest], softmax(_FOCUS * near[likest]))

    def _pool(self, kind: int, group: int) -> np.ndarray:
        """The items of that type and group, or of that type where those are too few."""
        of_type = self.items.types == kind
        in_group = of_type & (self.groups == group)
        return np.flatnonzero(in_group if in_group.sum() >= _TRIED else of_type)

    def _tried(
        self, scorer: Scorer, items: Embedded, suspects: Suspects, trials: list[_Trial], aspect: str
    ) -> list[_Outcome]:
        """Scores the outfits as they are, and then with every substitute, in one call."""
        if not trials:
            return []
        sizes = [len(trial.substitutes) for trial in trials]
        origin = np.repeat([trial.outfit for trial in trials], sizes)
        substitutes = np.concatenate([trial.substitutes for trial in trials])
        used, places = np.unique(substitutes, return_inverse=True)
        changed = suspects.outfits[origin]
        changed[np.arange(len(origin)), suspects.slots[origin]] = len(items.types) + places
        outfits = np.concatenate([suspects.outfits, changed])
        logits = scorer.logits(items.join(self.items.take(used)), outfits, aspect)[aspect]

        matrix, count = scorer.calibration[aspect], len(suspects.outfits)
        odds = calibration.log_odds(logits, matrix)
        ends = np.cumsum(sizes)[:-1]
        gains = np.split(odds[count:] - odds[origin], ends)
        chances = np.split(calibration.probabilities(logits[count:], matrix), ends)
        return list(map(_Outcome, trials, gains, chances, strict=True))

    def _cures(self, outcome: _Outcome, own: np.ndarray) -> list[Cure]:
        """The names among the substitutes that gain most, and no less than they do on average."""
        _, trait, substitutes, weights = outcome.trial
        looks = self.looks[substitutes]
        named = self.describer.named(looks, trait)
        held = "style" if trait == "color" else "color"
        own_name = self.describer.named(own, held)
        keeps = (self.describer.named(looks, held) == own_name) & (own_name != "")
        found, least = [], max(outcome.gain, _LEAST_GAIN) - _ROUNDING
        for name, count in collections.Counter(named.tolist()).items():
            if not name or count < _WITNESSES:
                continue
            shares = np.where(named == name, weights, 0)
            shares /= shares.sum()
            if (gain := shares @ outcome.gains) >= least:
                grade, alike = (shares @ outcome.chances).argmax(), shares @ keeps >= 0.5
                found.append((-gain, Cure(name, bool(grade == 0), bool(alike))))
        return [cure for _, cure in sorted(found)[:_CURES]]

    def to_tree(self) -> dict[str, Any]:
        describer = self.describer._asdict() | {
            "colors": self.describer.colors._asdict(),
            "words": {trait: x._asdict() for trait, x in self.describer.words.items()},
        }
        looks = {name: self.looks[name] for name in self.looks.dtype.names or ()}
        items = self.items._asdict()
        return {"describer": describer, "items": items, "groups": self.groups, "looks": looks}

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> "Alternatives":
        stored = tree["describer"]
        words = {
            "colors": Words(**stored["colors"]),
            "words": {trait: Words(**x) for trait, x in stored["words"].items()},
        }
        describer = Describer(**stored | words)
        return cls(describer, Embedded(**tree["items"]), tree["groups"], packed(tree["looks"]))
