import dataclasses
import errno
import json
import random
import shutil
import signal
import socket
import subprocess
import sys
import time

import filelock
import jax
import numpy as np
import pytest
from conftest import ROOT, program

from neural_stylist_jax import Config, InputError, __version__, evaluate, register_loss, train
from neural_stylist_jax.backbones.weights import fingerprint
from neural_stylist_jax.inference.scoring import Scorer
from neural_stylist_jax.runs import provenance, storage
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.training import checkpoints
from neural_stylist_jax.training.setup import Setup
from neural_stylist_jax.training.step import State

SETTINGS = {
    "dataset": "sketches/small",
    "model": "sat",
    "backbone": "tiny",
    "image_size": 32,
    "epochs": 4,
    "finetune": True,
    "views": 32,
}
CONFIG = Config(**SETTINGS, save_every=0)
FLAGS = [f"--{name}={value}" for name, value in SETTINGS.items()] + ["--save_every=0"]


def weights(folder):
    run = Run.open(folder)
    return jax.device_get([run.scorer.variables, run.backbone])


@pytest.fixture(scope="module")
def unbroken(places, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    train(CONFIG, folder, places)
    return folder


def steps(folder):
    return sorted(int(path.name) for path in folder.glob("checkpoints/*") if path.name.isdigit())


def test_killed_and_terminated_training_resumes_to_the_same_weights(unbroken, tmp_path):
    rng = random.Random(0)
    for stop in (signal.SIGKILL, signal.SIGTERM):
        before, process = steps(tmp_path), program("train", *FLAGS, f"--workdir={tmp_path}")
        while steps(tmp_path) == before and process.poll() is None:
            time.sleep(0.005)
        time.sleep(rng.uniform(0, 0.1))
        process.send_signal(stop)
        _, message = process.communicate()
    assert (process.returncode, "The same command resumes" in message) == (130, True)
    assert f"step {steps(tmp_path)[-1]}." in message
    train(CONFIG, tmp_path)
    assert fingerprint(weights(tmp_path)) == fingerprint(weights(unbroken))


def test_a_full_disk_and_a_truncated_checkpoint_lose_only_time(
    unbroken, places, tmp_path, monkeypatch
):
    def fill_up(folder, tree, write=storage.write_tree):
        if len(steps(tmp_path)) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(folder, tree)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(checkpoints.storage, "write_tree", fill_up)
        train(CONFIG, tmp_path, places)
    with pytest.raises(InputError, match="has not finished"):
        Run.open(tmp_path)
    newest = tmp_path / "checkpoints" / str(steps(tmp_path)[1])
    largest = max(
        (path for path in newest.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size
    )
    largest.write_bytes(largest.read_bytes()[:1000])
    train(CONFIG, tmp_path, places)
    assert fingerprint(weights(tmp_path)) == fingerprint(weights(unbroken))
    assert any((tmp_path / "logs").glob("events.out.tfevents.*"))


def test_a_folder_with_anything_else_is_refused(unbroken, places, tmp_path):
    with pytest.raises(InputError, match="epochs was 4, now 5; seed was 0, now 1"):
        train(dataclasses.replace(CONFIG, epochs=5, seed=1), unbroken, places)
    assert (
        train(dataclasses.replace(CONFIG, parallel="pmap"), unbroken, places)
        == Run.open(unbroken).validation
    )
    with filelock.FileLock(tmp_path / ".lock"), pytest.raises(InputError, match="another process"):
        train(CONFIG, tmp_path, places)
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(InputError, match="holds files but no run"):
        train(CONFIG, tmp_path, places)


def test_a_newer_or_damaged_run_is_refused(unbroken, tmp_path):
    folder = shutil.copytree(unbroken, tmp_path / "run")
    largest = max(
        (p for p in (folder / "model").rglob("*") if p.is_file()), key=lambda p: p.stat().st_size
    )
    data = bytearray(largest.read_bytes())
    data[len(data) // 3] ^= 1
    largest.write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        Run.open(folder)
    (folder / "run.json").write_text(json.dumps({"format": 3}))
    with pytest.raises(InputError, match="format 3: upgrade"):
        Run.open(folder)


def test_data_may_move_but_not_change(shop, places, tmp_path):
    source = shutil.copytree(shop, tmp_path / "shop")
    config = dataclasses.replace(CONFIG, dataset="catalog", source=str(source), finetune=False)
    train(config, tmp_path / "run", places)
    result = evaluate(tmp_path / "run", places=places)
    assert Run.open(tmp_path / "run").manifest.levels == ["compatible", "incompatible"]
    moved = source.rename(tmp_path / "moved")
    assert (
        result
        == evaluate(tmp_path / "run", places=places)
        == evaluate(tmp_path / "run", source=str(moved), places=places)
    )
    moved.rename(source)
    (source / "items.csv").write_text((shop / "items.csv").read_text().replace("plain", "simple"))
    with pytest.raises(InputError, match="has changed"):
        evaluate(tmp_path / "run", places=places)
    with pytest.raises(InputError, match="the data was"):
        train(config, tmp_path / "run", places)


def test_a_new_season_starts_from_an_earlier_run(unbroken, shop, places, tmp_path):
    source = shutil.copytree(shop, tmp_path / "shop")
    (source / "items.csv").write_text(
        (shop / "items.csv").read_text().replace(",bag,", ",accessory,")
    )
    train(
        Config(source=str(source), init_from=str(unbroken), epochs=1, learning_rate=0),
        tmp_path / "run",
        places,
    )
    (old, old_backbone), (new, new_backbone) = weights(unbroken), weights(tmp_path / "run")
    assert fingerprint(old_backbone) == fingerprint(new_backbone)
    old_masks, new_masks = (tree["params"]["model"]["masks"]["table"] for tree in (old, new))
    assert (len(old_masks), len(new_masks)) == (10, 15)
    np.testing.assert_array_equal(old_masks, new_masks[:10])


def test_a_non_finite_loss_stops_training(places, tmp_path):
    register_loss("pole")(lambda outputs, batch: 1 / (batch.step - 2.0))
    with pytest.raises(FloatingPointError, match="terms/pole not finite at step 3"):
        train(dataclasses.replace(CONFIG, loss=("pole:1",), finetune=False), tmp_path, places)
    assert not steps(tmp_path)


def test_jit_and_pmap_on_four_devices_match_one_device(places, shop):
    script = [sys.executable, ROOT / "tests" / "four_devices.py", shop]
    gaps = json.loads(subprocess.run(script, stdout=subprocess.PIPE, check=True, text=True).stdout)
    assert gaps["moved"] > 1e-2
    assert gaps["jit"] < 1e-5 and gaps["pmap"] < 1e-5


def test_two_hosts_of_two_devices_match_one_process_and_open_on_one_device(places, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    flags = (
        *FLAGS,
        "--optimizer=sgd",
        "--epochs=1",
        f"--workdir={tmp_path / 'two'}",
        f"--coordinator={address}",
        "--processes=2",
    )
    virtual = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    hosts = [program("train", *flags, f"--process_id={n}", env=virtual) for n in range(2)]
    try:
        outputs = [host.communicate(timeout=300) for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    assert [host.returncode for host in hosts] == [0, 0], outputs
    assert len(list((tmp_path / "two" / "logs").iterdir())) == 1
    train(dataclasses.replace(CONFIG, optimizer="sgd", epochs=1), tmp_path / "one", places)
    for ours, theirs in zip(
        *(jax.tree.leaves(weights(tmp_path / name)) for name in ("one", "two")), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_the_demo_and_mlccs_colour_head_learn(cli, places, tmp_path):
    """Eq. 10 is rank one, and the colour term's weight is 0.005; the head must learn anyway."""
    out = cli("demo", "--epochs=3", f"--workdir={tmp_path}")
    assert "knows drawings only" in out and " serve --workdir=" in out
    assert (tmp_path / "repair.png").stat().st_size > 10_000
    overall, color = (
        evaluate(tmp_path / "run", aspect=a, places=places) for a in ("overall", "color")
    )
    assert overall["auc"] > 0.85 and color["auc"] > 0.75


@pytest.mark.parametrize(
    "error",
    [
        OSError(errno.ESTALE, "Stale file handle"),
        MemoryError(),
        ValueError("FAILED_PRECONDITION: Error reading [os_error_code='116']"),
        ValueError("RESOURCE_EXHAUSTED: out of memory"),
        RuntimeError("can't start new thread"),
    ],
    ids=repr,
)
def test_a_passing_read_error_sets_no_checkpoint_aside(error, tmp_path, monkeypatch):
    def fail(*arguments):
        raise error

    state = State({"w": np.ones(3)}, {"mean": np.ones(1)}, {"count": np.ones(1)})
    fresh = checkpoints.Progress(state, state)
    for step in (8, 16):
        checkpoints.save(tmp_path, fresh._replace(step=step))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Nothing was changed"):
        patch.setattr("orbax.checkpoint.Checkpointer.restore", fail)
        checkpoints.restore(tmp_path, fresh)
    assert checkpoints.restore(tmp_path, fresh).step == 16
    (tmp_path / "16" / "_METADATA").write_text("{")
    assert checkpoints.restore(tmp_path, fresh).step == 8
    assert sorted(path.name for path in tmp_path.iterdir()) == ["16.damaged", "8"]


@pytest.mark.parametrize(
    ("model", "option"), [("stylist", ()), ("mcn", ()), ("csa", ()), ("mlcc", ("predictor:2fc",))]
)
def test_a_new_type_leaves_the_scores_of_the_old_ones(model, option, shop, places, tmp_path):
    small = {"backbone": "tiny", "image_size": 32, "epochs": 1, "views": 0}
    config = Config(source=str(shop), model=model, option=("width:16", *option), **small)
    train(config, tmp_path / "old", places)
    source = shutil.copytree(shop, tmp_path / "shop")
    table = (shop / "items.csv").read_text()
    (source / "items.csv").write_text(table.replace(",bag,plain", ",accessory,plain"))
    setup = Setup(Config(source=str(source), init_from=str(tmp_path / "old")), places)
    assert setup.manifest.types[4:] == ["accessory"]
    state, old = setup.first_state(), setup.parent.scorer
    variables = {
        "params": state.params["learner"]["network"],
        "batch_stats": state.stats["learner"]["network"],
    }
    outfits = setup.training[(setup.types[setup.training] < 4).all(1)]
    before, after = (
        scorer.logits(scorer.embed(setup.rows, setup.types % 4, np.unique(outfits)), outfits)
        for scorer in (old, Scorer(setup.manifest.network, variables, {}))
    )
    np.testing.assert_allclose(after["overall"], before["overall"], atol=1e-4)


PLUGIN = """
from neural_stylist_jax import register_loss
from plugin_helper import FACTOR

@register_loss("mine")
def mine(outputs, batch):
    return FACTOR * outputs.verdict.logits.mean() ** 2
"""


@pytest.mark.parametrize("edited", ["mine.py", "plugin_helper.py"])
def test_an_edited_plugin_is_another_training(edited, cli, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "plugin_helper.py").write_text("FACTOR = 2")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "plugin_helper", raising=False)
    command = (
        "train",
        *FLAGS[:4],
        "--views=0",
        "--epochs=1",
        "--loss=mine:1",
        f"--plugin={tmp_path / 'mine.py'}",
        f"--workdir={tmp_path / 'run'}",
    )
    assert cli(*command) == cli(*command)
    versions = Run.open(tmp_path / "run").manifest.versions
    assert versions == {"neural_stylist_jax": __version__, "jax": jax.__version__}
    (tmp_path / edited).write_text((tmp_path / edited).read_text().replace("2", "4"))
    assert f"{edited[:-3]} is not the same" in cli.error(*command)


def test_of_a_script_only_the_loss_and_what_it_reaches_count():
    def recorded(text):
        names = {"__name__": "__main__"}
        exec(text, names)
        return provenance.user_code([names["loss"]])

    script = """
import functools, jax
SCALES = {"a": [2, 7]}
@jax.jit
def half(x, *, power=1.5): return x / SCALES["a"][0] ** power
def term(a, b, weight): return half(a) + b * weight
loss = functools.partial(term, weight=0.25)
"""
    assert recorded(script) == recorded(f"OTHER = 1\n\n{script}print(OTHER)")
    for old, new in (("[2,", "[3,"), ("x /", "x *"), ("+ b", "- b"), ("1.5", "2"), ("0.25", "1")):
        assert recorded(script.replace(old, new)) != recorded(script)
