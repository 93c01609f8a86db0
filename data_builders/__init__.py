"""Raw releases to TFDS, all in one schema. Importing this package does not import TFDS."""

import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_builders.errors import InputError, unknown

if TYPE_CHECKING:
    from data_builders.builder import OutfitBuilder

__all__ = ["BUILDERS", "InputError", "builder_class", "make_builder", "register"]

# Name to a class, or to `module:class` so that TFDS is imported late. A plugin adds its own.
BUILDERS: dict[str, Any] = {
    "catalog": "data_builders.catalog:CatalogBuilder",
    "evaluation3": "data_builders.evaluation3:Evaluation3",
    "pog": "data_builders.pog:Pog",
    "pog_five": "data_builders.pog:PogFive",
    "polyvore_outfits": "data_builders.polyvore_outfits:PolyvoreOutfits",
    "polyvore_t": "data_builders.polyvore_t:PolyvoreT",
    "sketches": "data_builders.sketches:Sketches",
}


def builder_class(name: str) -> type["OutfitBuilder"]:
    if name not in BUILDERS:
        raise InputError(f"{unknown('data set', name, BUILDERS)} One of your own needs --plugin.")
    entry = BUILDERS[name]
    return pkgutil.resolve_name(entry) if isinstance(entry, str) else entry


def register() -> None:
    """Makes the names known to `tfds.builder` and `tfds.data_source`."""
    for name in BUILDERS:
        builder_class(name)


def make_builder(dataset: str, source: Path | str = "", **options: Any) -> "OutfitBuilder":
    """The TFDS builder for `name` or `name/config`, having read `source`.

    `options` are those of `OutfitBuilder`.
    """
    name, _, config = dataset.partition("/")
    cls = builder_class(name)
    if cls.LAYOUT and not source:
        raise cls.misses(Path(), "--source")
    return cls(source, config=config, **options)
