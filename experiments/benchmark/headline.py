"""The speeds that the project aims at, beside PyTorch's, from one command.

python -m experiments.benchmark.headline --write

It needs no download and no data: weights are random, and the catalogue is generated at the size
of five-slot Mango. It is made to take under ten minutes on a GPU. Rehearse with --scale=0.02.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from absl import flags

from experiments import runner
from experiments.benchmark.bench import SCALE, TORCH, Bench

_WRITE = flags.DEFINE_bool("write", False, "Put the table in --page, in place of the GPU's last.")
_PAGE = flags.DEFINE_string("page", str(Path(__file__).parents[2] / "docs" / "performance.md"), "")
_SECTION = re.compile("(?<=<!-- GPU table -->\n).*?(?=<!-- end -->)", re.DOTALL)
_DEVICE = "import jax; print(jax.devices()[0].device_kind + ', JAX', jax.__version__)"


def _measured(bench: Bench, case: str, *arguments: object, python: str = "") -> dict[str, float]:
    bench.figures.clear()
    for row in bench.worker(case, *arguments, python=python):
        print(*row, sep=" | ", file=sys.stderr)
    return dict(bench.figures)


def _beside(label: str, ours: float, theirs: float | None, aim: str) -> list[str]:
    peer = [f"{theirs:,.1f}", f"{ours / theirs:.2f}×"] if theirs else ["", ""]
    return [label, f"{ours:,.1f}", *peer, aim]


def _rows(bench: Bench) -> Iterator[list[str]]:
    ours, peer = (_measured(bench, "encode", "siglip", python=x) for x in ("", TORCH.value))
    yield _beside(
        "Encoding with SigLIP, photos/s", ours["encoded"], peer.get("torch_encoded"), "2×"
    )

    ours, peer = (
        _measured(bench, "finetune", bench.shop),
        _measured(bench, "finetune", python=TORCH.value),
    )
    other = _measured(bench, "finetune", bench.shop, "resnet50_other_form")
    yield _beside(
        "Fine-tuning ResNet-50, images/s", ours["images"], peer.get("torch_images"), "5,300"
    )
    yield _beside("The same with the other form of convolution", other["images"], None, "")
    yield _beside(
        "Fine-tuning, labelled outfits/s", ours["outfits"], peer.get("torch_outfits"), "2,100"
    )

    bench.training("", "default", f"--source={bench.shop}", "--weights=none")
    yield _beside("From raw files to the default run, seconds", bench.figures["cold"], None, "60")
    yield _beside("The same with warm caches", bench.figures["warm"], None, "20")


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        rows = list(_rows(Bench(Path(folder), SCALE.value, items=7401, outfits=5705)))
    device = subprocess.check_output([sys.executable, "-c", _DEVICE], text=True).strip()
    scale = "" if SCALE.value == 1 else f", at {SCALE.value} of the size"
    table = runner.markdown([device + scale, "Ours", "PyTorch", "Lead", "Aim on an H100"], rows)
    print(table)
    if _WRITE.value:
        page = Path(_PAGE.value)
        page.write_text(_SECTION.sub(lambda _: f"\n{table}\n", page.read_text()))


if __name__ == "__main__":
    runner.launch(main)
