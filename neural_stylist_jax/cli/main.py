"""The `neural-stylist` program: parses, hands over to a command, and explains failures."""

import importlib
import logging
import os
import sys
from collections.abc import Sequence

from data_builders.errors import InputError, unknown
from data_builders.messages import printable
from neural_stylist_jax.cli import flags
from neural_stylist_jax.runs import plugins

__all__ = ["main", "run"]

_OUT_OF_MEMORY = (
    "the device ran out of memory. Lower --batch_size or --image_size, use more devices, or stop"
    " other programs that hold the device."
)


def _dispatch(arguments: Sequence[str]) -> None:
    values = flags.define()
    if (
        not arguments
        or {"-h", "--help", "--helpfull", "--helpshort"} & set(arguments)
        or arguments[0] == "help"
    ):
        print(flags.usage(values, next((a for a in arguments if a in flags.COMMANDS), "")))
        return
    name, *rest = flags.parse(values, arguments) or [""]
    if name not in flags.COMMANDS:
        raise unknown("command", name, flags.COMMANDS)
    command = flags.COMMANDS[name]
    flags.check(values, name)
    if rest and not command.operands:
        raise InputError(f"{name} takes flags only, as --name=value, but got {rest[0]!r}")
    if name not in ("demo", "prepare") and not values.workdir:
        raise InputError(f"{name} needs --workdir, the run's folder")
    # JAX reads these on import, and a user's own settings win.
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(flags.places(values).cache / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.05")
    if name != "train":  # Training loads its own, to record them.
        for plugin in values.plugin:
            plugins.load(plugin)
    module = importlib.import_module(f"neural_stylist_jax.cli.{command.module}")
    module.run(name, values, rest)


def main(arguments: Sequence[str]) -> int:
    """Runs one command, and returns its exit status."""
    try:
        _dispatch(arguments)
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


def run() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # When a write fails, Orbax's threads print tracebacks of their own. `main` names the cause.
    logging.getLogger("absl").setLevel(logging.CRITICAL)
    sys.unraisablehook = lambda _: None
    sys.exit(main(sys.argv[1:]))
