"""The base class of builders: it checks a release, and writes it as a TFDS data set."""

import contextlib
import functools
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import tensorflow_datasets as tfds
from filelock import FileLock

from data_builders import images, inspecting, shards, splitting
from data_builders.checking import checked
from data_builders.errors import InputError, unknown
from data_builders.limits import MAX_TYPES
from data_builders.messages import listing, note
from data_builders.options import Options
from data_builders.outfit_source import OutfitSource
from data_builders.paths import local_path
from data_builders.prepared import (
    ATTRIBUTES,
    FORMAT,
    Prepared,
    find_prepared,
    open_prepared,
    read_left_out,
)
from data_builders.records import LeftOut, Release

__all__ = ["OutfitBuilder", "config", "from_files"]

_ARRAY_RECORD = tfds.core.FileFormat.ARRAY_RECORD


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


def _records(data: Release | Prepared) -> tuple[Any, ...]:
    """To compare. Prepared outfits are ordered by split."""
    return data.items, set(data.outfits), data.questions, data.attributes


class OutfitBuilder(tfds.core.dataset_builder.ShardBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """A builder says how to `read` its release; its docstring is the description.

    Data is stored under a fingerprint of all that was read, photos included, so a changed
    source never meets stale data and two sources never share a folder. Without a `source`, it
    is read from TFDS's `manual_dir` when the data set is prepared.

    `earlier` is the fingerprint that a run was begun on: photos that have arrived or been mended
    since are left out again, if that is all that changed. `options` are the fields of `Options`.
    """

    VERSION = tfds.core.Version(f"{FORMAT}.0.0")
    CITATION: ClassVar[str] = ""
    TERMS: ClassVar[str] = ""
    LAYOUT: ClassVar[str] = ""  # The expected tree. Empty: the builder needs no source.
    STRICT: ClassVar[bool] = False  # Whether a missing photo is an error, or a hole to report.
    DRAWN: ClassVar[bool] = False  # If so, it has no source, and its name settles its content.
    NEEDS_OUTFITS: ClassVar[bool] = True  # If not, a release may list none.
    OPTIONS: ClassVar[tuple[str, ...]] = ()  # Those that `read` uses. The base class has two.

    def __init__(
        self,
        source: Path | str = "",
        *,
        data_dir: Path | str | None = None,
        config: str | tfds.core.BuilderConfig | None = None,
        version: str | tfds.core.Version | None = None,
        file_format: str | tfds.core.FileFormat | None = None,
        earlier: str = "",
        **options: Any,
    ):
        self.variant = self._variant(config)
        self.options = Options(**options)
        for name in self.options.given:
            if name not in (*self.OPTIONS, "skip_missing", "disjoint"):
                raise InputError(f"--dataset={self.name} does not use --{name}")
        self.source = local_path(source)
        self.root = local_path(data_dir or tfds.core.constants.get_default_data_dir())
        self.strict = self.STRICT and not self.options.skip_missing
        self._awaits_source = bool(self.LAYOUT and not source)
        stored_as = tfds.core.FileFormat.from_value(file_format or _ARRAY_RECORD)
        folder = self.root if stored_as == _ARRAY_RECORD else self.root / stored_as.value
        if not self._awaits_source:
            self._read_source(earlier)
            folder /= self.fingerprint
        elif self.options.given:  # Other options make other data of one source.
            text = json.dumps(vars(self.options), default=str)
            folder /= f"options-{images.digest(text.encode())[:12]}"
        chosen = {"config": self.variant or None, "version": version, "file_format": stored_as}
        super().__init__(data_dir=folder, **chosen)
        # From these, TFDS makes a builder again when it is unpickled.
        self._original_state: dict[str, Any] = {"source": source, "data_dir": self.root}
        self._original_state |= chosen | options

    def read(self) -> Release:
        raise NotImplementedError

    @classmethod
    def misses(cls, source: Path, missing: str) -> InputError:
        return InputError(
            f"{source} is not a {cls.name} source. Missing: {missing}.\n"
            f"Expected:\n{cls.LAYOUT}\n{cls.MANUAL_DOWNLOAD_INSTRUCTIONS or ''}".rstrip()
        )

    def wrong_source(self, missing: str) -> InputError:
        return self.misses(self.source, missing)

    def require(self, *names: str) -> None:
        if missing := [name for name in names if not (self.source / name).exists()]:
            raise self.wrong_source(", ".join(missing))

    def _variant(self, config: str | tfds.core.BuilderConfig | None) -> str:
        """The config's name, or the empty text if the builder has no configs."""
        names = [option.name for option in self.BUILDER_CONFIGS]
        if not config:
            return names[0] if names else ""
        name = config if isinstance(config, str) else config.name
        if name not in names:
            raise unknown(f"{self.name} config", name, names)
        return name

    def _read_source(self, earlier: str) -> None:
        if self.LAYOUT and not self.source.is_dir():
            raise self.wrong_source("that folder")
        whole, missing, self._sizes = inspecting.identify(checked(self.read(), self.name))
        if len({item.type for item in whole.items}) > MAX_TYPES:
            raise InputError(f"{self.source}: over the limit of {MAX_TYPES} types")
        if missing and self.strict:  # The corrupt ones too, so that one round mends them all.
            self._refuse(missing + inspecting.unreadable(whole))
        self.release, self.fingerprint = self._settle(whole, missing)
        if earlier and earlier != self.fingerprint:
            self._return_to(earlier, whole)

    def _settle(self, whole: Release, missing: list[LeftOut]) -> tuple[Release, str]:
        """The release without these items, in splits, and its fingerprint."""
        release = whole.without({gap.id: gap for gap in missing})
        release = splitting.disjoint(release) if self.options.disjoint else release.with_splits()
        return release, inspecting.fingerprint(f"{self.name}/{self.variant}", release)

    def _return_to(self, earlier: str, whole: Release) -> None:
        if not (folder := find_prepared(self.root, earlier)):
            return
        then = open_prepared(folder)
        absent = [gap for gap in then.left_out if gap.reason == "no photo"]
        corrupt = {gap.id: gap for gap in then.left_out if gap.reason == "unreadable photo"}
        now = self._settle(whole, absent)[0].without(corrupt)
        if (absent or corrupt) and _records(now) == _records(then):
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
        """`download_and_prepare`, without its printing. Returns the data set's folder."""
        with contextlib.redirect_stdout(None):
            self.download_and_prepare()
        return Path(self.data_dir)

    def is_prepared(self) -> bool:
        # Otherwise `tfds.data_source` would pass over a `manual_dir` with other data.
        return not self._awaits_source and super().is_prepared()

    def download_and_prepare(self, **settings: Any) -> None:
        """Writes the data set unless it is there already. Several processes may ask at once."""
        settings = {"download_dir": self.root / "downloads"} | {
            name: value for name, value in settings.items() if value is not None
        }
        asked = settings.pop("file_format", self.info.file_format)
        if tfds.core.FileFormat.from_value(asked) != self.info.file_format:
            raise InputError("each file_format has a folder of its own: give it to the builder")
        if self._awaits_source:
            return self._prepare_from_manual_dir(settings)
        folder = Path(self.data_dir)
        if not folder.exists() or "download_config" in settings:
            self._check_photos()
            folder.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.parent / "lock"):
                for stale in folder.parent.glob("*incomplete*"):
                    shutil.rmtree(stale)
                super().download_and_prepare(**settings)
        self._refuse([gap for gap in read_left_out(folder) if gap.kind == "item"])

    def _prepare_from_manual_dir(self, settings: dict[str, Any]) -> None:
        """A link in TFDS's usual place then leads to the data, with no need of the source."""
        link = Path(self.data_dir)
        manual_dir = getattr(settings.get("download_config"), "manual_dir", None)
        if manual_dir or not link.exists():
            source = manual_dir or Path(settings["download_dir"]) / "manual"
            arguments: dict[str, Any] = self._original_state | {"source": source}
            builder = type(self)(**arguments)
            builder.download_and_prepare(**settings)
            link.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(link.parent / "lock"):
                link.unlink(missing_ok=True)
                link.symlink_to(os.path.relpath(builder.data_dir, link.parent))
        self.info.read_from_directory(link)

    def as_data_source(self, *arguments: Any, **settings: Any) -> Any:
        """It pickles as the prepared folder alone, so a worker does not read the source again."""
        stored = tfds.builder_from_directory(self._prepared_folder())
        return stored.as_data_source(*arguments, **settings)

    def as_outfits(self, split: str) -> OutfitSource:
        """A data source of a split's outfits, each with its items and their photos."""
        if self.info.file_format != _ARRAY_RECORD:
            raise InputError("as_outfits needs the array_record format")
        return OutfitSource(self._prepared_folder(), split)

    def _prepared_folder(self) -> Path:
        if not Path(self.data_dir).exists():
            raise InputError(f"{self.name} is not prepared yet: call download_and_prepare first")
        return Path(self.data_dir).resolve()

    @functools.cache  # noqa: B019 (Once per builder, whichever way it is prepared.)
    def _check_photos(self) -> None:
        faults = inspecting.unreadable(self.release)
        self._refuse(faults)
        self.release = self.release.without({fault.id: fault for fault in faults})
        if not self.release.items and not self.NEEDS_OUTFITS:
            raise self.wrong_source("any photo that can be read")
        lost_outfits = any(gap.kind == "outfit" for gap in self.release.left_out)
        if not self.release.outfits and (self.NEEDS_OUTFITS or lost_outfits):
            examples = "; ".join(f"{x.reason} ({x.detail})" for x in self.release.left_out[:2])
            raise self.wrong_source(f"any outfit with all of its photos. {examples}".rstrip(". "))

    def _info(self) -> tfds.core.DatasetInfo:
        return tfds.core.DatasetInfo(
            builder=self,
            description=self.__doc__,
            citation=self.CITATION,
            license=self.TERMS,
            features=shards.features(),
            metadata=tfds.core.MetadataDict(),
            disable_shuffling=True,
        )

    def _shard_iterators_per_split(self, dl_manager: Any) -> dict[str, shards.Shards]:
        release, folder = self.release, Path(self.data_dir)
        lines = (json.dumps(gap._asdict()) + "\n" for gap in release.left_out)
        (folder / "left_out.jsonl").write_text("".join(lines))
        if release.attributes:
            (folder / ATTRIBUTES).write_text(json.dumps(release.attributes))
        # TFDS saves metadata last, by when this holds the digests in the order written.
        written: dict[str, None] = {}
        self.info.metadata.update(fingerprint=self.fingerprint, photos=written)
        return shards.split_into_shards(release, self._sizes, written)
