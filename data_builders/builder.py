"""The TFDS schema, and the base class that checks a release and writes it in that schema."""

import contextlib
import dataclasses
import functools
import hashlib
import itertools
import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import joblib
import numpy as np
import tensorflow_datasets as tfds
from filelock import FileLock
from tqdm import tqdm

from data_builders import images, splitting
from data_builders.errors import InputError, unknown
from data_builders.limits import MAX_TYPES
from data_builders.messages import listing, note
from data_builders.options import Options
from data_builders.paths import local_path
from data_builders.prepared import FORMAT, find_prepared, open_prepared, read_left_out
from data_builders.records import Item, LeftOut, Outfit, Question, Release

__all__ = ["OutfitBuilder", "config", "from_files"]

_LISTS = ("items", "candidates")
_TEXTS = sorted({*Item._fields, *Outfit._fields, *Question._fields} - set(_LISTS))
_BLANK = {**dict.fromkeys(_TEXTS, ""), **dict.fromkeys(_LISTS, ()), "image": b""}
_SHARD_BYTES = 128 << 20  # TFDS holds a shard in memory while it writes it.


def config(name: str, description: str) -> tfds.core.BuilderConfig:
    return tfds.core.BuilderConfig(name=name, description=description)


def from_files(
    paths: Mapping[str, Path],
    where: Mapping[str, str] | None = None,
    causes: Mapping[str, str] | None = None,
) -> Callable[[], Iterator[tuple[str, str, bytes | None]]]:
    """`Release.photos` for items whose photos are files. `causes` say why some have none."""
    prefixes, absent = {item: f"{row}: " for item, row in (where or {}).items()}, causes or {}

    def photos() -> Iterator[tuple[str, str, bytes | None]]:
        for item in dict.fromkeys((*paths, *absent)):
            prefix = prefixes.get(item, "")
            try:
                if item in absent:
                    raise InputError(absent[item])
                yield item, f"{prefix}{paths[item]}", images.read_bytes(paths[item])
            except InputError as error:
                yield item, f"{prefix}{error}", None

    return photos


def _fault(item: str, name: str, data: bytes) -> LeftOut | None:
    cause = images.fault(data, name)
    return LeftOut("item", item, "unreadable photo", cause) if cause else None


def _unreadable(release: Release) -> list[LeftOut]:
    photos = ((item, name, data) for item, name, data in release.photos() if data is not None)
    bar = tqdm(photos, "Checking", len(release.items), unit="photo", delay=2, mininterval=1)
    check = joblib.Parallel(-1, prefer="threads", batch_size=16)
    return [fault for fault in check(joblib.delayed(_fault)(*photo) for photo in bar) if fault]


