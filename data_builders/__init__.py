"""Raw releases to TFDS, all in one schema. Importing this package does not import TFDS."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING

from data_builders.errors import InputError, unknown

if TYPE_CHECKING:
    from data_builders.builder import OutfitBuilder

__all__ = ["BUILDERS", "InputError", "make_builder"]

# Name to `module:class`. A plugin adds its own.
BUILDERS = {
    "catalog": "data_builders.catalog:Catalog",
    "evaluation3": "data_builders.evaluation3:Evaluation3",
    "pog": "data_builders.pog:Pog",
    "polyvore_outfits": "data_builders.polyvore_outfits:PolyvoreOutfits",
    "polyvore_t": "data_builders.polyvore_t:PolyvoreT",
    "sketches": "data_builders.sketches:Sketches",
}


def make_builder(
    dataset: str,
    source: Path | str = "",
    *,
    data_dir: Path | str,
    photos: Path | str = "",
    skip_missing: bool = False,
) -> "OutfitBuilder":
    """The TFDS builder for `name` or `name/config`, having read `source`."""
    name, _, config = dataset.partition("/")
    if name not in BUILDERS:
        raise unknown("data set", name, BUILDERS)
    module, _, attribute = BUILDERS[name].partition(":")
    cls = getattr(importlib.import_module(module), attribute)
    return cls(source, data_dir=data_dir, config=config, photos=photos, skip_missing=skip_missing)
