"""Times each feature through Python, the command line and HTTP, beside stock PyTorch.

python -m experiments.benchmark [--cases=encode,python] [--torch_python=PATH] [--source=MANGO]

Inputs are generated, except --source. Each case is a process of its own, and the peak memory is
that process's, read from Linux's counters.
"""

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
from experiments import runner
from experiments.benchmark import inputs

_ALL = "encode", "python", "cli", "http", "finetune", "scaling", "prepare", "source"
_CASES = flags.DEFINE_list("cases", list(_ALL), "What to time.")
_TORCH = flags.DEFINE_string(
    "torch_python", sys.executable, "A Python that has torchvision and transformers."
)
_SOURCE = flags.DEFINE_string(
    "source", "", "A real catalogue, to fine-tune on and to time from raw files to a run."
)
_SCALE = flags.DEFINE_float("scale", 1, "Multiplies the inputs' sizes. Use 10 on a GPU.")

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
    def __init__(self, folder: Path, scale: float):
        self.folder, self.scale = folder, scale
        self.shop, self.run = folder / "shop", folder / "run"
        inputs.catalog(self.shop, items=self.sized(400), outfits=self.sized(400), side=400)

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
            yield [*json.loads(line), peak]

    def twice(self, label: str, cold: list[Any], warm: list[Any], check: bool = True) -> Row:
        _, first, peak = self.program(*cold, check=check)
        output, second, _ = self.program(*warm, check=check)
        note = ", ".join(map(" ".join, re.findall(r"^(auc|fitb) +(\S+)", output, re.MULTILINE)))
        return [label, f"{first:.1f} s", f"{second:.1f} s", note, peak]

    def training(self, label: str, name: str, *settings: str) -> Row:
        cold, warm = (["train", *settings, f"--workdir={self.folder / name}-{n}"] for n in range(2))
        return self.twice(label, cold, warm)

    def encode(self) -> Iterator[Row]:
        yield from self.worker("encode")
        yield from self.worker("encode", python=_TORCH.value)

    def finetune(self) -> Iterator[Row]:
        yield from self.worker("finetune", _SOURCE.value or self.shop)
        yield from self.worker("finetune", python=_TORCH.value)

    def python(self) -> Iterator[Row]:
        return self.worker("python", self.trained())

    def http(self) -> Iterator[Row]:
        return self.worker("http", self.trained())

    def cli(self) -> Iterator[Row]:
        run, items = f"--workdir={self.trained()}", f"--items={self.shop / 'items.csv'}"
        photos = [f"{kind}={self.shop / f'{n}.jpg'}" for n, kind in enumerate(inputs.TYPES[:3])]
        commands = {
            "`--help`": ["--help"],
            "A mistyped command": ["scor"],
            "`score`, three photos": ["score", run, *photos],
            "`diagnose`, three photos": ["diagnose", run, *photos],
            f"`recommend` from {self.sized(400):,} items": ["recommend", run, items, *photos],
            f"`score`, {self.sized(400):,} outfits": [
                "score",
                run,
                items,
                f"--outfits={self.shop / 'outfits.csv'}",
            ],
        }
        for label, command in commands.items():
            yield self.twice(label, command, command, check=len(command) > 1)

    def scaling(self) -> Iterator[Row]:
        for factor in (1, 10):
            items = self.sized(7400) * factor
            outfits = self.sized(5700) * factor
            source = self.folder / f"x{factor}"
            inputs.catalog(source, items, outfits, side=32)
            settings = (
                f"--source={source}",
                "--model=sat",
                "--backbone=tiny",
                "--image_size=64",
                "--finetune",
                "--epochs=1",
            )
            yield self.training(
                f"`train --finetune`, small backbone, {items:,} items", f"scale{factor}", *settings
            )

    def prepare(self) -> Iterator[Row]:
        for items in (self.sized(25_000), self.sized(250_000)):
            inputs.polyvore_outfits(source := self.folder / f"release{items}", items)
            command = ["prepare", "--dataset=polyvore_outfits", f"--source={source}"]
            yield self.twice(f"`prepare`, {items:,} items in parquet", command, command)

    def source(self) -> Iterator[Row]:
        if _SOURCE.value:
            yield self.training(
                "`train` on ResNet-50 from `--source`",
                "real",
                f"--source={_SOURCE.value}",
                "--backbone=resnet50",
            )


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), _SCALE.value)
        for case in _CASES.value:
            rows = list(getattr(bench, case)())
            runner.table([case, "Cold", "Warm", "", "Peak GB (unmapped)"], rows)


if __name__ == "__main__":
    flags.register_validator("cases", lambda cases: set(cases) <= set(_ALL), f"choose from {_ALL}")
    runner.launch(main)
