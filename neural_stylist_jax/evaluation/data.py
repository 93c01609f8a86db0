"""The data that a finished run is tested on, and its items as the run sees them."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from data_builders import builder_class
from data_builders.errors import InputError, unknown
from data_builders.item_table import type_name
from data_builders.messages import note
from data_builders.prepared import Prepared, find_prepared
from neural_stylist_jax.data import attributes, loading, views, words
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.data.encoding import encode
from neural_stylist_jax.inference.scoring import Encoded
from neural_stylist_jax.runs.config import Places
from neural_stylist_jax.runs.run import Run

__all__ = ["encode_items", "open_data"]


def open_data(
    run: Run,
    places: Places,
    dataset: str = "",
    source: str = "",
    trained: np.ndarray | None = None,
    **options: Any,
) -> Dataset:
    """The named data; or else the run's own, from its source or from the prepared copy.

    Copies of the `trained` outfits are left out: by default, those that the run has seen.
    """
    if dataset or source:
        prepared = _named(run, places, dataset or run.manifest.config.dataset, source, options)
    else:
        prepared = _own(run, places, options)
    if run.manifest.starter:
        prepared = _with_own_types(run, prepared, places)
    fold = run.manifest.config.fold if prepared.fingerprint == run.manifest.data else -1
    return Dataset(prepared, fold, (run.seen_outfits if trained is None else trained).tolist())


def _with_own_types(run: Run, prepared: Prepared, places: Places) -> Prepared:
    """Under a starter's types. It guesses those that the catalogue leaves open."""
    items = [item._replace(type=run.manifest.own_type(item.type)) for item in prepared.items]
    untyped = [n for n, item in enumerate(items) if not item.type]
    if untyped and prepared.outfits and run.recognizer and run.familiarity:
        rows = encode(Dataset(prepared).photos(untyped), run.encoder, places.cache)
        guesses = run.recognizer.look(rows, run.familiarity(rows)).types
        for n, guess in zip(untyped, guesses, strict=True):
            items[n] = items[n]._replace(type=run.manifest.types[guess])
    return dataclasses.replace(prepared, items=items)


def _named(run: Run, places: Places, name: str, source: str, options: dict[str, Any]) -> Prepared:
    config = run.manifest.config
    if name == config.dataset and config.disjoint:  # Moved data must keep its splits.
        options = options | {"disjoint": True}
    if "features" in builder_class(name.partition("/")[0]).OPTIONS:
        options = options | {"features": config.features}
    return loading.prepare(name, source, places.data, **options)


def _own(run: Run, places: Places, options: dict[str, Any]) -> Prepared:
    config, fingerprint = run.manifest.config, run.manifest.data
    if options.get("disjoint") and not config.disjoint:
        raise InputError("this run was not trained with --disjoint, so it has seen those items")
    gone = config.source and not Path(config.source).exists()
    if gone and not find_prepared(places.data, fingerprint):
        raise InputError(
            f"the run's data is no longer in {config.source}. Say where with --source."
        )
    reading = config.reading | {name: value for name, value in options.items() if value}
    prepared = loading.prepare_again(
        config.dataset, config.source, places.data, fingerprint, config.fold, **reading
    )
    if prepared.fingerprint != fingerprint:
        raise InputError(
            f"{config.source or config.dataset} has changed since this run was trained."
            " To test on it as it is now, name it with --dataset and --source."
        )
    return prepared


def encode_items(
    run: Run,
    dataset: Dataset,
    needed: np.ndarray,
    places: Places,
    type_map: Mapping[str, str] | None = None,
    restage: str = "",
) -> Encoded:
    """The data set's items, for the run to embed. Only the `needed` are encoded."""
    renamed = {type_name(old): type_name(new) for old, new in (type_map or {}).items()}
    present = dict.fromkeys(item.type for item in dataset.items)
    for name in renamed:
        if name not in present:
            raise unknown("type", name, present, "--type_map")
    types = np.zeros(len(dataset.items), np.int32)
    names = [type_name(dataset.items[n].type) for n in needed]
    try:
        types[needed] = run.manifest.type_numbers([renamed.get(name, name) for name in names])
    except InputError as error:
        raise InputError(
            f"{error} Map the data's types to these with --type_map=theirs:ours."
        ) from None
    photos = dataset.photos(needed)
    if restage:
        if not views.can_be_cut_out(dataset, needed):
            note("--restage", "most backdrops are not plain, so only margins and light change")
        photos = [views.restaged(photo, restage, "test") for photo in photos]
    rows = loading.encode_items(photos, needed, len(types), run.encoder, places.cache)
    positions = attributes.positions(run.manifest.attributes, dataset.cells(range(len(types))))
    titles = words.to_ids([item.title for item in dataset.items], run.manifest.vocabulary)
    return Encoded(rows, types, positions, titles)
