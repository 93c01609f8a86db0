"""Which item is at fault: what the score would gain if a stand-in took its place."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from data_builders.errors import InputError, unknown
from neural_stylist_jax.inference import calibration
from neural_stylist_jax.inference.batching import over_outfits
from neural_stylist_jax.inference.scoring import Embedded, Scorer, judge
from neural_stylist_jax.inference.stand_ins import Chosen, StandIns
from neural_stylist_jax.layers.pairs import pair_mask
from neural_stylist_jax.layers.precision import exact
from neural_stylist_jax.models.network import Network

__all__ = ["FACTORS", "RULES", "blame", "factors", "integrated", "item_blame", "pair_blame"]

_FEW_POINTS = 2  # Gradients on an item's path.
_POINTS = 8  # On a steep one,
_TOLERANCE = 0.1  # whose gain the few miss by this share. A gain under 1 counts as 1.
_PAIR_TRIALS = 170  # Outfits scored for pair blame: a long outfit tries fewer stand-ins a pair.
RULES = ("integrated", "printed")
# For runs of format 1, which keep no items to test a cause with.
# The paper reads depth as colour first and style last. `sketches` puts print in between.
FACTORS = {
    "level1": "color",
    "level2": "print",
    "level3": "print",
    "level4": "style",
}


@functools.partial(jax.jit, static_argnums=(0, 1))
@exact
def _slopes(
    network: Network,
    aspect: str,
    variables: Any,
    matrix: Array,
    worn: Embedded,
    mask: Array,
    slot: Array,
    stand_in: Any,
    along: Array,
) -> Any:
    """The gradient at a point on the line from an item to a stand-in, times that line."""
    moved = (jnp.arange(mask.shape[1])[None] == slot[:, None])[..., None]
    lines = jax.tree.map(
        lambda x, s: jnp.where(moved, s[:, None] - x, 0), worn.embeddings, stand_in
    )

    def total(positions: Any) -> Array:
        point = jax.tree.map(
            lambda x, line, t: x + t[:, None, None] * line, worn.embeddings, lines, positions
        )
        verdict = judge(network, variables, Embedded(point, worn.types), mask)[aspect]
        return calibration.log_odds(verdict.logits, matrix).sum()

    return jax.grad(total)(dict.fromkeys(lines, along))


@functools.partial(jax.jit, static_argnums=(0, 1))
@exact
def _printed(
    network: Network,
    aspect: str,
    variables: Any,
    matrix: Array,
    worn: Embedded,
    mask: Array,
    slot: Array,
) -> Any:
    """Eq. 19-22: the gradients at the predictor's inputs, summed over an item's pairs."""
    _, found = network.apply(variables, *worn, mask, method="judge", mutable="perturbations")
    if not found:
        raise InputError("the printed rule needs a predictor on pairs, as mlcc and mcn have")

    def total(perturbations: Any) -> Array:
        verdict = judge(network, variables | perturbations, worn, mask)[aspect]
        return -calibration.log_odds(verdict.logits, matrix).sum()

    pairs = jnp.concatenate(jax.tree.leaves(jax.grad(total)(found)), -1).sum(-1)
    return jnp.where(pair_mask(mask), pairs, 0).sum(2)[jnp.arange(len(slot)), slot]


def _fixed(scorer: Scorer, aspect: str) -> tuple[Network, str, Any, np.ndarray]:
    scorer.check_aspect(aspect)
    return scorer.network, aspect, scorer.variables, scorer.calibration[aspect].astype(np.float32)


def _by_slot(values: np.ndarray, outfits: np.ndarray) -> np.ndarray:
    """A value for each filled slot, laid out like the outfits."""
    result = np.zeros(outfits.shape)
    result[outfits >= 0] = values
    return result


class _Paths(NamedTuple):
    """For each filled slot of some outfits, the line from its item to its stand-ins' mean."""

    items: Embedded
    outfits: np.ndarray
    ends: Embedded

    @classmethod
    def of(cls, items: Embedded, outfits: np.ndarray, chosen: Chosen) -> "_Paths":
        return cls(items, outfits, Embedded(chosen.means(), items.types[outfits[outfits >= 0]]))

    def gains(self, scorer: Scorer, aspect: str) -> np.ndarray:
        """In log odds, from the start of each to its end."""
        rows, slots = np.nonzero(self.outfits >= 0)
        each, at_ends = np.arange(len(rows)), self.outfits[rows]
        at_ends[each, slots] = len(self.items.types) + each
        both = np.concatenate([self.outfits, at_ends])
        odds = scorer.log_odds(self.items.join(self.ends), both, aspect)
        return odds[len(self.outfits) :] - odds[rows]

    def integrals(
        self, scorer: Scorer, aspect: str, which: np.ndarray, points: int
    ) -> dict[str, np.ndarray]:
        """By level, those paths' gains as so many evenly spread gradients estimate them."""
        fixed, (rows, slots) = _fixed(scorer, aspect), np.nonzero(self.outfits >= 0)
        index = which.repeat(points)
        along = np.tile((np.arange(points, dtype=np.float32) + 0.5) / points, len(which))
        repeated = self.outfits[rows[index]]
        take, take_end = self.items.taker(repeated), self.ends.taker(index)

        def chunk(worn: np.ndarray, index: np.ndarray, at: np.ndarray) -> Any:
            end = take_end(index).embeddings
            return _slopes(*fixed, take(worn), worn >= 0, slots[index], end, at)

        slopes = over_outfits(chunk, repeated, index, along)
        return {name: x.reshape(-1, points).mean(1) for name, x in slopes.items()}


