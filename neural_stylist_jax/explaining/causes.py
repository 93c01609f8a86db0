"""Tries training items in an item's place that differ from it in one trait, and little else."""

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
    weights: np.ndarray


class _Outcome(NamedTuple):
    trial: _Trial
    gains: np.ndarray  # Of each substitute, in log odds.
    chances: np.ndarray  # Of each grade, with each substitute.

    @property
    def gain(self) -> float:
        return float(np.average(self.gains, weights=self.trial.weights))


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
        trials = [
            trial
            for n in range(len(suspects.slots))
            for trial in self._trials(n, suspects, items.types, traits)
        ]
        outcomes = self._tried(scorer, items, suspects, trials, aspect)
        causes = [Cause("", [])] * len(suspects.slots)
        for outcome in sorted(outcomes, key=lambda outcome: -outcome.gain):
            n = outcome.trial.outfit
            if not causes[n].factor and np.quantile(outcome.gains, 1 - _HELPFUL) >= _LEAST_GAIN:
                causes[n] = Cause(outcome.trial.trait, self._cures(outcome, suspects.looks[[n]]))
        return causes

    def _trials(
        self, n: int, suspects: Suspects, types: np.ndarray, traits: tuple[str, ...]
    ) -> list[_Trial]:
        of_type = self.items.types == types[suspects.outfits[n, suspects.slots[n]]]
        in_group = of_type & (self.groups == suspects.groups[n])
        pool = np.flatnonzero(in_group if in_group.sum() >= _TRIED else of_type)
        looks, own = self.looks[pool], suspects.looks[n]
        alike, trials = likeness(looks, own), []
        for trait in traits:
            (name,) = self.describer.named(suspects.looks[[n]], trait)
            if trait == "print" and name in (lexicon.PLAIN, ""):
                continue  # A print that is not there is not at fault.
            # Garments that have no names still differ in their cut.
            others = np.flatnonzero((self.describer.named(looks, trait) != name) | (name == ""))
            otherwise_alike = (sum(alike.values()) - alike[trait])[others]
            likest = np.argsort(-otherwise_alike, kind="stable")[:_TRIED]
            if len(likest):
                weights = softmax(_FOCUS * otherwise_alike[likest])
                trials.append(_Trial(n, trait, pool[others[likest]], weights))
        return trials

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
        named = self.describer.named(self.looks[substitutes], trait)
        held = "style" if trait == "color" else "color"
        own_name = self.describer.named(own, held)
        keeps = (self.describer.named(self.looks[substitutes], held) == own_name) & (own_name != "")
        found = []
        for name in set(named.tolist()) - {""}:
            these = named == name
            gain = np.average(outcome.gains[these], weights=weights[these])
            if these.sum() >= _WITNESSES and gain >= max(outcome.gain, _LEAST_GAIN):
                grade = np.average(outcome.chances[these], 0, weights[these]).argmax()
                alike = np.average(keeps[these], weights=weights[these]) >= 0.5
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
