"""Restaged views of training items: which items get one, and how batches use them."""

import collections
import functools
from typing import NamedTuple

import numpy as np

from data_builders import images
from neural_stylist_jax.data import outlines, restaging
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.data.encoding import Photo

__all__ = ["Views", "can_be_cut_out", "evenly", "for_training", "restaged"]

_GLANCE = 64  # Photos that tell what kind a catalogue has.
_OWN_VIEW = 0.15  # How often an item that has a view is shown in it.
_BORROWED = 0.3  # How often any other item is shifted as restaging shifted some item.


def _shuffled(dataset: Dataset, items: np.ndarray) -> list[int]:
    return sorted(items.tolist(), key=lambda n: dataset.items[n].photo)


def evenly(dataset: Dataset, items: np.ndarray) -> np.ndarray:
    """`items` in an order whose every beginning is an even sample of their types and groups.

    It follows the photos' digests, so a growing catalogue keeps most of its cached views.
    """
    shuffled = _shuffled(dataset, items)
    taken, turns = collections.Counter[int](), []
    for pool in dataset.pools[shuffled].tolist():
        turns.append(taken[pool])
        taken[pool] += 1
    return np.array(shuffled)[np.argsort(turns, kind="stable")]


def can_be_cut_out(dataset: Dataset, items: np.ndarray) -> bool:
    """Whether most of these items have a plain backdrop, by a sample."""
    photos = dataset.photos(_shuffled(dataset, items)[:_GLANCE])
    decoded = (images.decode(photo.read(), photo.name, side=256) for photo in photos)
    return bool(np.mean([outlines.find(image).plain for image in decoded]) >= 0.5)


def restaged(photo: Photo, view: str, purpose: str) -> Photo:
    """A photo in one of `restaging.VIEWS`. It is drawn only if the cache lacks it.

    `purpose` seeds it, so that no test meets a view that training has seen.
    """
    recipe = f"{photo.digest} {view} {purpose} {restaging.VERSION}"
    digest = images.digest(recipe.encode())
    change = functools.partial(restaging.restage, view, int(digest[:16], 16))
    return photo._replace(digest=digest, change=change)


def for_training(photo: Photo) -> Photo:
    """One in six is on white. The rest are at home, which is the harder to learn."""
    return restaged(photo, "home" if int(photo.digest[-8:], 16) % 6 else "white", "training")


class Views(NamedTuple):
    row: np.ndarray  # By item number: the row that holds its view, or -1.
    shifts: np.ndarray | None  # [views, features]: each view's features less its photo's.

    def draw(self, rng: np.random.Generator, items: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each item of a batch: the row to read, and which of `shifts` to add, or -1."""
        in_view = (self.row[items] >= 0) & (rng.random(len(items)) < _OWN_VIEW)
        rows = np.where(in_view, self.row[items], items)
        if self.shifts is None:
            return rows, np.full(len(items), -1)
        borrowed = rng.integers(len(self.shifts), size=len(items))
        return rows, np.where(in_view | (rng.random(len(items)) >= _BORROWED), -1, borrowed)
