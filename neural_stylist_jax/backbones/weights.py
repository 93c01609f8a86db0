"""Published weights: safetensors from the Hugging Face hub or a folder, read without PyTorch."""

import hashlib
from pathlib import Path
from typing import Any

import jax
import numpy as np
import safetensors

from data_builders.errors import InputError
from neural_stylist_jax.backbones.base import Pretrained

__all__ = ["companion", "fingerprint", "load", "on_device", "pin", "shapes"]

_FILE = "model.safetensors"


def _locate(weights: str) -> Path:
    """The file for a path, a hub id, or `id@revision`."""
    path = Path(weights).expanduser()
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
            f" {_FILE} elsewhere and train with --weights=FOLDER."
        ) from None


def pin(weights: str) -> str:
    """`id@revision` for weights from the hub, or the empty text for local ones."""
    if Path(weights).expanduser().exists():
        return ""
    return f"{weights.partition('@')[0]}@{_locate(weights).parent.name}"


def companion(weights: str, name: str) -> Path | None:
    """A file that comes with the weights, such as a tokenizer, if it can be had."""
    if (path := _locate(weights).with_name(name)).exists():
        return path
    if Path(weights).expanduser().exists():
        return None
    from huggingface_hub import hf_hub_download

    repository, _, revision = weights.partition("@")
    try:
        return Path(hf_hub_download(repository, name, revision=revision or None))
    except Exception:  # The hub client's errors share no base class.
        return None


def shapes(weights: str) -> dict[str, list[int]]:
    """Of each tensor in the file, by name."""
    with safetensors.safe_open(_locate(weights), "np") as file:
        return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118


def load(network: Pretrained, weights: str) -> dict[str, Any]:
    """The network's variables, with every name and shape checked."""
    path = _locate(weights)
    expected = jax.eval_shape(lambda x: network.init(jax.random.key(0), x), network.example)

    def convert(keys: tuple[Any, ...], wanted: jax.ShapeDtypeStruct) -> np.ndarray:
        value = network.published(tuple(key.key for key in keys[1:]), tensors)
        if value.shape != wanted.shape:
            raise KeyError(f"{keys[1].key} of shape {wanted.shape}")
        return np.asarray(value, np.float32)

    try:
        with safetensors.safe_open(path, "np") as file:
            names = [name for name in file.keys() if name.startswith(network.prefix)]  # noqa: SIM118
            tensors = {name.removeprefix(network.prefix): file.get_tensor(name) for name in names}
        return jax.tree.map_with_path(convert, expected)
    except KeyError as error:
        raise InputError(f"{path}: not {type(network).__name__} weights: no {error}") from None
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: cannot read the weights ({error})") from None


def on_device(variables: Any, dtype: Any) -> Any:
    """For inference: matrices are rounded to the precision of their products once, not per call."""

    def place(path: tuple[Any, ...], value: Any) -> jax.Array:
        is_matrix = path[-1].key == "kernel" and value.ndim == 2
        return jax.device_put(value.astype(dtype) if is_matrix else value)

    return jax.tree.map_with_path(place, variables)


def fingerprint(variables: Any) -> str:
    total = hashlib.sha256()
    for leaf in jax.tree.leaves(variables):
        total.update(np.ascontiguousarray(leaf).data)
    return total.hexdigest()
