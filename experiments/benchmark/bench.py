"""Runs a case as a process of its own, on a generated catalogue, and watches its memory."""

import json
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from absl import flags

from data_builders.errors import InputError
from experiments.benchmark import inputs

__all__ = ["SCALE", "TORCH", "Bench", "Row"]

TORCH = flags.DEFINE_string(
    "torch_python", sys.executable, "A Python that has torchvision and transformers."
)
SCALE = flags.DEFINE_float("scale", 1, "Multiplies the inputs' sizes.")

Row = list[Any]


def _process(*command: Any, check: bool = True) -> tuple[str, float, str]:
    """A command's output, its seconds, and its peak gigabytes: resident (less mapped files)."""
    start = time.perf_counter()
    peaks = np.zeros(2)
    with tempfile.TemporaryFile("w+") as output:
        child = psutil.Popen(list(map(str, command)), stdout=output)
        while child.poll() is None:
            memory = child.memory_info()
            peaks = np.maximum(peaks, (memory.rss / 1e9, (memory.rss - memory.shared) / 1e9))
            time.sleep(0.02)
        if child.returncode and check:
            raise InputError(f"{' '.join(map(str, command))} failed")
        output.seek(0)
        return output.read(), time.perf_counter() - start, "{:.1f} ({:.1f})".format(*peaks)


class Bench:
    def __init__(self, folder: Path, scale: float, items: int = 400, outfits: int = 400):
        self.folder, self.scale = folder, scale
        self.shop, self.run = folder / "shop", folder / "run"
        inputs.catalog(self.shop, items=self.sized(items), outfits=self.sized(outfits), side=400)
        self.figures = dict[str, float]()  # The numbers behind the rows so far, by name.

    def sized(self, count: int) -> int:
        return max(int(count * self.scale), 60)

    def program(self, *arguments: Any, check: bool = True) -> tuple[str, float, str]:
        return _process(
            sys.executable,
            "-m",
            "neural_stylist_jax",
            *arguments,
            f"--cache_dir={self.folder / 'cache'}",
            check=check,
        )

    def trained(self) -> Path:
        if not self.run.exists():
            self.program(
                "train",
                f"--source={self.shop}",
                f"--workdir={self.run}",
                "--backbone=resnet50",
                "--epochs=2",
            )
        return self.run

    def worker(self, name: str, *arguments: Any, python: str = "") -> Iterator[Row]:
        """The rows that a function of `workers`, or else the PyTorch baseline, prints."""
        target = (
            [Path(__file__).with_name("pytorch.py")]
            if python
            else ["-m", "experiments.benchmark.workers"]
        )
        output, _, peak = _process(
            python or sys.executable, *target, name, self.shop, self.scale, *arguments
        )
        for line in output.splitlines():
            *cells, figures = json.loads(line)
            self.figures |= figures
            yield [*cells, peak]

    def twice(self, label: str, cold: list[Any], warm: list[Any], check: bool = True) -> Row:
        _, first, peak = self.program(*cold, check=check)
        output, second, _ = self.program(*warm, check=check)
        note = ", ".join(map(" ".join, re.findall(r"^(auc|fitb) +(\S+)", output, re.MULTILINE)))
        return [label, f"{first:.1f} s", f"{second:.1f} s", note, peak]

    def training(self, label: str, name: str, *settings: str) -> Row:
        cold, warm = (["train", *settings, f"--workdir={self.folder / name}-{n}"] for n in range(2))
        return self.twice(label, cold, warm)
