"""What would run on a GPU, as far as it can be checked without one."""

import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import optax
import pytest
from conftest import ROOT, on_floor
from PIL import Image

from neural_stylist_jax import Config, load_data
from neural_stylist_jax.backbones import BACKBONES
from neural_stylist_jax.backbones.text import TextTower
from neural_stylist_jax.cli.cluster import own_gpus
from neural_stylist_jax.core import make_loss, make_state, make_step
from neural_stylist_jax.inference.batching import over_outfits
from neural_stylist_jax.layers import hardware
from neural_stylist_jax.models import MODELS, Network
from neural_stylist_jax.runs import recipes
from neural_stylist_jax.training.stepping import stretches
from neural_stylist_jax.training.trainer import make_loop

KEY = jax.random.key(0)


def as_on(patch, capability):
    patch.setattr(jax, "default_backend", lambda: "gpu")
    patch.setattr(jax, "local_devices", lambda: [SimpleNamespace(compute_capability=capability)])


def for_cuda(function, *arguments):
    return jax.export.export(jax.jit(function), platforms=["cuda"])(*arguments).mlir_module()


def test_every_jitted_function_lowers_for_cuda_and_its_branches_run(places, shop, photos, tmp_path):
    on_floor(Image.open(photos / "red-top-casual.png"), (120, 80, 40)).save(tmp_path / "top.png")
    script = [
        sys.executable,
        ROOT / "tests" / "as_on_a_gpu.py",
        shop,
        tmp_path,
        tmp_path / "top.png",
    ]
    found = json.loads(subprocess.check_output(script, text=True))
    assert found["precision"] == "bfloat16"
    lowered = {(Path(path).name, line) for path, line in found["lowered"]}
    jitted = {
        (path.name, number)
        for path in (ROOT / "neural_stylist_jax").rglob("*.py")
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if re.search(r"(?<!`)jax\.jit", line)
    }
    assert {name for name, _ in jitted - lowered} == {
        "text.py",
        "transformer.py",
    }  # See SigLIP's test.


@pytest.mark.parametrize("name", sorted(MODELS))
def test_a_fine_tuning_step_lowers_for_cuda(name, places, monkeypatch):
    small = {"backbone": "tiny", "image_size": 32, "views": 0, "epochs": 1, "batch_size": 4}
    data = load_data(Config(dataset="sketches/small", model=name, finetune=True, **small), places)
    as_on(monkeypatch, "9.0")
    network, batch = Network(MODELS[name](data.spec, width=16)), next(iter(data.batches))
    loss = make_loss(network, network.model.objective(), data.fine_tuning())
    state = jax.eval_shape(lambda: make_state(loss.init(KEY, batch), optax.sgd(0.1)))
    assert "stablehlo.convolution" in for_cuda(make_step(loss, optax.sgd(0.1)), state, batch)


@pytest.mark.parametrize(("capability", "precision"), [("7.5", "float32"), ("8.0", "bfloat16")])
def test_only_gpus_that_have_bfloat16_get_products_in_it(capability, precision, monkeypatch):
    as_on(monkeypatch, capability)
    assert recipes.resolve(Config()).precision == precision
    for network in (BACKBONES["siglip"]("bfloat16"), TextTower("bfloat16")):  # Of another machine.
        variables = jax.eval_shape(network.init, KEY, network.example)
        text = for_cuda(network.apply, variables, network.example)
        assert bool(re.search("dot_general.*bf16", text)) == (precision == "bfloat16")


def test_fine_tuning_siglip_keeps_little_more_than_each_layers_input():
    def kept(trains):
        backbone = BACKBONES["siglip"](trains=trains)
        variables = jax.eval_shape(backbone.init, KEY, backbone.example)

        def size(count):
            pixels = jax.ShapeDtypeStruct((count, 224, 224, 3), np.uint8)
            back = jax.eval_shape(lambda v, x: jax.vjp(backbone.apply, v, x)[1], variables, pixels)
            return sum(x.size * x.dtype.itemsize for x in jax.tree.leaves(back))

        return size(2) - size(1)

    assert kept(True) < 20e6 and kept(False) > 150e6  # Bytes an image.


@pytest.mark.parametrize("count", [1, 257, 1500, 20_000, 70_000])
def test_outfits_are_padded_to_under_twice_their_number(count, monkeypatch):
    as_on(monkeypatch, "9.0")
    sizes = []
    over_outfits(lambda rows: sizes.append(len(rows)) or rows, np.zeros((count, 5), int))
    assert count <= sum(sizes) <= max(2 * count, 64) and len(sizes) <= 5


def test_steps_from_a_table_on_the_device_equal_those_from_the_host(places, monkeypatch):
    small = {"backbone": "tiny", "image_size": 32, "views": 32, "epochs": 2, "batch_size": 20}
    data = load_data(Config(dataset="sketches/small", model="sat", **small), places)
    loop, fresh = make_loop(data, places.cache / "unused")

    def losses():
        found = stretches(loop.step, loop.form, loop.batches, fresh.state)
        return {x.end: [float(scalars["loss"]) for scalars in x.scalars] for x in found}

    from_table = losses()
    monkeypatch.setattr(hardware, "spare_bytes", lambda: 0)
    assert losses() == {end: pytest.approx(x, abs=1e-5) for end, x in from_table.items()}
    assert {8, *loop.batches.epoch_ends} <= set(from_table)


def slurm(tasks, rank, visible, on_node=4, node=0):
    given = {"STEP_TASKS_PER_NODE": tasks, "LOCALID": rank, "GPUS_ON_NODE": on_node, "NODEID": node}
    return {f"SLURM_{name}": str(x) for name, x in given.items()} | {
        "CUDA_VISIBLE_DEVICES": visible
    }


@pytest.mark.parametrize(
    ("environment", "gpus"),
    [
        (slurm("1(x2)", 0, "0,1,2,3"), [0, 1, 2, 3]),
        (slurm("4(x2)", 2, "0,1,2,3"), [2]),
        (slurm("4(x2),2", 1, "4,5,6,7", node=2), [2, 3]),
        (slurm("4", 3, "3"), [0]),
        (slurm("2", 1, "2,3"), [0, 1]),
        (slurm("2", 1, "", on_node=""), None),
        (slurm("1", 0, "0,1,2,3") | {"JAX_LOCAL_DEVICE_IDS": "1"}, None),
        ({"CUDA_VISIBLE_DEVICES": "0,1"}, None),
    ],
)
def test_the_tasks_of_a_node_share_all_its_gpus(environment, gpus):
    assert own_gpus(environment) == gpus
