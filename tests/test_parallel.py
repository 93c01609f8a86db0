"""Several devices and hosts, all virtual."""

import json
import signal
import socket
import subprocess
import sys

import jax
import numpy as np
from conftest import ROOT, program
from small_training import FLAGS, steps, stopped, weights

from neural_stylist_jax.backbones.weights import fingerprint
from neural_stylist_jax.runs.run import Run

VIRTUAL = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}


def finish(folder, *flags, env=VIRTUAL):
    process = program("train", *FLAGS, *flags, f"--workdir={folder}", env=env)
    _, message = process.communicate()
    assert process.returncode == 0, message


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
    hosts = [program("train", *flags, f"--process_id={n}", env=VIRTUAL) for n in range(2)]
    try:
        outputs = [host.communicate(timeout=300) for host in hosts]
    finally:
        for host in hosts:
            host.kill()
    assert [host.returncode for host in hosts] == [0, 0], outputs
    assert len(list((tmp_path / "two" / "logs").iterdir())) == 1
    finish(tmp_path / "one", "--optimizer=sgd", "--epochs=1", env={"JAX_PLATFORMS": "cpu"})
    for ours, theirs in zip(
        *(jax.tree.leaves(weights(tmp_path / name)) for name in ("one", "two")), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=2e-4)


def test_pmap_goes_through_the_loop_and_a_resume(places, tmp_path):
    flags = "--parallel=pmap", "--ema=0.9"
    status, _ = stopped(tmp_path / "broken", signal.SIGTERM, *flags, env=VIRTUAL)
    assert status == 130 and steps(tmp_path / "broken")
    for name in ("broken", "whole"):
        finish(tmp_path / name, *flags)
    assert fingerprint(weights(tmp_path / "broken")) == fingerprint(weights(tmp_path / "whole"))
    assert Run.open(tmp_path / "whole").validation["auc"] > 0.55
