"""The baseline: torchvision's ResNet-50, channels-last; on a GPU, bf16 under torch.compile.

Its input is already on the device. It runs as a script, so it can have its own environment.
"""

import importlib.util
import json
import sys
import time


def main(case: str) -> None:
    import torch
    import torchvision

    gpu, training = torch.cuda.is_available(), case == "finetune"
    device, size = (
        "cuda" if gpu else "cpu",
        (120 if training else 512) if gpu else (30 if training else 4),
    )
    model = (
        torchvision.models.resnet50().to(device, memory_format=torch.channels_last).train(training)
    )
    optimizer = torch.optim.SGD(model.parameters(), 1e-4, momentum=0.9)
    forward = torch.compile(model) if gpu else model
    images = torch.randn(size, 3, 224, 224, device=device).to(memory_format=torch.channels_last)

    def seconds(steps: int) -> float:
        start = time.perf_counter()
        for _ in range(steps):
            with (
                torch.autocast(device, torch.bfloat16, enabled=gpu),
                torch.inference_mode(not training),
            ):
                loss = forward(images).square().mean()
            if training:
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
        loss.item()
        return (time.perf_counter() - start) / steps

    cold, warm = seconds(1), seconds(3 if training and not gpu else 50)
    note = f"{size / warm / 5:,.1f} labelled outfits/s at five images each" if training else ""
    print(
        json.dumps(
            [
                f"PyTorch {torch.__version__}, {size} images a step",
                f"{cold:.1f} s",
                f"{size / warm:,.1f} images/s",
                note,
            ]
        )
    )


if __name__ == "__main__":
    if importlib.util.find_spec("torchvision"):
        main(sys.argv[1])
    else:
        print(json.dumps(["PyTorch", "", "", "torchvision is not installed"]))
