"""Finds the photos in a folder, by what the files are."""

import collections
from collections.abc import Collection, Iterator
from pathlib import Path

from data_builders import images
from data_builders.errors import InputError
from data_builders.messages import note, some

__all__ = ["NO_MEDIA", "NoPhotos", "find_photos"]

NO_MEDIA = ".nomedia"  # A file of this name marks a folder whose pictures are no photos.
# What archivers, network drives and systems add, with thumbnails or deleted photos inside.
_HELPERS = {
    *("__macosx", "@eadir", "@recycle", "@recently-snapshot", "#recycle", "#snapshot"),
    *("$recycle.bin", "recycler", "system volume information", "lost+found"),
    *("thumbs.db", "desktop.ini"),
}


class NoPhotos(InputError):
    pass


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[tuple[Path, str]]:
    """Each entry, through links, with the reason to pass it over. A photo has none."""
    above |= {folder.resolve()}
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.casefold() in _HELPERS:
            yield path, "hidden or a system's own"
        elif not path.exists():
            yield path, "a broken link"
        elif not path.is_dir():
            yield path, "" if images.is_photo(path) else "no photo in a known format"
        elif (path / NO_MEDIA).exists():
            yield path, f"a folder marked {NO_MEDIA}"
        elif path.resolve() in above:
            yield path, "a link to a folder above"
        else:
            yield from _walk(path, above)


def find_photos(folder: Path, expected: Collection[Path] = ()) -> list[Path]:
    """In order of their paths. A note counts whatever else there is, unless it is `expected`."""
    by_reason = collections.defaultdict(list)
    for path, reason in _walk(folder, frozenset()):
        if path not in expected:
            by_reason[reason].append(path)
    photos = by_reason.pop("", [])
    for reason, paths in by_reason.items():
        names = some([str(path.relative_to(folder)) for path in paths])
        note(folder, f"passed over {len(paths):,} ({reason}): {names}")
    if not photos:
        raise NoPhotos(f"{folder}: no photos")
    return photos
