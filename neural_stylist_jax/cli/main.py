"""The `neural-stylist` program: parses, hands over to a command, and explains failures."""

import gc
import importlib
import logging
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from absl import app
from absl import logging as absl_logging
from absl.flags import FLAGS, FlagValues

from data_builders.errors import InputError, unknown
from data_builders.messages import printable
from data_builders.paths import local_path
from neural_stylist_jax.cli import flags
from neural_stylist_jax.runs import plugins

__all__ = ["main", "run"]

_HELP = {"-h", "--help", "--helpfull", "--helpshort"}
_OUT_OF_MEMORY = (
    "the device ran out of memory. Lower --batch_size or --image_size, use more devices, or stop"
    " other programs that hold the device."
)


class _Call(NamedTuple):
    name: str
    values: FlagValues
    rest: list[str]


def _parse(arguments: Sequence[str]) -> _Call | None:
    """None if help was asked for, which is then printed."""
    values = flags.define()
    if not arguments or _HELP & set(arguments) or arguments[0] == "help":
        name = next((word for word in arguments if word in flags.COMMANDS), "")
        print(flags.usage(values, name, full="--helpfull" in arguments))
        return None
    name, *rest = flags.parse(values, arguments) or [""]
    if name not in flags.COMMANDS:
        raise unknown("command", name, flags.COMMANDS)
    command = flags.COMMANDS[name]
    flags.check(values, name)
    if rest and not command.operands:
        raise InputError(f"{name} takes flags only, as --name=value, but got {rest[0]!r}")
    if "workdir" in command.names and name != "demo" and not values.workdir:
        raise InputError(f"{name} needs --workdir, the run's folder")
    return _Call(name, values, rest)


def _dispatch(arguments: Sequence[str]) -> None:
    if not (call := _parse(arguments)):
        return
    name, values, rest = call
    # The libraries read these on import, and a user's own settings win.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # Its idle threads spin on XLA's cores.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(flags.places(values).cache / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")
    if name not in ("train", "repeat"):
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Or it takes 75% of a GPU.
        for plugin in values.plugin:  # Training loads its own, once it has joined the other hosts.
            plugins.load(plugin)
    module = importlib.import_module(f"neural_stylist_jax.cli.{flags.COMMANDS[name].module}")
    module.run(name, values, rest)


def main(arguments: Sequence[str]) -> int:
    """Runs one command, and returns its exit status."""
    return _explained(_dispatch, arguments)


def _explained(action: Callable[[Sequence[str]], Any], arguments: Sequence[str]) -> int:
    """The exit status. A failure that the user can mend is printed without a traceback."""
    try:
        action(arguments)
    except KeyboardInterrupt as stop:
        print(str(stop) or "Interrupted.", file=sys.stderr)
        return 130
    except BrokenPipeError:  # The reader, such as `head`, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (InputError, FloatingPointError, OSError, RuntimeError, ValueError) as error:
        exhausted = "RESOURCE_EXHAUSTED" in str(error) and not isinstance(error, OSError)
        if not exhausted and not isinstance(error, InputError | FloatingPointError | OSError):
            raise
        lines = f"error: {_OUT_OF_MEMORY if exhausted else error}".split("\n")
        print("\n".join(map(printable, lines)), file=sys.stderr)
        return 1
    return 0


def _parse_for_absl(argv: list[str]) -> list[str]:
    """Sets absl's own flags, before it acts on them. Help and mistakes end the program here."""

    def parse(arguments: Sequence[str]) -> None:
        if not _parse(arguments):
            sys.exit(0)

    if status := _explained(parse, argv[1:]):
        sys.exit(status)
    FLAGS.mark_as_parsed()
    if not FLAGS["verbosity"].present:
        FLAGS["verbosity"].value = absl_logging.WARNING
        FLAGS["verbosity"].using_default_value = False  # Or absl would raise it to INFO.
    return argv[1:]


def _main_under_absl(arguments: list[str]) -> int:
    if FLAGS.log_dir:
        local_path(FLAGS.log_dir).mkdir(parents=True, exist_ok=True)
        absl_logging.get_absl_handler().use_absl_log_file("neural-stylist")
    if not FLAGS["verbosity"].present:
        # When a write fails, Orbax's threads print tracebacks of their own. `main` names the cause.
        logging.getLogger("absl").setLevel(logging.CRITICAL)
        sys.unraisablehook = lambda _: None
    return main(arguments)


def run() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Importing and tracing make a million lasting objects, which each full collection walks.
    gc.set_threshold(100_000)
    try:
        app.run(_main_under_absl, flags_parser=_parse_for_absl)
    finally:
        gc.freeze()  # Or the interpreter walks them again as it ends.
