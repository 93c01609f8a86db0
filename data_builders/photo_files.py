"""From a table's `image` cells to files."""

import os
import re
import urllib.parse
from collections.abc import Sequence
from pathlib import Path

from data_builders import images
from data_builders.errors import InputError
from data_builders.item_table import Listed
from data_builders.options import Options
from data_builders.paths import as_stored, local_path, refuse_address
from data_builders.tables import clean

__all__ = ["locate"]

_WEB = re.compile(r"(https?:)?//", re.IGNORECASE)
_VERSION = re.compile(r"\?v=\d+$")  # Shopify adds it to an address.
_SUFFIX = "|".join(map(re.escape, images.SUFFIXES))
_SEVERAL = re.compile(rf"({_SUFFIX})[,;|\s]+\S.*({_SUFFIX})|[,;|\s]https?://", re.IGNORECASE)


def locate(
    listed: Sequence[Listed], options: Options, downloads: Path
) -> tuple[dict[str, Path], dict[str, str]]:
    """By id: each item's file, and why there is none for those that cannot have one."""
    folder = local_path(options.photos) if options.photos else None
    if folder and not folder.is_dir():
        raise InputError(f"--photos={folder}: no such folder")
    by_id = (
        {clean(path.stem): path for path in sorted(folder.iterdir()) if images.is_photo(path)}
        if folder
        else {}
    )
    paths, urls, causes = {}, {}, {}
    for entry in listed:
        item, on_web = entry.item.id, _WEB.match(entry.image)
        if _SEVERAL.search(entry.image) and not os.path.exists(as_stored(entry.path)):
            raise InputError(
                f"{entry.where}: {entry.image!r} names several photos. Keep the one that shows"
                " the garment alone."
            )
        if not entry.image:
            causes[item] = f"{item} has no photo"
        elif not on_web:
            refuse_address(entry.image)
            paths[item] = as_stored((folder or entry.folder) / entry.image)
        elif folder and (saved := by_id.get(item) or _saved(folder, entry.image)):
            paths[item] = saved
        elif options.fetch:
            urls[item] = entry.image
        elif folder:
            causes[item] = f"{folder} has neither {_file_name(entry.image)} nor {item}.jpg"
        else:
            raise InputError(
                f"{entry.where}: {entry.image} is a web address. Add --fetch to download the"
                " photos, or name a folder that holds them with --photos."
            )
    if folder:
        _check_names_differ(listed, paths)
    if urls:
        from data_builders.fetching import fetch  # Slow to import.

        fetched, failed = fetch(urls, downloads)
        paths, causes = paths | fetched, causes | failed
    return paths, causes


def _file_name(url: str) -> str:
    return Path(urllib.parse.unquote(url.partition("?")[0])).name


def _saved(folder: Path, url: str) -> Path | None:
    path = as_stored(folder / _file_name(url))
    return path if os.path.isfile(path) else None


def _check_names_differ(listed: Sequence[Listed], paths: dict[str, Path]) -> None:
    """`a/front.jpg` and `b/front.jpg` on the web cannot both be `front.jpg` in a folder."""
    first: dict[Path, Listed] = {}
    for entry in listed:
        if entry.item.id in paths and _WEB.match(entry.image):
            other = first.setdefault(paths[entry.item.id], entry)
            if _VERSION.sub("", other.image) != _VERSION.sub("", entry.image):
                raise InputError(
                    f"{entry.where}: {paths[entry.item.id]} could as well be the photo of"
                    f" {other.item.id!r}. Name each photo by its item's id."
                )
