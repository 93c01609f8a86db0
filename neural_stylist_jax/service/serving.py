"""Runs the service until it is told to stop."""

import contextlib
import io
import itertools
import socket
import sys
from collections.abc import Collection

import numpy as np
import uvicorn
from PIL import Image, ImageOps

from data_builders import images
from data_builders.errors import InputError
from neural_stylist_jax.service.app import make_app
from neural_stylist_jax.service.guards import is_loopback
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.stylist.catalog import Catalog

__all__ = ["serve"]

_LAST_SECONDS = 5  # For requests to finish in, after SIGTERM.


def serve(
    stylist: Stylist,
    catalog: Catalog,
    host: str,
    port: int,
    api_key: str,
    show: Collection[str] = (),
    origins: Collection[str] = (),
) -> None:
    catalog = catalog.public(show)
    if not len(catalog):
        raise InputError("no item is on offer")
    local = is_loopback(host)
    app = make_app(stylist, catalog, api_key=api_key, local=local, show=show, origins=origins)
    # Blocks this large go back to the system when freed. Those of 16 MB stay with their thread.
    Image.core.set_block_size(64 << 20)
    listener = _listen(host, port)
    _warm_up(stylist, catalog)
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    print(f"Serving {len(catalog):,} items at {address}", file=sys.stderr, flush=True)
    config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=_LAST_SECONDS)
    uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"cannot listen on {host} port {port} ({error}). Try another --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _warm_up(stylist: Stylist, catalog: Catalog) -> None:
    """Compiles what requests will need, and lays out every shelf."""
    first = catalog.entries[0]
    # Inverted, it is unfamiliar, as a visitor's photo is, and so takes the longer path.
    file = io.BytesIO()
    ImageOps.invert(images.decode(first.read())).save(file, "JPEG")
    stylist.describe([(first.type, file.getvalue())])
    short, usual, long = (catalog.take(np.arange(size) % len(catalog)) for size in (2, 4, 7))
    for aspect in stylist.run.scorer.calibration:
        for worn in (short, usual, long):
            stylist.diagnose(worn, aspect=aspect)
        for worn, kind in itertools.product((short, long), stylist.types):
            stylist.complete(worn, catalog, types=[kind], count=1, aspect=aspect)
    if stylist.run.scorer.retrieves:  # Otherwise a whole outfit is slow, and compiles no more.
        stylist.complete([], catalog)
    with contextlib.suppress(InputError):  # A run may have no text tower, or not find it.
        stylist.complete(catalog.take([0]), catalog, wish="red wool for a walk", types=[first.type])
