"""Every training setting. The command line makes its flags from these fields, without JAX."""

import dataclasses
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from data_builders.errors import InputError
from data_builders.paths import local_path

__all__ = [
    "READING",
    "READING_ITEMS",
    "REPEATING",
    "Config",
    "Places",
    "listed",
    "name_values",
    "settled",
]


READING_ITEMS = ("photos", "fetch", "column_map", "skip_missing")
READING = (*READING_ITEMS, "disjoint", "features")
# What may differ when a run is repeated.
REPEATING = ("seed", "source", "photos", "weights", "init_from", "plugin", "parallel", "save_every")


def name_values(flag: str, entries: Sequence[str]) -> list[tuple[str, str]]:
    for entry in entries:
        if ":" not in entry:
            raise InputError(f"--{flag}={entry}: expected name:value")
    return [(name, value) for name, _, value in (entry.partition(":") for entry in entries)]


def listed(entries: Sequence[str] | str) -> tuple[str, ...]:
    """The names in a repeated flag, each of whose entries may list several, with commas."""
    texts = [entries] if isinstance(entries, str) else entries
    names = (name.strip() for text in texts for name in text.split(","))
    return tuple(dict.fromkeys(filter(None, names)))


def settled[T](setting: T | None) -> T:
    """A setting that `recipes.resolve` has filled in."""
    if setting is None:
        raise ValueError("this Config leaves a setting open: pass it through recipes.resolve")
    return setting


def _setting(
    default: Any, text: str, *, choices: tuple[str, ...] = (), least: float = 0, where: bool = False
) -> Any:
    """`where` marks a setting that may change on resuming: it does not alter the result."""
    return dataclasses.field(
        default=default, metadata={"help": text, "choices": choices, "least": least, "where": where}
    )


@dataclasses.dataclass(frozen=True)
class Places:
    """Where prepared data and caches go."""

    data_dir: str = ""
    cache_dir: str = ""

    @property
    def cache(self) -> Path:
        home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
        return local_path(self.cache_dir or home / "neural_stylist_jax")

    @property
    def data(self) -> Path:
        return local_path(self.data_dir or self.cache / "data")


@dataclasses.dataclass(frozen=True)
class Config:
    """A setting left at None takes the model's default; see `runs.recipes.resolve`."""

    dataset: str = _setting(
        "catalog",
        "catalog, sketches, evaluation3, polyvore_t, pog, pog_five or polyvore_outfits;"
        " or name/config.",
    )
    source: str = _setting("", "Folder of the raw data.", where=True)
    photos: str = _setting("", "A folder with the photos that the items name.", where=True)
    fetch: bool = _setting(False, "Download photos that are given as web addresses.", where=True)
    column_map: tuple[str, ...] = _setting(
        (), "Read a table's column as one of ours, as theirs:ours. Repeatable.", where=True
    )
    skip_missing: bool = _setting(False, "Leave out a catalogue's unreadable photos.", where=True)
    disjoint: bool = _setting(False, "Split anew, so that no item is in two splits.", where=True)
    features: tuple[str, ...] = _setting(
        (), "Columns of the item table to use as inputs, separated by commas."
    )
    fold: int = _setting(-1, "Fold 0 to 9 of 5x2 cross-validation.", least=-1)

    model: str = _setting(
        "stylist",
        "stylist, mlcc, sat, mcn, type_aware, sce, csa, ocm_cf, bilstm, pooling, self_attention,"
        " outfit_transformer, s_val or ssl.",
    )
    plugin: tuple[str, ...] = _setting(
        (), "A module or .py file to import first, for its losses, models or data sets.", where=True
    )
    option: tuple[str, ...] = _setting((), "A model option, as name:value. Repeatable.")
    loss: tuple[str, ...] = _setting((), "Add or reweigh a term, as name:weight. Repeatable.")
    satl: bool | None = _setting(None, "Use SAT's self-adaptive form of the triplet loss.")
    satl_weights: str = _setting(
        "tilted",
        "SATL's weights: tilted toward hard triplets, or free for each example, as printed.",
        choices=("tilted", "free"),
    )
    negatives: str | None = _setting(None, "Items that a negative replaces: all, one, curriculum.")

    backbone: str | None = _setting(
        None, "siglip, resnet50, resnet18, resnet18_cut, vgg13 or tiny."
    )
    weights: str | None = _setting(
        None,
        "Backbone weights: a hub id, a folder, or none. For a finished run, a copy of its own.",
        where=True,
    )
    image_size: int = _setting(224, "Side of the backbone's input, in pixels.", least=32)
    framing: str | None = _setting(
        None,
        "Crop to the garment (the default on plain backdrops), or squash as the papers do.",
        choices=("garment", "squash"),
    )
    views: int | None = _setting(
        None,
        "Restage up to this many training photos (4096), so that staging does not count."
        " 0 trains and scores as the papers do.",
    )
    standardize: bool = _setting(True, "Standardise and clip the features. The papers do not.")
    finetune: bool | None = _setting(None, "Train the backbone too.")
    batch_norm: bool | None = _setting(None, "When fine-tuning, also update batch statistics.")
    augment: tuple[str, ...] = _setting(
        (), "When fine-tuning: flip or crop. Repeatable.", choices=("flip", "crop")
    )
    init_from: str = _setting("", "An earlier run to start from.", where=True)

    examples: str | None = _setting(
        None,
        "What batches count: the training outfits, every pair in them, or their items.",
        choices=("outfits", "pairs", "items"),
    )
    outfit_share: float = _setting(1.0, "Learn from only this share of the training outfits.")
    loose_items: int | None = _setting(None, "Items a step that come without an outfit, for ssl.")
    epochs: int | None = _setting(None, "Passes over the examples.", least=1)
    batch_size: int | None = _setting(None, "Examples a step, over all devices.", least=2)
    optimizer: str = _setting("adamw", "Optimiser; sgd has momentum 0.9.", choices=("adamw", "sgd"))
    learning_rate: float | None = _setting(None, "Peak learning rate.")
    backbone_rate: float | None = _setting(None, "The backbone's share of the learning rate.")
    schedule: str = _setting(
        "cosine", "Learning rate schedule.", choices=("cosine", "linear", "exponential", "steps")
    )
    decay: float = _setting(0.5, "Factor per epoch (exponential) or per ten epochs (steps).")
    weight_decay: float | None = _setting(None, "Decoupled weight decay, on matrices.")
    clip: float = _setting(0.0, "Largest gradient norm; 0 for no clipping.")
    ema: float = _setting(0.0, "Keep a moving average of the weights, with this decay a step.")
    select: tuple[str, ...] = _setting(
        (), "Keep the weights with the best mean of these on validation: auc, accuracy or fitb."
    )
    seed: int = _setting(0, "Seed of the weights, batches and negatives.")

    parallel: str = _setting(
        "jit", "How the step is spread over devices.", choices=("jit", "pmap"), where=True
    )
    precision: str | None = _setting(
        None,
        "Of the backbone; by default one that is fast on this machine.",
        choices=("float32", "bfloat16", "int8"),
        where=True,
    )
    save_every: float = _setting(60.0, "Seconds between checkpoints.", where=True)

    @property
    def reading(self) -> dict[str, Any]:
        """The settings that say how to read the source."""
        return {name: getattr(self, name) for name in READING}

    @property
    def corrects_staging(self) -> bool:
        """The correction is fitted before training, to standardised features that stay so."""
        return bool(self.views) and self.standardize and not self.batch_norm
