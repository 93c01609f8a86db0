"""What this process computes on. Every choice that depends on it asks here."""

import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

__all__ = ["has_bfloat16", "on_cpu", "operand_type", "spare_bytes"]

_AMPERE = 8.0  # NVIDIA's first compute capability with bfloat16.
_SPARE_ON_HOST = 1 << 30


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def has_bfloat16() -> bool:
    """Whether it has instructions for bfloat16 products."""
    if on_cpu():
        return _cpu_has("avx512_bf16")
    capability = str(getattr(jax.local_devices()[0], "compute_capability", ""))
    is_nvidia = capability[:1].isdigit()  # AMD's are names, and a TPU has none.
    return not is_nvidia or float(capability) >= _AMPERE


def operand_type(dtype: Any) -> Any:
    """`dtype`, or float32 for bfloat16 that a CPU would be slow at, or a GPU could not compile."""
    return "float32" if np.dtype(dtype) == "bfloat16" and not has_bfloat16() else dtype


@functools.cache
def _cpu_has(instructions: str) -> bool:
    listing = Path("/proc/cpuinfo")
    return listing.exists() and instructions in listing.read_text()


def spare_bytes() -> int:
    """What a table may take on each device: a quarter of its memory."""
    statistics = jax.local_devices()[0].memory_stats() or {}
    return statistics.get("bytes_limit", 4 * _SPARE_ON_HOST) // 4
