"""The cases that run inside one process."""

import dataclasses
import itertools
import multiprocessing
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
import psutil

from data_builders import images
from data_builders.images import digest
from experiments.benchmark.load import load_test
from experiments.benchmark.timing import latency, profile, row, seconds
from neural_stylist_jax.backbones import BACKBONES
from neural_stylist_jax.backbones.resnet import ResNet50
from neural_stylist_jax.data import encoding
from neural_stylist_jax.data.photos import Preprocessing
from neural_stylist_jax.inference.encoders import make_encoder
from neural_stylist_jax.layers import hardware
from neural_stylist_jax.runs import objects, recipes
from neural_stylist_jax.runs.config import Config, Places
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog
from neural_stylist_jax.training.data import load_data
from neural_stylist_jax.training.parallel import stream
from neural_stylist_jax.training.trainer import make_loop

_ON_CPU = 128  # Photos to time an encoder on. The PyTorch baseline takes as many.


class _OtherForm(ResNet50):
    """In the form of `layers.convolving` that this platform does not take by default."""

    @property
    def slices(self) -> bool:
        return not super().slices


BACKBONES["resnet50_other_form"] = _OtherForm


def decode(shop: Path, scale: float) -> None:
    photos = [encoding.Photo.from_path(path) for path in shop.glob("*.jpg")]

    def resized(photo: encoding.Photo) -> Any:
        return images.decode(photo.read()).resize((224, 224)).size

    with ThreadPoolExecutor(psutil.cpu_count()) as pool:
        host: dict[str, Callable[[], Any]] = {
            "Decoding and resizing alone": lambda: list(pool.map(resized, photos)),
            "The same on one core": lambda: list(map(resized, photos)),
            "With the palette, on one core": lambda: [Preprocessing()(p.read())[1] for p in photos],
        }
        for label, work in host.items():
            row(label, "", f"{len(photos) / seconds(work):,.0f} images/s")


def encode(shop: Path, scale: float, name: str, precision: str | None = None) -> None:
    paths = sorted(shop.glob("*.jpg"))[: _ON_CPU if hardware.on_cpu() else None]
    photos = list(map(encoding.Photo.from_path, paths))
    backbone = objects.make_backbone(recipes.resolve(Config(backbone=name, precision=precision)))
    name = f"{name} in {backbone.dtype}"
    rng = np.random.default_rng(0)
    shapes = jax.eval_shape(backbone.init, jax.random.key(0), backbone.example)

    def random(path: tuple[Any, ...], x: jax.ShapeDtypeStruct) -> np.ndarray:
        if path[-1].key in ("scale", "var"):
            return np.ones(x.shape, np.float32)
        return 0.02 * rng.standard_normal(x.shape, np.float32)

    encoder = make_encoder(backbone, jax.tree.map_with_path(random, shapes), Preprocessing())
    pixels = rng.integers(256, size=(len(photos), 224, 224, 3), dtype=np.uint8)
    cold, warm = (seconds(lambda: encoder.apply(pixels)) for _ in range(2))
    rate = len(pixels) / warm
    row(f"{name}, from the host's memory", f"{cold:.1f} s", f"{rate:,.1f} images/s", alone=rate)
    cold, warm = (seconds(lambda: encoding.encode(photos, encoder, None)) for _ in range(2))
    rate = len(photos) / warm
    row(f"{name}, from JPEG files", f"{cold:.1f} s", f"{rate:,.1f} images/s", encoded=rate)


def finetune(shop: Path, scale: float, source: str, backbone: str = "resnet50") -> None:
    size, steps = (16, 3) if hardware.on_cpu() else (24, 200)
    recipe: dict[str, Any] = {"batch_size": size, "optimizer": "sgd", "learning_rate": 1e-5}
    random: dict[str, Any] = {"backbone": backbone, "weights": "none", "batch_norm": False}
    config = Config(source=source, model="mlcc", finetune=True, views=0, **recipe, **random)
    data = load_data(config, Places(cache_dir=str(shop.parent / "pixels")))
    loop, fresh = make_loop(data, shop.parent / "checkpoints")
    form, batcher = loop.form, loop.batches
    step = form.compile(loop.step)
    state = form.replicate(fresh.state)
    draws = list(itertools.islice(itertools.cycle(batcher.draws()), steps))

    def train(batches: Iterable[Any]) -> None:
        nonlocal state
        for batch in batches:
            state, _ = step(state, batch)
        jax.block_until_ready(state)

    def only_feed() -> None:
        for batch in stream(form, batcher, draws):
            jax.block_until_ready(batch)

    ready = list(stream(form, batcher, draws[:1]))
    alone = seconds(only_feed)
    cold = seconds(lambda: train(ready))
    fed = seconds(lambda: train(stream(form, batcher, draws)))
    # The same steps with input already there: the difference is the wait.
    waiting = max(1 - seconds(lambda: train(ready * steps)) / fed, 0)
    photos = outfits = 0
    for batch in map(batcher.batch, draws):
        photos += batch.present.sum()
        outfits += batch.mask.any(1).sum() + (batch.rivals != batch.outfits).any(1).sum()
    row(
        f"MLCC, all of {backbone}, {batcher.budget} images a step",
        f"{cold:.1f} s",
        f"{photos / fed:,.1f} images/s",
        f"{outfits / fed:,.1f} labelled outfits/s; {waiting:.0%} waiting for input",
        images=photos / fed,
        outfits=outfits / fed,
    )
    row("Its input pipeline alone", "", f"{photos / alone:,.0f} images/s")
    row("Its profile", "", "", profile(lambda: train(ready)))


