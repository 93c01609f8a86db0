"""What the experiment scripts share: they run the command line, once per job, and keep results.

Flags after `--` go to every training, as in `-- --dataset=polyvore_t --source=DIR`.
"""

import json
import os
import queue
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags

from data_builders.errors import InputError
from neural_stylist_jax.cli import flags as cli_flags
from neural_stylist_jax.runs.config import Places

__all__ = ["OUT", "SPLIT", "Result", "launch", "places", "run_jobs", "spread", "table"]

OUT = flags.DEFINE_string("out", "runs", "Where runs and results go. Finished ones are reused.")
SPLIT = flags.DEFINE_string("split", "test", "The split to report.")
_GPUS = flags.DEFINE_list("gpus", [], "Run one job at a time on each of these GPUs.")

Result = dict[str, Any]


def _parsed(arguments: Sequence[str]) -> flags.FlagValues:
    values = cli_flags.define()
    cli_flags.parse(values, arguments)
    return values


def places(arguments: Sequence[str]) -> Places:
    return cli_flags.places(_parsed(arguments))


def _job(
    name: str, arguments: Sequence[str], evaluation: Sequence[str], environment: dict[str, str]
) -> Result:
    def call(*words: str) -> Result:
        command = [
            sys.executable,
            "-m",
            "neural_stylist_jax",
            *words,
            f"--workdir={folder}",
            "--json",
        ]
        done = subprocess.run(
            command, stdout=subprocess.PIPE, text=True, env=os.environ | environment
        )
        if done.returncode:
            raise InputError(f"{name} failed; the cause is above")
        return json.loads(done.stdout)

    folder, values = Path(OUT.value) / name, _parsed(arguments)
    timing, stem = (
        folder / "seconds.json",
        folder / "".join([SPLIT.value, *evaluation]).replace("--", "-"),
    )
    start = time.monotonic()
    validation = call("train", *arguments)[
        "validation"
    ]  # Quick if finished; refuses other settings.
    if not timing.exists():
        timing.write_text(json.dumps(time.monotonic() - start))
    scores, answers = Path(f"{stem}.json"), Path(f"{stem}.jsonl")
    if not scores.exists():
        kept = [f"--{flag}={values[flag].value}" for flag in ("data_dir", "cache_dir")]
        kept += [f"--plugin={plugin}" for plugin in values.plugin]
        scores.write_text(
            json.dumps(
                call(
                    "evaluate",
                    f"--split={SPLIT.value}",
                    f"--predictions={answers}",
                    *kept,
                    *evaluation,
                )
            )
        )
    extra = {
        "seconds": json.loads(timing.read_text()),
        "validation": validation,
        "predictions": answers,
    }
    return json.loads(scores.read_text()) | extra | {"workdir": folder, "dataset": values.dataset}


def run_jobs(
    jobs: Mapping[str, Sequence[str]], evaluation: Sequence[str] = ()
) -> dict[str, Result]:
    """Trains and evaluates each job, given by name as its training flags."""
    free = queue.Queue[dict[str, str]]()
    for environment in [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in _GPUS.value] or [{}]:
        free.put(environment)

    def work(name: str) -> Result:
        environment = free.get()
        try:
            print(f"== {name}", file=sys.stderr)
            return _job(name, jobs[name], evaluation, environment)
        finally:
            free.put(environment)

    with ThreadPoolExecutor(free.qsize()) as pool:
        return dict(zip(jobs, pool.map(work, jobs), strict=True))


def spread(shares: Sequence[float | None]) -> str:
    """Percent, with the standard deviation if there are several."""
    if None in shares:
        return ""
    values = 100 * np.array(shares, float)
    return f"{values.mean():.1f}" + (f" ± {values.std(ddof=1):.1f}" if len(values) > 1 else "")


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Prints Markdown."""
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()


def launch(main: Callable[[list[str]], None]) -> None:
    def guarded(arguments: list[str]) -> None:
        try:
            main(arguments[1:])
        except InputError as error:
            sys.exit(f"error: {error}")

    app.run(guarded)
