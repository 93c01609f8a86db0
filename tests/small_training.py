"""A fine-tuning that takes seconds, which several test files stop, resume and spread."""

import random
import time

import jax
from conftest import program

from neural_stylist_jax import Config
from neural_stylist_jax.runs.run import Run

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


def steps(folder):
    return sorted(int(path.name) for path in folder.glob("checkpoints/*") if path.name.isdigit())


def stopped(folder, stop, *flags, **options):
    """Trains until a new checkpoint is there, and a little more. Returns the status and stderr."""
    before, process = (
        steps(folder),
        program("train", *FLAGS, *flags, f"--workdir={folder}", **options),
    )
    while steps(folder) == before and process.poll() is None:
        time.sleep(0.005)
    time.sleep(random.Random(stop).uniform(0, 0.1))
    process.send_signal(stop)
    _, message = process.communicate()
    return process.returncode, message