def _grown(shop: Path, run: str, count: int) -> tuple[Stylist, Catalog]:
    """A catalogue of any size: the shop's items over again, with noise on their embeddings."""
    stylist = Stylist.load(run, cache_dir=shop.parent / "cache")
    items = stylist.index(shop / "items.csv")
    items = items.subset(np.arange(count) % len(items))
    rng = np.random.default_rng(0)
    for x in items.embedded.embeddings.values():
        x += 0.02 * rng.standard_normal(x.shape, np.float32)
    entries = [
        entry._replace(id=str(n), digest=digest(str(n).encode()))
        for n, entry in enumerate(items.entries)
    ]
    return stylist, dataclasses.replace(items, entries=entries)


def _outfit(n: int, size: int = 5) -> list[str]:
    return [str((size * n + slot) % 60) for slot in range(size)]


def python(shop: Path, scale: float, run: str) -> None:
    stylist, items = _grown(shop, run, 1000)

    def judge(size: int, many: int) -> None:
        outfits = [_outfit(n, size) for n in range(many)]
        cold, warm = (seconds(lambda: stylist.score_many(outfits, items)) for _ in range(2))
        row(f"Scoring {many:,} outfits of {size}", f"{cold:.2f} s", f"{many / warm:,.0f} outfits/s")
        latency(f"Diagnosing an outfit of {size}", lambda n: stylist.diagnose(outfits[n], items))

    judge(5, 20_000)
    judge(12, 2000)
    judge(32, 500)
    _searches(stylist, items)
    _searches(*_grown(shop, run, int(100_000 * scale)))


def _searches(stylist: Stylist, items: Catalog) -> None:
    among = f"among {len(items):,} items"
    latency(
        f"Best substitute {among}",
        lambda n: stylist.swap(_outfit(n), items, remove=_outfit(n)[0], count=1),
    )
    latency(f"Repair {among}", lambda n: stylist.recommend(_outfit(n), items))
    latency(f"Completing from one item {among}", lambda n: stylist.complete([str(n)], items), 10)
    latency(f"A wish {among}", lambda n: stylist.complete([str(n)], items, wish="grey"), 10)
    latency(f"Similar outfits {among}", lambda n: stylist.similar(_outfit(n), items), 10)
    latency(f"A cart of 30 {among}", lambda n: stylist.cart(_outfit(n, 30), items), 10)
    looks = stylist.complete_each(items)
    latency(f"One look of `complete_each` {among}", lambda _: next(looks), 20)
    latency(f"A range of prices {among}", lambda n: items.where(price=f"{n}..90"), 10)


def _serve(shop: Path, run: str, count: int, log: str) -> None:
    from neural_stylist_jax.service.serving import serve

    with open(log, "w") as sys.stderr:
        serve(*_grown(shop, run, count), "127.0.0.1", 0, "")


def http(shop: Path, scale: float, run: str) -> None:
    count = int(50_000 * scale)
    with tempfile.NamedTemporaryFile("r") as log:
        server = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(shop, run, count, log.name), daemon=True
        )
        server.start()
        while "http://" not in (said := Path(log.name).read_text()) and server.is_alive():
            time.sleep(0.2)
        load_test(
            said.split()[-1],
            psutil.Process(server.pid),
            [_outfit(n) for n in range(12)],
            (shop / "0.jpg").read_bytes(),
            int(2000 * min(scale, 1)),
        )
        server.terminate()
        server.join()


if __name__ == "__main__":
    cases: dict[str, Any] = {
        case.__name__: case for case in (decode, encode, finetune, python, http)
    }
    cases[sys.argv[1]](Path(sys.argv[2]), float(sys.argv[3]), *sys.argv[4:])
