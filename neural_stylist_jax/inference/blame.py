"""Which item is at fault: what the score would gain if a stand-in took its place."""

import functools
from typing import Any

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

__all__ = ["FACTORS", "RULES", "blame", "factors", "integrated", "pair_blame"]

_POINTS = 8  # Gradients for each item.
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
def _gains(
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
    return {"pairs": jnp.where(pair_mask(mask), pairs, 0).sum(2)[jnp.arange(len(slot)), slot]}


def _fixed(scorer: Scorer, aspect: str) -> tuple[Network, str, Any, np.ndarray]:
    scorer.check_aspect(aspect)
    return scorer.network, aspect, scorer.variables, scorer.calibration[aspect].astype(np.float32)


def _by_slot(gains: dict[str, np.ndarray], outfits: np.ndarray) -> dict[str, np.ndarray]:
    """The mean of each filled slot's rows, laid out like the outfits."""
    filled, result = outfits >= 0, {name: np.zeros(outfits.shape) for name in gains}
    for name, values in gains.items():
        result[name][filled] = values.reshape(filled.sum(), -1).mean(1)
    return result


def integrated(
    scorer: Scorer, items: Embedded, outfits: np.ndarray, chosen: Chosen, aspect: str
) -> dict[str, np.ndarray]:
    """Blame [outfits, slots] for each level of the embedding, in log odds. Their sum is an item's.

    Integrated gradients move one item at a time to the mean of its stand-ins.
    """
    fixed = _fixed(scorer, aspect)
    rows, slots = np.nonzero(outfits >= 0)
    index = np.arange(len(rows)).repeat(_POINTS)
    along = np.tile((np.arange(_POINTS, dtype=np.float32) + 0.5) / _POINTS, len(rows))
    targets = Embedded(chosen.means(), items.types[outfits[rows, slots]])
    repeated = outfits[rows[index]]
    take, take_target = items.taker(repeated), targets.taker(index)

    def chunk(worn: np.ndarray, index: np.ndarray, at: np.ndarray) -> Any:
        target = take_target(index).embeddings
        return _gains(*fixed, take(worn), worn >= 0, slots[index], target, at)

    return _by_slot(over_outfits(chunk, repeated, index, along), outfits)


def blame(
    scorer: Scorer,
    stand_ins: StandIns,
    items: Embedded,
    outfits: np.ndarray,
    groups: np.ndarray,
    aspect: str = "overall",
    rule: str = "integrated",
) -> dict[str, np.ndarray]:
    """Blame [outfits, slots] by either rule, in parts whose sum is an item's."""
    if rule not in RULES:
        raise unknown("rule", rule, RULES)
    fixed = _fixed(scorer, aspect)
    rows, slots = np.nonzero(outfits >= 0)
    if rule == "integrated":
        chosen = stand_ins.choose(scorer, items, outfits, groups, aspect)
        return integrated(scorer, items, outfits, chosen, aspect)
    take = items.taker(outfits)
    gains = over_outfits(
        lambda o, slot: _printed(*fixed, take(o), o >= 0, slot), outfits[rows], slots
    )
    return _by_slot(gains, outfits)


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
    logits = scorer.logits(items, np.concatenate([outfits, trials]), aspect)[aspect]
    as_worn, changed = np.split(calibration.log_odds(logits, scorer.calibration[aspect]), [count])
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
