"""Published weights: safetensors from the Hugging Face hub or a folder, read without PyTorch."""

import contextlib
import hashlib
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors
from flax import traverse_util

from data_builders.errors import InputError
from data_builders.messages import some
from data_builders.paths import local_path
from neural_stylist_jax.backbones.base import Pretrained, Tensors
from neural_stylist_jax.layers import hardware
from neural_stylist_jax.layers.quantized import quantized

__all__ = [
    "check_layout",
    "companion",
    "file_digest",
    "fingerprint",
    "load",
    "on_device",
    "pin",
    "shapes",
]

_FILE = "model.safetensors"
# What published files hold besides a backbone: a classifier, and counters.
_SPARE = re.compile(r"(fc|head|classifier|pre_logits)\..*|.*\.(num_batches_tracked|position_ids)")


def _locate(weights: str) -> Path:
    """The file for a path, a hub id, or `id@revision`."""
    path = local_path(weights)
    if path.exists():
        return path / _FILE if path.is_dir() else path
    from huggingface_hub import hf_hub_download  # Slow to import.

    name, _, revision = weights.partition("@")
    try:
        return Path(hf_hub_download(name, _FILE, revision=revision or None))
    except Exception as error:  # The hub client's errors share no base class.
        raise InputError(
            f"{weights} is no folder, and the Hugging Face hub did not supply it"
            f" ({type(error).__name__}). Check the name and your connection, or download its"
            f" {_FILE} elsewhere and add --weights=FOLDER."
        ) from None


def pin(weights: str) -> str:
    """`id@revision` for weights from the hub, or the empty text for local ones."""
    if local_path(weights).exists():
        return ""
    return f"{weights.partition('@')[0]}@{_locate(weights).parent.name}"


def companion(weights: str, name: str) -> Path | None:
    """A file that comes with the weights, such as a tokenizer, if it can be had."""
    if (path := _locate(weights).with_name(name)).exists():
        return path
    if local_path(weights).exists():
        return None
    from huggingface_hub import hf_hub_download

    repository, _, revision = weights.partition("@")
    try:
        return Path(hf_hub_download(repository, name, revision=revision or None))
    except Exception:  # The hub client's errors share no base class.
        return None


@contextlib.contextmanager
def _opened(weights: str) -> Iterator[Any]:
    path = _locate(weights)
    try:
        with safetensors.safe_open(path, "np") as file:
            yield file
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: cannot read the weights ({error})") from None


def file_digest(weights: str) -> str:
    with _opened(weights), _locate(weights).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def shapes(weights: str) -> dict[str, list[int]]:
    """Of each tensor in the file, by name."""
    with _opened(weights) as file:
        return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118


def _mismatch(network: Pretrained, weights: str, cause: str) -> InputError:
    name = type(network).__name__
    return InputError(f"{weights}: not {name} weights: {cause}. {name} takes {network.layout}.")


def _converted(network: Pretrained, weights: str, tensors: Tensors) -> dict[str, Any]:
    expected = jax.eval_shape(lambda x: network.init(jax.random.key(0), x), network.example)

    def convert(keys: tuple[Any, ...], wanted: jax.ShapeDtypeStruct) -> np.ndarray:
        value = network.published(tuple(key.key for key in keys[1:]), tensors)
        if value.shape != wanted.shape:
            raise KeyError(f"{keys[1].key} of shape {wanted.shape}")
        return np.asarray(value, np.float32)

    try:
        return jax.tree.map_with_path(convert, expected)
    except KeyError as error:
        raise _mismatch(network, weights, f"no {error}") from None


class _Blanks(dict[str, np.ndarray]):
    """Stands for a file's tensors, and holds those that were asked for."""

    def __init__(self, shapes: dict[str, list[int]]):
        self.shapes = shapes

    def __missing__(self, name: str) -> np.ndarray:
        return self.setdefault(name, np.broadcast_to(np.float32(0), self.shapes[name]))


def check_layout(network: Pretrained, weights: str) -> None:
    """Refuses also a deeper network's file, which has every tensor that `load` looks for."""
    own = {name: x for name, x in shapes(weights).items() if name.startswith(network.prefix)}
    asked = _Blanks({name.removeprefix(network.prefix): x for name, x in own.items()})
    _converted(network, weights, asked)
    needed = (x for x in asked.shapes if not (x.startswith(network.unused) or _SPARE.fullmatch(x)))
    if unused := [name for name in needed if name not in asked]:
        raise _mismatch(
            network, weights, f"{len(unused):,} tensors would go unused: {some(unused)}"
        )


def load(network: Pretrained, weights: str) -> dict[str, Any]:
    """The network's variables, with every name and shape checked."""
    with _opened(weights) as file:
        names = [name for name in file.keys() if name.startswith(network.prefix)]  # noqa: SIM118
        tensors = {name.removeprefix(network.prefix): file.get_tensor(name) for name in names}
    return _converted(network, weights, tensors)


def on_device(variables: Any, dtype: Any, device: Any = None) -> Any:
    """For inference: matrices are rounded to the precision of their products once, not per call."""

    def placed(entry: tuple[tuple[str, ...], Any]) -> dict[tuple[str, ...], Any]:
        path, value = entry
        if path[-1] != "kernel" or value.ndim != 2:
            parts = {path: value}
        elif dtype == "int8":
            parts = dict(zip((path, ("scales", *path[1:])), quantized(value, 0), strict=True))
        else:
            parts = {path: value.astype(dtype).astype(hardware.operand_type(dtype), copy=False)}
        return jax.device_put(parts, device)

    with ThreadPoolExecutor() as pool:
        done = pool.map(placed, traverse_util.flatten_dict(variables).items())
    return traverse_util.unflatten_dict({path: x for parts in done for path, x in parts.items()})


def fingerprint(variables: Any) -> str:
    total = hashlib.sha256()
    for leaf in jax.tree.leaves(variables):
        total.update(np.ascontiguousarray(leaf).data)
    return total.hexdigest()
