"""The speeds that the project aims at, beside PyTorch's, from one command.

python -m experiments.benchmark.headline --write

It needs no download and no data: weights are random, and the catalogue is generated at the size
of five-slot Mango. It is made to take under ten minutes on a GPU. Rehearse with --scale=0.02.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from absl import flags

from data_builders.errors import InputError
from experiments import runner
from experiments.benchmark.bench import SCALE, TORCH, Bench

_WRITE = flags.DEFINE_bool("write", False, "Put the table in --page, in place of the GPU's last.")
_PAGE = flags.DEFINE_string("page", str(Path(__file__).parents[2] / "docs" / "performance.md"), "")
_SECTION = re.compile("(?<=<!-- GPU table -->\n).*?(?=<!-- end -->)", re.DOTALL)
_DEVICE = "import jax; print(jax.devices()[0].device_kind + ', JAX', jax.__version__)"


def _measured(bench: Bench, case: str, *arguments: object, python: str = "") -> dict[str, float]:
    """Nothing if the case fails, so that the others still give their rows."""
    bench.figures.clear()
    try:
        for row in bench.worker(case, *arguments, python=python):
            print(*row, sep=" | ", file=sys.stderr)
    except InputError as error:
        print(error, file=sys.stderr)
    return dict(bench.figures)


def _rows(bench: Bench, on_gpu: bool) -> Iterator[list[str]]:
    def beside(
        label: str, name: str, sides: Sequence[dict[str, float]], aim: str = ""
    ) -> list[str]:
        ours, theirs = (side.get(name) for side in sides)
        if theirs and sides[1]["on_gpu"] != on_gpu:
            raise InputError("only one of JAX and PyTorch has the GPU: see --torch_python")
        rates = (f"{rate:,.{0 if on_gpu else 1}f}" if rate else "" for rate in (ours, theirs))
        return [label, *rates, f"{ours / theirs:.2f}×" if ours and theirs else "", aim]

    sides = [_measured(bench, "encode", "siglip", python=x) for x in ("", TORCH.value)]
    name = "SigLIP" if on_gpu else "SigLIP, ours in int8,"
    yield beside(f"{name} on decoded photos, a second", "alone", sides)
    yield beside(f"{name} from JPEG files, photos/s", "encoded", sides, "2×")

    sides = [
        _measured(bench, "finetune", bench.shop),
        _measured(bench, "finetune", python=TORCH.value),
    ]
    yield beside("Fine-tuning ResNet-50, images/s", "images", sides, "5,300")
    yield beside("The same in labelled outfits/s", "outfits", sides, "2,100")

    label = "From raw files to the default run, with random weights"
    _, cold, warm, *_ = bench.training(label, "run", f"--source={bench.shop}", "--weights=none")
    print(label, cold, warm, sep=" | ", file=sys.stderr)
    yield [label, cold, "", "", "60 s"]
    yield ["The same with warm caches", warm, "", "", "20 s"]

    sides[0] = _measured(bench, "finetune", bench.shop, "resnet50_other_form")
    yield beside("Fine-tuning with the other form of convolution, images/s", "images", sides)


def main(_: list[str]) -> None:
    page = Path(_PAGE.value)
    if _WRITE.value and not _SECTION.search(page.read_text()):
        raise InputError(f"{page} has no place marked for the table")
    # PyTorch uses one GPU, so JAX must too.
    os.environ["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").split(",")[0]
    device = subprocess.check_output([sys.executable, "-c", _DEVICE], text=True).strip()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), SCALE.value, items=7401, outfits=5705)
        rows = list(_rows(bench, on_gpu=not device.startswith("cpu")))
    scale = "" if SCALE.value == 1 else f", at {SCALE.value} of the size"
    table = runner.markdown([device + scale, "Ours", "PyTorch", "Lead", "Aim on an H100"], rows)
    print(table)
    if _WRITE.value:
        page.write_text(_SECTION.sub(lambda _: f"\n{table}\n", page.read_text()))


if __name__ == "__main__":
    runner.launch(main)
