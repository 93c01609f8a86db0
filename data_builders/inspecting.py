"""What a release's photos are, which of them are at fault, and the fingerprint of the whole."""

import dataclasses
import hashlib
import itertools
import json
from typing import NamedTuple

import joblib
from tqdm import tqdm

from data_builders import images
from data_builders.records import LeftOut, Release

__all__ = ["Identified", "fingerprint", "identify", "unreadable"]


class Identified(NamedTuple):
    release: Release  # Each item has its photo's digest.
    missing: list[LeftOut]  # The items without a photo.
    sizes: dict[str, int]  # Of each photo, by digest.


def identify(release: Release) -> Identified:
    digests, sizes, causes = {}, {}, {}
    for item, name, data in release.photos():
        if data is None:
            causes[item] = name
        else:
            digests[item] = images.digest(data)
            sizes[digests[item]] = len(data)
    items = [item._replace(photo=digests.get(item.id, "")) for item in release.items]
    absent = (item.id for item in items if not item.photo)
    missing = [LeftOut("item", item, "no photo", causes.get(item, "")) for item in absent]
    return Identified(dataclasses.replace(release, items=items), missing, sizes)


def fingerprint(name: str, release: Release) -> str:
    """Of every record, and so of every photo."""
    total = hashlib.sha256(name.encode())
    parts = release.items, release.outfits, release.questions, release.attributes.items()
    for record in itertools.chain(*parts, (gap[:3] for gap in release.left_out)):
        total.update(json.dumps(record).encode())
    return total.hexdigest()[:24]


def _fault(item: str, name: str, data: bytes) -> LeftOut | None:
    cause = images.fault(data, name)
    return LeftOut("item", item, "unreadable photo", cause) if cause else None


def unreadable(release: Release) -> list[LeftOut]:
    photos = ((item, name, data) for item, name, data in release.photos() if data is not None)
    bar = tqdm(photos, "Checking", len(release.items), unit="photo", delay=2, mininterval=1)
    check = joblib.Parallel(-1, prefer="threads", batch_size=16)
    return [fault for fault in check(joblib.delayed(_fault)(*photo) for photo in bar) if fault]
