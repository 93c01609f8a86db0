"""Clocks, and the rows that a worker prints: a label, cold, warm, a note, and figures."""

import collections
import functools
import gzip
import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

__all__ = ["latency", "profile", "row", "seconds"]


def row(label: str, cold: str, warm: str, note: str = "", **figures: float) -> None:
    print(json.dumps([label, cold, warm, note, figures]), flush=True)


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def latency(label: str, work: Callable[[int], Any], repeats: int = 40) -> None:
    """`work` gets the repeat's number, so that no two calls ask the same."""
    cold, *warm = (seconds(functools.partial(work, n)) for n in range(repeats + 1))
    median, p95 = 1e3 * np.quantile(warm, (0.5, 0.95))
    row(label, f"{cold:.2f} s", f"{median:.1f} ms", f"p95 {p95:.0f} ms")


def profile(work: Callable[[], Any]) -> str:
    """The kinds of XLA operation that take most of the device's time, with their shares."""
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, create_perfetto_trace=True):
            work()
        trace = next(Path(folder).rglob("perfetto_trace.json.gz")).read_bytes()
    spent = collections.Counter[str]()
    for event in json.loads(gzip.decompress(trace))["traceEvents"]:
        if name := event.get("args", {}).get("hlo_op"):
            spent[name.partition(".")[0]] += event["dur"]
    return ", ".join(f"{name} {part / spent.total():.0%}" for name, part in spent.most_common(6))