class OutfitBuilder(tfds.core.dataset_builder.ShardBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A builder says how to `read` its release; its docstring is the description.

    Data is stored under a fingerprint of all that was read, photos included, so a changed
    source never meets stale data and two sources never share a folder. `earlier` is the
    fingerprint that a run was begun on: photos that have arrived or been mended since are
    left out again, if that is all that changed.
    """

    VERSION = tfds.core.Version(f"{FORMAT}.0.0")
    CITATION: ClassVar[str] = ""
    TERMS: ClassVar[str] = ""
    LAYOUT: ClassVar[str] = ""  # The expected tree. Empty: the builder needs no source.
    STRICT: ClassVar[bool] = False  # Whether a missing photo is an error, or a hole to report.
    OPTIONS: ClassVar[tuple[str, ...]] = ()  # Those that `read` uses. The base class has two.

    def __init__(
        self,
        source: Path | str = "",
        *,
        data_dir: Path | str,
        config: str = "",
        earlier: str = "",
        **options: Any,
    ):
        names = [option.name for option in self.BUILDER_CONFIGS]
        if config and config not in names:
            raise unknown(f"{self.name} config", config, names)
        self.variant, self.options = config or next(iter(names), ""), Options(**options)
        for name in self.options.given:
            if name not in (*self.OPTIONS, "skip_missing", "disjoint"):
                raise InputError(f"--dataset={self.name} does not use --{name}")
        self.source, self.root = local_path(source), local_path(data_dir)
        self.strict = self.STRICT and not self.options.skip_missing
        if self.LAYOUT and not (source and self.source.is_dir()):
            raise self.wrong_source("that folder" if source else "--source")
        whole, missing, self._sizes = self._identify(self.read())
        self.release, self.fingerprint = self._settle(whole, missing)
        if earlier and earlier != self.fingerprint:
            self._return_to(earlier, whole)
        super().__init__(
            data_dir=self.root / self.fingerprint,
            config=self.variant or None,
            file_format="array_record",
        )

    def read(self) -> Release:
        raise NotImplementedError

    def wrong_source(self, missing: str) -> InputError:
        return InputError(
            f"{self.source} is not a {self.name} source. Missing: {missing}.\n"
            f"Expected:\n{self.LAYOUT}\n{self.MANUAL_DOWNLOAD_INSTRUCTIONS or ''}".rstrip()
        )

    def require(self, *names: str) -> None:
        if missing := [name for name in names if not (self.source / name).exists()]:
            raise self.wrong_source(", ".join(missing))

    def _identify(self, release: Release) -> tuple[Release, list[LeftOut], dict[str, int]]:
        """Gives each item its photo's digest. Also finds those without, and each photo's size."""
        digests, sizes, causes = {}, {}, {}
        for item, name, data in release.photos():
            if data is None:
                causes[item] = name
            else:
                digests[item] = images.digest(data)
                sizes[digests[item]] = len(data)
        items = [item._replace(photo=digests.get(item.id, "")) for item in release.items]
        if len({item.type for item in items}) > MAX_TYPES:
            raise InputError(f"{self.source}: over the limit of {MAX_TYPES} types")
        missing = [
            LeftOut("item", item.id, "no photo", causes.get(item.id, ""))
            for item in items
            if not item.photo
        ]
        if missing and self.strict:  # The corrupt ones too, so that one round mends them all.
            self._refuse(missing + _unreadable(release))
        return dataclasses.replace(release, items=items), missing, sizes

    def _settle(self, whole: Release, missing: list[LeftOut]) -> tuple[Release, str]:
        """The release without these items, in splits, and its fingerprint."""
        release = whole.without({loss.id: loss for loss in missing})
        release = splitting.disjoint(release) if self.options.disjoint else release.with_splits()
        total = hashlib.sha256(f"{self.name}/{self.variant}".encode())
        parts = release.items, release.outfits, release.questions
        for record in itertools.chain(*parts, (loss[:3] for loss in release.left_out)):
            total.update(json.dumps(record).encode())
        return release, total.hexdigest()[:24]

    def _return_to(self, earlier: str, whole: Release) -> None:
        if not (folder := find_prepared(self.root, earlier)):
            return
        then = open_prepared(folder)
        absent = [loss for loss in then.left_out if loss.reason == "no photo"]
        corrupt = {loss.id: loss for loss in then.left_out if loss.reason == "unreadable photo"}
        now = self._settle(whole, absent)[0].without(corrupt)
        was = then.items, set(then.outfits), then.questions
        if (absent or corrupt) and (now.items, set(now.outfits), now.questions) == was:
            note(self.source, "photos that came after this run began are left out of it")
            self.release, self.fingerprint = now, earlier
            self.strict = False  # Their absence is no fault of the source.

    def _refuse(self, faults: list[LeftOut]) -> None:
        if faults and self.strict:
            raise InputError(
                listing("photos cannot be read", [fault.detail for fault in faults])
                + "\n--skip_missing leaves such items out, with their outfits."
            )

    def prepare(self) -> Path:
        """Writes the data set unless it is there already, and returns its folder."""
        folder = Path(self.data_dir)
        if not folder.exists():
            self._check_photos()
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.parent / "lock"), contextlib.redirect_stdout(None):
                for stale in folder.parent.glob("*incomplete*"):
                    shutil.rmtree(stale)
                self.download_and_prepare(download_dir=self.root / "downloads")
        self._refuse([loss for loss in read_left_out(folder) if loss.kind == "item"])
        return folder

    @functools.cache  # noqa: B019 (Once per builder, whichever way it is prepared.)
    def _check_photos(self) -> None:
        faults = _unreadable(self.release)
        self._refuse(faults)
        self.release = self.release.without({fault.id: fault for fault in faults})
        if not self.release.outfits:
            examples = "; ".join(f"{x.reason} ({x.detail})" for x in self.release.left_out[:2])
            raise self.wrong_source(f"any outfit with all of its photos. {examples}".rstrip(". "))

    def _info(self) -> tfds.core.DatasetInfo:
        text = tfds.features.Text
        features = {name: text() for name in _TEXTS}
        features |= {name: tfds.features.Sequence(text()) for name in _LISTS}
        # The file's own bytes: TFDS's image feature passes corrupt files and keeps alpha.
        features["image"] = tfds.features.Tensor(shape=(), dtype=np.bytes_)
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            citation=self.CITATION,
            license=self.TERMS,
            features=tfds.features.FeaturesDict(features),
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _shard_iterators_per_split(self, dl_manager: Any) -> dict[str, list[Callable[[], Any]]]:
        self._check_photos()
        release = self.release
        photo_of = {item.id: item.photo for item in release.items}
        order: dict[str, None] = {}

        def photos() -> Iterator[dict[str, Any]]:
            for item, name, data in release.photos():
                if item in photo_of and photo_of[item] not in order:
                    if data is None or images.digest(data) != photo_of[item]:
                        raise InputError(f"{name} changed while it was being prepared. Run again.")
                    order[photo_of[item]] = None
                    yield {"photo": photo_of[item], "image": data}

        def examples(rows: Iterable[dict[str, Any]], count: int) -> Iterator[tuple[int, Any]]:
            return enumerate(_BLANK | row for row in itertools.islice(rows, count))

        def shards(rows: Iterator[dict[str, Any]], count: int, size: int) -> list[Any]:
            return [functools.partial(examples, rows, size)] * -(-count // size)

        kept = set(photo_of.values())
        mean_bytes = sum(self._sizes[photo] for photo in kept) // len(kept)
        splits = {"photos": shards(photos(), len(kept), max(1, _SHARD_BYTES // mean_bytes))}
        tables: dict[str, list[Any]] = {"items": release.items, "questions": release.questions}
        for outfit in release.outfits:
            tables.setdefault(outfit.split, []).append(outfit)
        for name, records in tables.items():
            if records:
                splits[name] = shards((r._asdict() for r in records), len(records), 50_000)
        # TFDS saves metadata last, by when `order` holds the digests in the order written.
        self.info.metadata.update(fingerprint=self.fingerprint, photos=order)
        lines = (json.dumps(loss._asdict()) + "\n" for loss in release.left_out)
        (Path(self.data_dir) / "left_out.jsonl").write_text("".join(lines))
        return splits
