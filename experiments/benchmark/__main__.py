"""Times each feature through Python, the command line and HTTP, beside stock PyTorch.

python -m experiments.benchmark [--cases=encode,python] [--torch_python=PATH] [--source=MANGO]

Inputs are generated, except --source. Each case is a process of its own, and the peak memory is
that process's, read from Linux's counters.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from absl import flags

from experiments import runner
from experiments.benchmark import inputs
from experiments.benchmark.bench import SCALE, TORCH, Bench, Row

_ALL = "encode", "python", "cli", "http", "finetune", "commands", "scaling", "prepare", "source"
_CASES = flags.DEFINE_list("cases", list(_ALL), "What to time.")
_SOURCE = flags.DEFINE_string(
    "source", "", "A real catalogue, to fine-tune on and to time from raw files to a run."
)


def _commands(shop: Path, run: str, other_run: str) -> dict[str, list[str]]:
    given = [f"--workdir={run}", f"--items={shop / 'items.csv'}"]
    outfit, cart = ([str(n) for n in range(count)] for count in (5, 30))
    return {
        "`evaluate`": ["evaluate", given[0]],
        "`evaluate --retrieval`": ["evaluate", given[0], "--retrieval"],
        "`compare`": ["compare", run, other_run],
        "`describe`": ["describe", *given],
        "`score --outfits`": ["score", *given, f"--outfits={shop / 'outfits.csv'}"],
        "`complete --wish --where`": [
            "complete",
            *given,
            "--wish=grey shoes",
            "--where=price:20..90",
        ],
        "`swap`": ["swap", *given, "--remove=0", *outfit],
        "`similar`": ["similar", *given, *outfit],
        "`cart` of 30": ["cart", *given, *cart],
    }


class Cases(Bench):
    def encode(self) -> Iterator[Row]:
        yield from self.worker("decode")
        yield from self.worker("encode", "siglip", "float32")
        for backbone in ("siglip", "resnet50"):
            yield from self.worker("encode", backbone)
            yield from self.worker("encode", backbone, python=TORCH.value)

    def finetune(self) -> Iterator[Row]:
        for backbone in ("resnet50", "resnet50_other_form"):
            yield from self.worker("finetune", _SOURCE.value or self.shop, backbone)
        yield from self.worker("finetune", python=TORCH.value)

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
        }
        for name in ("score", "diagnose", "recommend"):
            table = f"--outfits={self.shop / 'outfits.csv'}"
            commands[f"`{name}`, {self.sized(400):,} outfits"] = [name, run, items, table]
        for label, command in commands.items():
            yield self.twice(label, command, command, check=len(command) > 1)

    def commands(self) -> Iterator[Row]:
        """At two sizes, on a backbone so small that the rest of the work shows."""
        for count in (self.sized(3000), self.sized(30_000)):
            shop, run = self.folder / f"shop{count}", self.folder / f"run{count}"
            inputs.catalog(shop, items=count, outfits=count, side=32)
            small = f"--source={shop}", "--backbone=tiny", "--image_size=32", "--epochs=1"
            yield self.training(f"`train`, {count:,} items", run.name, *small, "--features=price")
            for label, command in _commands(shop, f"{run}-0", f"{run}-1").items():
                yield self.twice(f"{label}, {count:,} items", command, command)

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
        bench = Cases(Path(folder), SCALE.value)
        for case in _CASES.value:
            rows = list(getattr(bench, case)())
            runner.table([case, "Cold", "Warm", "", "Peak GB (unmapped)"], rows)


if __name__ == "__main__":
    flags.register_validator("cases", lambda cases: set(cases) <= set(_ALL), f"choose from {_ALL}")
    runner.launch(main)
