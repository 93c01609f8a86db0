"""A photo's type. It is learned from the catalogue, so the types may have any names."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from neural_stylist_jax.inference import calibration
from neural_stylist_jax.recognition import lexicon
from neural_stylist_jax.recognition.phrases import SHARPNESS, Matches

__all__ = ["TypeGuesser"]

_FAMILY_WEIGHT = 10  # A garment's family counts as so many items of that garment.
_PENALTY = 0.065  # Of the probe, for each feature.
_DOUBT = 1e-3  # Neither witness may rule a type out.


def _garment_chances(matches: Matches) -> np.ndarray:
    return softmax(SHARPNESS * matches.garments, axis=1)


def _shares(counts: np.ndarray) -> np.ndarray:
    return counts / counts.sum(1, keepdims=True)


def _types_by_garment(matches: Matches, one_hot: np.ndarray) -> np.ndarray:
    counts = _garment_chances(matches).T @ one_hot
    sizes = [len(names) for names in lexicon.GARMENTS.values()]
    family = np.repeat(np.arange(len(sizes)), sizes)
    by_family = (family[:, None] == family) @ counts
    return _shares(counts + _FAMILY_WEIGHT * _shares(by_family + 0.01))


class TypeGuesser(NamedTuple):
    """Two witnesses: a probe that knows the shop's photos, and names that know everyone's."""

    probe: np.ndarray  # A logistic regression on the last level.
    by_garment: np.ndarray | None = None  # [garments, types]: how the catalogue types each.

    @classmethod
    def fit(
        cls, last_level: np.ndarray, types: np.ndarray, count: int, matches: Matches | None
    ) -> "TypeGuesser":
        penalty = _PENALTY * last_level.shape[1]
        classes = max(count, 2)  # A regression needs two, even where the catalogue has one type.
        probe = calibration.fit(last_level, types, classes, penalty)[:, :count]
        return cls(probe, _types_by_garment(matches, np.eye(count)[types]) if matches else None)

    def __call__(
        self, features: np.ndarray, familiarity: np.ndarray, matches: Matches | None
    ) -> np.ndarray:
        width = len(self.probe) - 1  # Its last row is the bias.
        by_probe = calibration.probabilities(features[:, -width:], self.probe)
        if not matches or self.by_garment is None:
            return by_probe.argmax(1)
        by_name = _garment_chances(matches) @ self.by_garment
        trust = np.square(familiarity)[:, None]  # The probe has seen only the shop's clothes.
        return (np.log(by_name + _DOUBT) + trust * np.log(by_probe + _DOUBT)).argmax(1)
