"""Loose photos, and outfits that mix them with a catalogue's ids. Nothing is written to disk."""

import collections
import numbers
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from data_builders import images
from data_builders.errors import InputError
from data_builders.item_table import type_name
from data_builders.limits import MIN_ITEMS, check_size
from data_builders.messages import listing
from data_builders.paths import local_path
from neural_stylist_jax.data.encoding import Photo, encode
from neural_stylist_jax.runs.arguments import several
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.stylist.clothes import Clothes, Entry, Id
from neural_stylist_jax.stylist.embedding import check_type, embedded

__all__ = ["Loose", "Source", "Wearable", "garments", "pictures", "wear"]

Source = Path | str | bytes | IO[bytes] | Image.Image | np.ndarray
Loose = tuple[str, Source] | Source  # With no type, or the empty one, the type is guessed.
# Item ids of a catalogue and loose photos, in any mix; or {type: photo}; or what `wear` gave.
Wearable = Sequence[Loose | Id] | Mapping[str, Source] | Clothes


def pictures(run: Run, given: Sequence[Loose], ids: Sequence[Id] = ()) -> Clothes:
    """The user's own, whether or not they show garments."""
    given, ids = several(given, "the photos"), several(ids, "ids")
    if len(ids) not in (0, len(given)):
        raise InputError(f"{len(given)} photos need as many ids, not {len(ids)}")
    entries, photos = [], []
    for n, part in enumerate(given):
        named, source = _typed(part)
        kind = run.manifest.own_type(named)
        is_path = isinstance(source, str | os.PathLike)
        unnamed = source if is_path else f"{named or 'photo'}-{n + 1}"
        name = str(ids[n] if len(ids) else unnamed)
        check_type(run, kind, name)
        file = local_path(source) if is_path else images.to_bytes(source, name)
        photo = Photo.from_path(file) if isinstance(file, Path) else Photo.from_bytes(file, name)
        photos.append(photo)
        entries.append(Entry(name, kind, file, photo.digest, owned=True))
    return embedded(run, entries, encode(photos, run.encoder, None))


def _typed(part: Any) -> tuple[str, Any]:
    kind, source = part if isinstance(part, tuple | list) and len(part) == 2 else ("", part)
    if isinstance(source, numbers.Real):
        raise InputError(f"{source} is no photo. An id needs the items that it comes from.")
    return type_name(kind), source


def garments(run: Run, given: Sequence[Loose], ids: Sequence[Id] = ()) -> Clothes:
    """`pictures`, refusing any of no garment."""
    found = pictures(run, given, ids)
    if refusals := [entry.refusal() for entry in found.entries if entry.instead]:
        raise InputError(listing("photos are refused", refusals))
    return found


def wear(run: Run, outfit: Wearable, items: Clothes | None, least: int = MIN_ITEMS) -> Clothes:
    if isinstance(outfit, Clothes):
        check_size(len(outfit), "outfit", least)
        return outfit
    given: Any = outfit.items() if isinstance(outfit, Mapping) else outfit
    parts = several(given, "an outfit")
    check_size(len(parts), "outfit", least)
    worn = garments(run, parts) if items is None else _mixed(run, parts, items)
    if len(worn.number) < len(worn):
        twice, _ = collections.Counter(entry.id for entry in worn.entries).most_common(1)[0]
        raise InputError(f"{twice} is in the outfit twice")
    return worn


def _mixed(run: Run, parts: list[Any], items: Clothes) -> Clothes:
    id_slots = [n for n, part in enumerate(parts) if isinstance(part, str | numbers.Real)]
    photo_slots = [n for n in range(len(parts)) if n not in id_slots]
    listed = items.take(items.find(parts[n]) for n in id_slots)
    loose = garments(run, [parts[n] for n in photo_slots])
    as_given = np.argsort(id_slots + photo_slots)
    return listed.joined(loose).take(as_given)
