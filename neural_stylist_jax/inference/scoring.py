"""A trained network at work on arrays: embed items once, then score rows of indices."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from data_builders.errors import InputError, unknown
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.inference import calibration
from neural_stylist_jax.inference.batching import in_chunks, over_outfits
from neural_stylist_jax.layers import hardware
from neural_stylist_jax.layers.precision import exact
from neural_stylist_jax.losses.objective import Verdict
from neural_stylist_jax.models.network import Inputs, Network

__all__ = ["ASPECTS", "CHUNK", "Embedded", "Encoded", "Scorer", "judge"]

ASPECTS = ("overall", "color")
CHUNK = 64  # Items embedded at once: one size, so that an item rounds alike in any company.
_MANY_SLOTS = 1024
_FEW_CANDIDATES = 128


class Encoded(NamedTuple):
    """Items as the backbone and the item table give them, on the host."""

    rows: Rows
    types: np.ndarray
    attributes: np.ndarray  # [items, attributes]: see `data.attributes`.
    words: np.ndarray  # Of their titles: see `data.words`.


class Embedded(NamedTuple):
    """Items as the model sees them, on the host."""

    embeddings: dict[str, np.ndarray]
    types: np.ndarray

    def take(self, index: Any) -> "Embedded":
        return Embedded({name: x[index] for name, x in self.embeddings.items()}, self.types[index])

    def taker(self, outfits: np.ndarray) -> Callable[[np.ndarray], "Embedded"]:
        """`take` for rows of these outfits. An accelerator gets each item once, then indices."""
        if hardware.on_cpu() or outfits.size < _MANY_SLOTS:
            return self.take
        used = np.unique(outfits)
        size = 1 << (len(used) - 1).bit_length()  # So that few shapes are compiled.
        if size * sum(x[0].nbytes for x in self.embeddings.values()) > hardware.spare_bytes():
            return self.take
        table = jax.device_put(self.take(np.resize(used, size)))
        return lambda rows: _take(table, np.searchsorted(used, rows))

    def join(self, *others: "Embedded") -> "Embedded":
        return jax.tree.map(lambda *parts: np.concatenate(parts), self, *others)


_take = jax.jit(Embedded.take)


def judge(network: Network, variables: Any, worn: Embedded, mask: Array) -> dict[str, Verdict]:
    """The verdict on each aspect that the model has."""
    verdict: Any = network.apply(variables, *worn, mask, method="judge")
    return {"overall": verdict} | ({"color": verdict.color} if verdict.color else {})


@functools.partial(jax.jit, static_argnums=0)
@exact
def _embed(network: Network, variables: Any, inputs: Inputs) -> Any:
    return network.apply(variables, inputs, method="embed")


@functools.partial(jax.jit, static_argnums=(0, 1))
@exact
def _logits(
    network: Network, only: str, variables: Any, worn: Embedded, mask: Array
) -> dict[str, Array]:
    verdicts = judge(network, variables, worn, mask)
    return {aspect: v.logits for aspect, v in verdicts.items() if only in ("", aspect)}


@functools.partial(jax.jit, static_argnums=(0, 1))
@exact
def _affinity(
    network: Network,
    aspect: str,
    variables: Any,
    worn: Embedded,
    mask: Array,
    candidates: Any,
    kind: Array,
) -> Any:
    def one(outfit: Embedded, filled: Array) -> Any:
        return network.apply(
            variables, *outfit, filled, candidates, kind, aspect, method="affinity"
        )

    return jax.vmap(one)(worn, mask)


class Scorer:
    """`outfits` are always rows of indices into `items`, padded at the end with -1."""

    def __init__(self, network: Network, variables: Any, calibration: dict[str, np.ndarray]):
        self.network, self.calibration = network, calibration
        self.variables = jax.device_put(variables)
        self.retrieves = network.model.retrieves

    def check_aspect(self, aspect: str) -> None:
        if aspect not in ASPECTS:
            raise unknown("aspect", aspect, ASPECTS)
        if aspect not in self.calibration:
            raise InputError("this run's model has no colour aspect. mlcc and stylist have one.")

    def embed(
        self,
        items: Encoded,
        needed: np.ndarray | None = None,
        features: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Embedded:
        """Embeds the `needed` items, or all. The others are left zero.

        `features` gives those to use for some row numbers, in place of the rows' own.
        """
        rows, types, attributes, words = items
        features = features or functools.partial(rows.take, "inputs")

        def chunk(index: np.ndarray) -> Any:
            palettes = rows.take("palette", index)
            inputs = Inputs(
                features(index), palettes, types[index], attributes[index], words[index]
            )
            return _embed(self.network, self.variables, inputs)

        found = in_chunks(chunk, np.arange(len(rows)) if needed is None else needed, (CHUNK,))
        if needed is None:
            return Embedded(found, types)
        tables = {name: np.zeros((len(types), x.shape[1]), x.dtype) for name, x in found.items()}
        for name, table in tables.items():
            table[needed] = found[name]
        return Embedded(tables, types)

    def logits(self, items: Embedded, outfits: np.ndarray, only: str = "") -> dict[str, np.ndarray]:
        """The model's raw outputs, by aspect: for all, or for `only` one."""
        take = items.taker(outfits)
        return over_outfits(
            lambda o: _logits(self.network, only, self.variables, take(o), o >= 0), outfits
        )

    def calibrated(self, items: Embedded, outfits: np.ndarray, labels: np.ndarray) -> "Scorer":
        classes, logits = self.network.model.spec.classes, self.logits(items, outfits)
        if not all(np.isfinite(x).all() for x in logits.values()):
            raise FloatingPointError("the model's outputs are not finite")
        fitted = {aspect: calibration.fit(x, labels, classes) for aspect, x in logits.items()}
        return type(self)(self.network, self.variables, fitted)

    def probabilities(
        self, items: Embedded, outfits: np.ndarray, aspect: str = "overall"
    ) -> np.ndarray:
        self.check_aspect(aspect)
        return calibration.probabilities(
            self.logits(items, outfits, aspect)[aspect], self.calibration[aspect]
        )

    def scores(self, items: Embedded, outfits: np.ndarray, aspect: str = "overall") -> np.ndarray:
        return calibration.score(self.probabilities(items, outfits, aspect))

    def log_odds(self, items: Embedded, outfits: np.ndarray, aspect: str) -> np.ndarray:
        self.check_aspect(aspect)
        return calibration.log_odds(
            self.logits(items, outfits, aspect)[aspect], self.calibration[aspect]
        )

    def affinities(
        self,
        items: Embedded,
        outfits: np.ndarray,
        candidates: Any,
        kind: int,
        aspect: str = "overall",
    ) -> np.ndarray:
        """[outfits, candidates]: the model's quick score for adding each of these embeddings."""
        fixed, take = (self.network, aspect, self.variables), items.taker(outfits)

        def chunk(rows: np.ndarray) -> Any:
            return _affinity(*fixed, take(rows), rows >= 0, candidates, np.int32(kind))

        count = len(jax.tree.leaves(candidates)[0])
        return over_outfits(chunk, outfits, sizes=_affinity_sizes(len(outfits), count))


def _affinity_sizes(outfits: int, candidates: int) -> tuple[int, ...]:
    if outfits == 1:
        return (1,)
    if candidates <= _FEW_CANDIDATES:
        return (16, 64) if hardware.on_cpu() else (16, 128, 1024)
    # Each chunk reads all the candidates again, so a beam goes in one.
    return (4,) if outfits <= 4 else (16,)