def item_blame(
    scorer: Scorer, items: Embedded, outfits: np.ndarray, chosen: Chosen, aspect: str
) -> np.ndarray:
    """[outfits, slots]: the sum of `integrated`'s levels, which takes no gradient."""
    return _by_slot(_Paths.of(items, outfits, chosen).gains(scorer, aspect), outfits)


def integrated(
    scorer: Scorer, items: Embedded, outfits: np.ndarray, chosen: Chosen, aspect: str
) -> dict[str, np.ndarray]:
    """Blame [outfits, slots] for each level of the embedding, in log odds. Their sum is an item's.

    Integrated gradients move one item at a time to the mean of its stand-ins. The whole integral
    is known from the path's two ends, so what a few gradients miss of it is shared out.
    """
    paths = _Paths.of(items, outfits, chosen)
    gains = paths.gains(scorer, aspect)
    levels = paths.integrals(scorer, aspect, np.arange(len(gains)), _FEW_POINTS)
    missed = abs(gains - sum(levels.values()))
    if len(steep := np.flatnonzero(missed > _TOLERANCE * np.maximum(abs(gains), 1))):
        for name, finer in paths.integrals(scorer, aspect, steep, _POINTS).items():
            levels[name][steep] = finer
    parts = _summing_to(gains, np.stack(list(levels.values())))
    return {name: _by_slot(part, outfits) for name, part in zip(levels, parts, strict=True)}


def _summing_to(totals: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The `parts` [parts, totals] of a total's own sign make it up, each by its size.

    Failing those, the others do. Where all are zero, they share it equally.
    """
    parts = parts.astype(float)
    agreeing = np.maximum(parts * np.sign(totals), 0)
    sizes = np.select([agreeing.any(0), parts.any(0)], [agreeing, abs(parts)], 1)
    return parts + (totals - parts.sum(0)) * sizes / sizes.sum(0)


def blame(
    scorer: Scorer,
    stand_ins: StandIns,
    items: Embedded,
    outfits: np.ndarray,
    groups: np.ndarray,
    aspect: str = "overall",
    rule: str = "integrated",
    by_level: bool = True,
) -> dict[str, np.ndarray]:
    """Blame [outfits, slots] by either rule, in parts whose sum is an item's."""
    if rule not in RULES:
        raise unknown("rule", rule, RULES)
    fixed = _fixed(scorer, aspect)
    rows, slots = np.nonzero(outfits >= 0)
    if rule == "integrated":
        chosen = stand_ins.choose(scorer, items, outfits, groups, aspect)
        given = scorer, items, outfits, chosen, aspect
        return integrated(*given) if by_level else {"item": item_blame(*given)}
    take = items.taker(outfits)
    sums = over_outfits(
        lambda o, slot: _printed(*fixed, take(o), o >= 0, slot), outfits[rows], slots
    )
    return {"pairs": _by_slot(sums, outfits)}


def pair_blame(
    scorer: Scorer, items: Embedded, outfits: np.ndarray, chosen: Chosen, aspect: str
) -> np.ndarray:
    """[outfits, slots, slots]: the gain that replacing either item brings, but both only once."""
    filled = outfits >= 0
    # One stand-in may serve two types, where training had no item of one of them.
    uses = np.stack(np.broadcast_arrays(chosen.ranks, items.types[outfits[filled]]), -1)
    distinct, numbers = np.unique(uses.reshape(-1, 2), axis=0, return_inverse=True)
    embeddings = {name: x[distinct[:, 0]] for name, x in chosen.embeddings.items()}
    table = items.join(Embedded(embeddings, distinct[:, 1].astype(np.int32)))
    substitutes = np.full((len(chosen.ranks), *outfits.shape), -1)
    substitutes[:, filled] = len(items.types) + numbers.reshape(chosen.ranks.shape)

    blames, lengths = np.zeros((*outfits.shape, outfits.shape[1])), filled.sum(1)
    for length in np.unique(lengths):
        here = lengths == length
        alike = outfits[here, :length], substitutes[:, here, :length]
        blames[here, :length, :length] = _pair_blame(scorer, table, *alike, aspect)
    return blames


def _pair_blame(
    scorer: Scorer, items: Embedded, outfits: np.ndarray, substitutes: np.ndarray, aspect: str
) -> np.ndarray:
    """For outfits of one length. `substitutes` are [rank, outfits, slots]."""
    count, length = outfits.shape
    slots = np.arange(length)
    first, second = np.triu_indices(length)  # With first == second, one item is replaced.
    replaced = (slots == first[:, None]) | (slots == second[:, None])
    tried = substitutes[: max(_PAIR_TRIALS // len(first), 1), :, None]
    trials = np.where(replaced, tried, outfits[:, None]).reshape(-1, length)
    odds = scorer.log_odds(items, np.concatenate([outfits, trials]), aspect)
    as_worn, changed = np.split(odds, [count])
    gains = np.zeros((count, length, length))
    gained = changed.reshape(len(tried), count, -1).mean(0) - as_worn[:, None]
    gains[:, first, second] = gains[:, second, first] = gained
    alone = gains[:, slots, slots]
    return alone[:, :, None] + alone[:, None] - gains


def factors(levels: dict[str, np.ndarray], color: dict[str, np.ndarray] | None) -> np.ndarray:
    """The likely factor for each slot, from the blame by each aspect; empty without levels.

    It is that of the most blamed level, or colour if the colour aspect blames the item more.
    """
    known = [(FACTORS[name], values) for name, values in levels.items() if name in FACTORS]
    if not known:
        return np.full(next(iter(levels.values())).shape, "")
    if color:
        known.append(("color", np.sum(list(color.values()), 0)))
    names, values = zip(*known, strict=True)
    return np.array(names)[np.argmax(values, 0)]
