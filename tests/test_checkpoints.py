"""Stopping and resuming."""

import dataclasses
import errno
import json
import shutil
import signal
import threading

import numpy as np
import optax
import orbax.checkpoint as ocp
import pytest
from conftest import FIXTURES
from small_training import CONFIG, steps, stopped, weights

from neural_stylist_jax import (
    Config,
    InputError,
    train,
)
from neural_stylist_jax.backbones.weights import fingerprint
from neural_stylist_jax.core import State, Weights
from neural_stylist_jax.runs import storage
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.training.checkpoints import Checkpoint, Checkpoints


def test_killed_and_terminated_training_resumes_to_the_same_weights(unbroken, tmp_path):
    stopped(tmp_path, signal.SIGKILL)
    status, message = stopped(tmp_path, signal.SIGTERM)
    assert (status, "The same command resumes" in message) == (130, True)
    assert f"step {steps(tmp_path)[-1]}." in message and len(steps(tmp_path)) <= 2
    train(CONFIG, tmp_path)
    assert fingerprint(weights(tmp_path)) == fingerprint(weights(unbroken))


def test_a_full_disk_and_a_truncated_checkpoint_lose_only_time(
    unbroken, places, tmp_path, monkeypatch
):
    def fill_up(*arguments, save=ocp.CheckpointManager.save, **options):
        if len(steps(tmp_path)) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        save(*arguments, **options)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr(ocp.CheckpointManager, "save", fill_up)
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


def checkpoint(step):
    some = Weights({"w": np.ones(3)}, {"mean": np.ones(1)})
    return Checkpoint(State(some, (np.ones(1), None), np.int32(step), np.ones(2)), some)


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

    with Checkpoints(tmp_path) as checkpoints:
        for step in (8, 16):
            checkpoints.save(checkpoint(step))
    with monkeypatch.context() as patch, pytest.raises(OSError, match="Nothing was changed"):
        patch.setattr("orbax.checkpoint.Checkpointer.restore", fail)
        checkpoints.restore(checkpoint(0))
    assert checkpoints.restore(checkpoint(0)).state.step == 16
    (tmp_path / "16" / "default" / "_METADATA").write_text("{")
    assert checkpoints.restore(checkpoint(0)).state.step == 8
    with Checkpoints(tmp_path) as checkpoints:
        for step in (16, 24):
            checkpoints.save(checkpoint(step))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["16", "16.damaged", "24"]


def test_saving_does_not_hold_up_the_caller(tmp_path, monkeypatch):
    def slow(tree, seal=storage.sealed):
        assert returned.wait(60)
        return seal(tree)

    returned = threading.Event()
    monkeypatch.setattr(storage, "sealed", slow)
    with Checkpoints(tmp_path) as checkpoints:
        checkpoints.save(checkpoint(8))
        returned.set()
    assert ocp.CheckpointManager(tmp_path).all_steps() == [8]


def test_any_optimisers_state_resumes_exactly(places, tmp_path):
    def call(name, *callbacks):
        rates = {"network": optax.adafactor(1e-2), "rest": optax.lion(1e-3)}
        labels = lambda params: {n: n if n == "network" else "rest" for n in params}  # noqa: E731
        optimizer = optax.chain(optax.add_noise(1e-4, 0.5, key=0), optax.partition(rates, labels))
        config = dataclasses.replace(CONFIG, finetune=False, views=0, epochs=2)
        train(config, tmp_path / name, places, optimizer=optimizer, callbacks=callbacks)
        return fingerprint(weights(tmp_path / name))

    with pytest.raises(KeyboardInterrupt, match="Saved at step 8"):
        call("broken", lambda report: signal.raise_signal(signal.SIGINT))
    seen = []
    assert call("broken", lambda report: seen.append(report.step)) == call("whole")
    assert seen[0] > 8


def test_an_unfinished_run_of_format_1_resumes(places, tmp_path):
    """Version 0.1.0 stopped this run, and finished a copy of it with the parameters in the JSON."""
    folder = shutil.copytree(FIXTURES / "unfinished_format1", tmp_path / "run")
    stored = json.loads((folder / "run.json").read_text())["config"]
    settings = {k: tuple(v) if isinstance(v, list) else v for k, v in stored.items()}
    (stopped_at,), seen = steps(folder), []
    config = Config(**settings)
    manifest = json.loads((folder / "run.json").read_text())
    manifest["config"]["decay"] = 0.9  # It had no effect, and is now left off the command.
    (folder / "run.json").write_text(json.dumps(manifest))
    train(config, folder, places, callbacks=[lambda report: seen.append(report.state())])
    assert seen[0].step > stopped_at
    expected = json.loads((FIXTURES / "unfinished_format1_end.json").read_text())
    params = seen[-1].weights.params
    np.testing.assert_allclose(
        params["network"]["model"]["masks"]["table"], expected["masks"], atol=1e-3
    )
    np.testing.assert_allclose(params["backbone"]["conv0"]["kernel"], expected["conv0"], atol=1e-3)
