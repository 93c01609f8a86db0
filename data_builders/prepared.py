"""Opens a data set that a builder has written."""

import dataclasses
import functools
import json
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds
from tensorflow_datasets.proto import tf_example_pb2

from data_builders.errors import InputError, malformed
from data_builders.paths import read_through
from data_builders.records import RESERVED, Item, LeftOut, Outfit, Question

__all__ = ["ATTRIBUTES", "FORMAT", "Prepared", "find_prepared", "open_prepared", "read_left_out"]

FORMAT = 1
ATTRIBUTES = "attributes.json"  # Beside the shards, if there are any.
# How ArrayRecord words a failed system call, and a failed seek. A missing file counts as damage.
_SYSTEM_ERROR = re.compile(r"\w+\(\) failed: (?!No such file)|random access support")


@dataclasses.dataclass(frozen=True)
class Prepared:
    folder: Path
    fingerprint: str
    items: list[Item]
    outfits: list[Outfit]
    questions: list[Question]
    left_out: list[LeftOut]
    read_photo: Callable[[str], bytes]  # By digest.
    attributes: dict[str, dict[str, str]]  # As in `Release`.


def find_prepared(data_dir: Path, fingerprint: str) -> Path | None:
    found = (data_dir / fingerprint).glob("**/[0-9]*/dataset_info.json")
    return next((info.parent for info in found if "incomplete" not in info.parent.name), None)


def read_left_out(folder: Path) -> list[LeftOut]:
    with malformed(path := folder / "left_out.jsonl"):
        return [LeftOut(**json.loads(line)) for line in path.read_text().splitlines()]


def _records(source: Any, cls: Any) -> Iterator[Any]:
    """Parses the examples directly, which is many times faster than TFDS's decoder."""
    for start in range(0, len(source), 10_000):
        for raw in source.__getitems__(list(range(start, min(start + 10_000, len(source))))):
            feature = tf_example_pb2.Example.FromString(raw).features.feature
            yield cls._make(
                tuple(value.decode() for value in feature[name].bytes_list.value)
                if name in ("items", "candidates")
                else feature[name].bytes_list.value[0].decode()
                for name in cls._fields
            )


def _explained(folder: Path, error: Exception) -> Exception:
    """It may be a run's only copy of its data, so a file that cannot be read is not damaged."""
    if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
        return error
    if _SYSTEM_ERROR.search(str(error)):
        return OSError(str(error))
    try:
        read_through(folder)
    except OSError as cause:
        return cause
    return InputError(f"{folder} is damaged ({error}). Delete it and prepare the data again.")


def open_prepared(folder: Path) -> Prepared:
    try:
        version = json.loads((folder / "dataset_info.json").read_text())["version"]
        if int(version.split(".")[0]) > FORMAT:
            raise InputError(
                f"{folder} has format {version}: upgrade neural_stylist_jax to open it"
            )
        metadata = json.loads((folder / "metadata.json").read_text())
        has_attributes = (folder / ATTRIBUTES).exists()
        attributes = json.loads((folder / ATTRIBUTES).read_text()) if has_attributes else {}
        builder = tfds.builder_from_directory(folder)
        source = functools.cache(
            functools.partial(
                builder.as_data_source, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES
            )
        )
        splits = list(builder.info.splits)
        items = list(_records(source("items"), Item))
        questions = list(_records(source("questions"), Question)) if "questions" in splits else []
        names = [name for name in splits if name not in RESERVED]
        outfits = [outfit for name in names for outfit in _records(source(name), Outfit)]
    except InputError:
        raise
    except Exception as error:  # JSON, protobuf and ArrayRecord each raise their own.
        raise _explained(folder, error) from None
    position = {digest: n for n, digest in enumerate(metadata["photos"])}
    lock = threading.Lock()

    def read_photo(digest: str) -> bytes:
        try:
            with lock:
                example = tf_example_pb2.Example.FromString(source("photos")[position[digest]])
            return example.features.feature["image"].bytes_list.value[0]
        except Exception as error:
            raise _explained(folder, error) from None

    left_out = read_left_out(folder)
    return Prepared(
        folder, metadata["fingerprint"], items, outfits, questions, left_out, read_photo, attributes
    )
