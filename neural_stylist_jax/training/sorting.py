"""For a starter run, or a training from one: the catalogue's items under the built-in types."""

import collections
import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from data_builders.errors import InputError
from data_builders.limits import MIN_ITEMS
from data_builders.messages import note, some
from data_builders.prepared import Prepared
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.data.encoding import Encoder, encode
from neural_stylist_jax.recognition import built_in
from neural_stylist_jax.recognition.phrases import Phrases
from neural_stylist_jax.runs.config import READING_ITEMS, Config, Places
from neural_stylist_jax.runs.manifest import Manifest
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.training.custom import Custom

__all__ = ["Sorted", "check_typed", "sort", "starter_config"]

_FOR_A_STARTER = {
    *("dataset", "source", *READING_ITEMS),
    *("backbone", "weights", "framing", "precision", "seed", "plugin"),
}


class Sorted(NamedTuple):
    prepared: Prepared
    garments: np.ndarray  # The numbers of the items that show one.
    aliases: dict[str, str]


def starter_config(config: Config, begun: Manifest | None, custom: Custom) -> Config:
    """Refuses a setting that a starter would pass over: an outfit table may have gone astray."""
    harmless = [Config(), Config(views=0), *([begun.config] if begun and not begun.trained else [])]
    given = [
        f"--{name}"
        for name, value in vars(config).items()
        if name not in _FOR_A_STARTER and all(value != getattr(x, name) for x in harmless)
    ]
    given += [name for name, value in custom._asdict().items() if value]
    if given:
        raise InputError(
            f"{config.source} has no outfits.csv, so there is nothing to train with {some(given)}."
            " Add that table, or leave the settings out to make a starter run."
        )
    note(config.source, "has no outfits.csv, so this is a starter run, made from photos alone")
    return dataclasses.replace(config, views=0)


def check_typed(prepared: Prepared, source: str) -> None:
    if untyped := [repr(item.id) for item in prepared.items if not item.type]:
        raise InputError(
            f"{source}: {len(untyped):,} items have no type: {some(untyped)}. Give types as"
            " subfolders or in a `type` column, whose other name --column_map=THEIRS:type gives."
            " Or add --init_from with a starter run to guess them."
        )


def sort(
    dataset: Dataset, encoder: Encoder, phrases: Phrases | None, parent: Run | None, places: Places
) -> Sorted:
    """Encodes every item, through the cache."""
    if not phrases:
        raise InputError(
            "without outfits, a run needs SigLIP's text tower and its tokenizer, spiece.model."
            " Leave out --backbone and --weights, or name a --weights folder that has both."
        )
    items = dataset.items
    rows = encode(dataset.photos(range(len(items))), encoder, places.cache)
    known = dict(parent.manifest.aliases) if parent else {}
    found = built_in.sort(rows, [item.type for item in items], phrases, known)
    if found.is_garment.sum() < MIN_ITEMS:
        raise InputError(f"a starter run needs photos of {MIN_ITEMS} garments or more")
    if strays := [repr(items[n].id) for n in np.flatnonzero(~found.is_garment)]:
        note("items", f"{len(strays):,} seem to show no garment, and do not count: {some(strays)}")
    counts = collections.Counter(itertools.compress(found.types, found.is_garment))
    note("items", ", ".join(f"{counts[name]:,} {name}" for name in built_in.TYPES))
    if not (counts["dress"] or (counts["top"] and counts["bottom"])):
        note("items", "a whole outfit needs a top and a bottom, or a dress")
    typed = [item._replace(type=name) for item, name in zip(items, found.types, strict=True)]
    prepared = dataclasses.replace(dataset.stored, items=typed)
    return Sorted(prepared, np.flatnonzero(found.is_garment), found.aliases)
