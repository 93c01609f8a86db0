"""The baselines: torchvision's ResNet-50, channels-last, and transformers' SigLIP.

Both run in bfloat16 where the hardware has it, and on a GPU under torch.compile. Weights are
random, and batch statistics frozen as ours are. It is a script, so it can have its own environment.
"""

import importlib.util
import json
import os
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from PIL import Image

if not all(map(importlib.util.find_spec, ("torchvision", "transformers"))):
    print(json.dumps(["PyTorch", "", "", "torchvision or transformers is not installed", {}]))
    sys.exit()

import torch
import torchvision
import transformers

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
BFLOAT16 = (
    torch.cuda.is_bf16_supported(False)
    if GPU
    else "avx512_bf16" in Path("/proc/cpuinfo").read_text()
)


class _Files:
    def __init__(self, folder: Path):
        self.paths = sorted(folder.glob("*.jpg"))[: None if GPU else 128]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, n: int) -> Any:
        image = Image.open(self.paths[n]).convert("RGB").resize((224, 224))
        return torchvision.transforms.functional.pil_to_tensor(image)


def _row(label: str, cold: str, rate: float, note: str = "", **figures: float) -> None:
    label = f"PyTorch {torch.__version__}, {label}"
    print(json.dumps([label, cold, f"{rate:,.1f} images/s", note, figures | {"on_gpu": GPU}]))


def _normalized(pixels: Any) -> Any:
    return (pixels.to(DEVICE, non_blocking=True) / 127.5 - 1).to(memory_format=torch.channels_last)


def _random_images(count: int) -> Any:
    return _normalized(torch.randint(256, (count, 3, 224, 224), dtype=torch.uint8))


def _seconds(work: Callable[[Any], Any], batches: Iterable[Any]) -> float:
    start = time.perf_counter()
    results = [work(batch) for batch in batches]
    results[-1].item()
    return time.perf_counter() - start


def _compiled(model: Any) -> Any:
    model = model.to(DEVICE, memory_format=torch.channels_last)
    return torch.compile(model) if GPU else model


def _time_encoder(name: str, model: Any, dtype: Any, shop: Path) -> None:
    files = _Files(shop)
    size, repeats = (min(256, len(files)), 30) if GPU else (4, 20)
    forward = _compiled(model.eval().to(dtype))
    images = _random_images(size)

    @torch.inference_mode()
    def features(batch: Any) -> Any:
        output = forward(batch.to(dtype))
        return getattr(output, "pooler_output", output).mean()

    cold = _seconds(features, [images])
    rate = size * repeats / _seconds(features, [images] * repeats)
    _row(f"{name}, already on the device", f"{cold:.1f} s", rate, alone=rate)
    workers = {"num_workers": len(os.sched_getaffinity(0)), "persistent_workers": True}
    loader = torch.utils.data.DataLoader(files, size, pin_memory=GPU, drop_last=True, **workers)
    cold, warm = (_seconds(lambda x: features(_normalized(x)), loader) for _ in range(2))
    rate = size * len(loader) / warm
    _row(f"{name}, from JPEG files", f"{cold:.1f} s", rate, encoded=rate)


def encode(shop: Path, name: str) -> None:
    if name == "siglip":
        model = transformers.SiglipVisionModel(transformers.SiglipVisionConfig())
    else:
        model = torchvision.models.resnet50()
    _time_encoder(name, model, torch.bfloat16 if BFLOAT16 else torch.float32, shop)


def finetune(shop: Path) -> None:
    size, repeats = (120, 50) if GPU else (30, 3)
    model = _compiled(torchvision.models.resnet50().eval())
    images = _random_images(size)
    optimizer = torch.optim.SGD(model.parameters(), 1e-12, momentum=0.9, fused=True)

    def step(batch: Any) -> Any:
        with torch.autocast(DEVICE, torch.bfloat16, enabled=BFLOAT16):
            loss = model(batch).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.detach()

    cold = _seconds(step, [images] * (3 if GPU else 1))
    rate = size * repeats / _seconds(step, [images] * repeats)
    note = f"{rate / 5:,.1f} labelled outfits/s at five images each"
    _row(f"{size} images a step", f"{cold:.1f} s", rate, note, images=rate, outfits=rate / 5)


if __name__ == "__main__":
    torch.backends.cudnn.benchmark = True
    cases: dict[str, Any] = {"encode": encode, "finetune": finetune}
    cases[sys.argv[1]](Path(sys.argv[2]), *sys.argv[4:])
