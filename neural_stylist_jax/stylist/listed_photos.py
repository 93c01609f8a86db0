"""Encodes the photos of a table or a folder, and accounts for those that cannot be read."""

from pathlib import Path
from typing import NamedTuple

from data_builders.errors import InputError
from data_builders.item_table import Listed
from data_builders.messages import listing, note, some
from data_builders.photo_files import locate
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.data.encoding import Encoder, Photo, Unreadable, encode, undecodable
from neural_stylist_jax.runs.config import Places
from neural_stylist_jax.stylist.listings import Listing

__all__ = ["ListedPhotos", "encode_listing"]


class ListedPhotos(NamedTuple):
    """The dictionaries are by item id."""

    paths: dict[str, Path]
    digests: dict[str, str]
    rows: Rows  # Of the items without a fault, in their order.
    faults: dict[str, str]


def encode_listing(given: Listing, encoder: Encoder, places: Places) -> ListedPhotos:
    """Without `skip_missing`, any fault is an error that lists them all."""
    paths, causes = locate(given.entries, given.options, places.data / "downloads" / "catalog")
    photos, faults = _readable(given.entries, paths, causes)
    if faults and not given.options.skip_missing:
        raise _refusal(faults | _by_item(photos, undecodable(photos.values())))
    try:
        rows = encode(list(photos.values()), encoder, places.cache)
    except Unreadable as error:
        faults |= _by_item(photos, error.faults)
        if not given.options.skip_missing:
            raise _refusal(faults) from None
        photos = {item: photo for item, photo in photos.items() if item not in faults}
        rows = encode(list(photos.values()), encoder, places.cache)
    if faults and not photos:
        raise InputError(listing("photos cannot be read", list(faults.values())))
    if faults:
        note(given.path, f"left out {len(faults):,} with no readable photo: {some(list(faults))}")
    return ListedPhotos(paths, {item: photo.digest for item, photo in photos.items()}, rows, faults)


def _readable(
    listed: list[Listed], paths: dict[str, Path], causes: dict[str, str]
) -> tuple[dict[str, Photo], dict[str, str]]:
    """By id: the photos whose files can be read, and what is wrong with the others."""
    photos, faults = {}, {}
    for entry in listed:
        item = entry.item.id
        try:
            if item in causes:
                raise InputError(causes[item])
            photos[item] = Photo.from_path(paths[item], entry.where)
        except InputError as error:
            faults[item] = f"{entry.where}: {error}"
    return photos, faults


def _by_item(photos: dict[str, Photo], faults: dict[str, str]) -> dict[str, str]:
    return {item: faults[photo.digest] for item, photo in photos.items() if photo.digest in faults}


def _refusal(faults: dict[str, str]) -> InputError:
    problems = listing("photos cannot be read", list(faults.values()))
    return InputError(f"{problems}\n--skip_missing leaves such items out.")
