"""Raw releases to TFDS, all in one schema. Importing this package does not import TFDS."""

import pkgutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

from data_builders.errors import InputError, unknown

if TYPE_CHECKING:
    from data_builders.builder import OutfitBuilder

__all__ = ["BUILDERS", "InputError", "make_builder"]

# Name to a class, or to `module:class` so that TFDS is imported late. A plugin adds its own.
BUILDERS: dict[str, Any] = {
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
    earlier: str = "",
    **options: Any,
) -> "OutfitBuilder":
    """The TFDS builder for `name` or `name/config`, having read `source`.

    `options` are the fields of `options.Options`. For `earlier`, see `OutfitBuilder`.
    """
    name, _, config = dataset.partition("/")
    if name not in BUILDERS:
        raise unknown("data set", name, BUILDERS)
    cls = (
        pkgutil.resolve_name(BUILDERS[name]) if isinstance(BUILDERS[name], str) else BUILDERS[name]
    )
    return cls(source, data_dir=data_dir, config=config, earlier=earlier, **options)
