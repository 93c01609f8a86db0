"""What the experiment scripts share: they run the command line, once per job, and keep results.

Flags after `--` go to every training, as in `-- --dataset=polyvore_t --source=DIR`.
"""

import functools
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

__all__ = [
    "OUT",
    "SPLIT",
    "TUNED",
    "Result",
    "launch",
    "markdown",
    "parsed",
    "places",
    "run_jobs",
    "spread",
    "table",
    "train_jobs",
    "tuned_flagfile",
]

OUT = flags.DEFINE_string("out", "runs", "Where runs and results go. Finished ones are reused.")
SPLIT = flags.DEFINE_string("split", "test", "The split to report.")
_GPUS = flags.DEFINE_list("gpus", [], "Run one job at a time on each of these GPUs.")
TUNED = flags.DEFINE_bool("tuned", False, "Use the settings that `tune` chose in this --out.")

Result = dict[str, Any]
Jobs = Mapping[str, Sequence[str]]  # Training flags, by the run's name.


def parsed(arguments: Sequence[str]) -> flags.FlagValues:
    values = cli_flags.define()
    cli_flags.parse(values, arguments)
    return values


def places(arguments: Sequence[str]) -> Places:
    return cli_flags.places(parsed(arguments))


def tuned_flagfile(model: str) -> Path:
    return Path(OUT.value) / "tuned" / f"{model}.cfg"


def _call(folder: Path, environment: dict[str, str], *words: str) -> Result:
    command = [sys.executable, "-m", "neural_stylist_jax", *words, f"--workdir={folder}", "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, env=os.environ | environment)
    if done.returncode:
        raise InputError(f"{folder.name} failed; the cause is above")
    return json.loads(done.stdout)


def _train(name: str, arguments: Sequence[str], environment: dict[str, str]) -> Result:
    folder = Path(OUT.value) / name
    if TUNED.value:
        flagfile = tuned_flagfile(parsed(arguments).model)
        if not flagfile.exists():
            raise InputError(
                f"--tuned needs {flagfile}: run experiments.tune with this --out, or leave that"
                " model out with --rows"
            )
        folder, arguments = flagfile.parent / name, [f"--flagfile={flagfile}", *arguments]
    timing, start = folder / "seconds.json", time.monotonic()
    # Quick if the run is finished, and refuses one with other settings.
    validation = _call(folder, environment, "train", *arguments)["validation"]
    if not timing.exists():
        timing.write_text(json.dumps(time.monotonic() - start))
    return {"workdir": folder, "validation": validation, "seconds": json.loads(timing.read_text())}


def _train_and_evaluate(
    evaluation: Sequence[str],
    split: str,
    name: str,
    arguments: Sequence[str],
    environment: dict[str, str],
) -> Result:
    trained = _train(name, arguments, environment)
    values = parsed(arguments)
    stem = trained["workdir"] / "".join([split, *evaluation]).replace("--", "-")
    scores, answers = Path(f"{stem}.json"), Path(f"{stem}.jsonl")
    if not scores.exists():
        words = ["evaluate", f"--split={split}", f"--predictions={answers}", *evaluation]
        words += [f"--{flag}={values[flag].value}" for flag in ("data_dir", "cache_dir")]
        words += [f"--plugin={plugin}" for plugin in values.plugin]
        scores.write_text(json.dumps(_call(trained["workdir"], environment, *words)))
    extra = {"predictions": answers, "dataset": values.dataset}
    return json.loads(scores.read_text()) | trained | extra


def _on_free_devices(job: Callable[..., Result], jobs: Jobs) -> dict[str, Result]:
    free = queue.Queue[dict[str, str]]()
    for environment in [{"CUDA_VISIBLE_DEVICES": gpu} for gpu in _GPUS.value] or [{}]:
        free.put(environment)

    def work(name: str) -> Result:
        environment = free.get()
        try:
            print(f"== {name}", file=sys.stderr)
            return job(name, jobs[name], environment)
        finally:
            free.put(environment)

    with ThreadPoolExecutor(free.qsize()) as pool:
        return dict(zip(jobs, pool.map(work, jobs), strict=True))


def train_jobs(jobs: Jobs) -> dict[str, Result]:
    """Trains each job. The results hold validation figures only."""
    return _on_free_devices(_train, jobs)


def run_jobs(jobs: Jobs, evaluation: Sequence[str] = (), split: str = "") -> dict[str, Result]:
    """Trains each job, and evaluates it with these further flags, on `split` or `--split`."""
    job = functools.partial(_train_and_evaluate, evaluation, split or SPLIT.value)
    return _on_free_devices(job, jobs)


def spread(shares: Sequence[float | None]) -> str:
    """Percent, with the standard deviation if there are several."""
    if None in shares:
        return ""
    values = 100 * np.array(shares, float)
    return f"{values.mean():.1f}" + (f" ± {values.std(ddof=1):.1f}" if len(values) > 1 else "")


def markdown(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    lines = header, ["---"] * len(header), *rows
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in lines)


def table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(markdown(header, rows), flush=True)


def launch(main: Callable[[list[str]], None]) -> None:
    def guarded(arguments: list[str]) -> None:
        try:
            main(arguments[1:])
        except InputError as error:
            sys.exit(f"error: {error}")

    app.run(guarded)
