import contextlib
import csv
import gc
import http.server
import io
import itertools
import json
import os
import random
import socket
import subprocess
import sys
import threading
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

# Set before JAX is imported. Subprocesses inherit them, and share what has been compiled.
os.environ.setdefault("JAX_PLATFORMS", "cpu")  # With `cuda`, the tests run on a GPU,
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"  # which their processes share.
if os.environ["JAX_PLATFORMS"] != "cpu":  # Some tests ask for the very same weights twice.
    os.environ.setdefault("XLA_FLAGS", "--xla_gpu_deterministic_ops=true")
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.05"
ROOT = Path(__file__).parent.parent
KEPT = ROOT / ".pytest_cache" / "d"  # From run to run, until `pytest --cache-clear`.
os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(KEPT / "compiled"))
gc.set_threshold(100_000)  # As the command line does.

PYTHONPATH = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
SHARED = ROOT.parent / "shared" / "data"
FIXTURES = ROOT / "tests" / "fixtures"
TINY = ["--backbone=tiny", "--image_size=32", "--epochs=1", "--views=32"]
HUES = {
    "red": (195, 40, 45),
    "green": (60, 135, 85),
    "navy": (30, 40, 85),
    "yellow": (235, 205, 70),
}
needs_shared = pytest.mark.skipif(
    not SHARED.exists(), reason="../shared/data is absent: its photos may not be passed on"
)


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)


def saved(image, format="PNG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def on_floor(drawing, color):
    """A drawing on grainy diagonal boards, which `data.restaging` does not make."""
    pixels = np.pad(np.asarray(drawing.convert("RGB")), ((24, 24), (8, 8), (0, 0)), "edge")
    garment = ndimage.binary_fill_holes(pixels.min(-1) < 200)
    boards = 1 + 0.12 * (np.indices(garment.shape).sum(0) // 9 % 2)
    grain = np.random.default_rng(0).normal(1, 0.05, garment.shape)
    floor = ((boards * grain)[..., None] * color).clip(0, 255)
    return Image.fromarray(np.where(garment[..., None], pixels, floor).astype(np.uint8))


@contextlib.contextmanager
def web_server(answer):
    """Yields its address. `answer` gives the status and the body for a request's path."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, body = answer(self.path)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    class Server(http.server.ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@contextlib.contextmanager
def running(app):
    """Serves it on loopback, and yields a client."""
    import httpx
    import uvicorn

    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="error"))
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    while not server.started:
        time.sleep(0.01)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        with httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
            yield client
    finally:
        server.should_exit = True
        thread.join()


def program(*arguments, **options):
    """Starts the command line as a process of its own."""
    command = [sys.executable, "-m", "neural_stylist_jax", *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": PYTHONPATH} | options.pop("env", {})
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env=environment, **pipes, **options)


@pytest.fixture(scope="session")
def places(tmp_path_factory):
    from neural_stylist_jax import Places

    # The hub's cache stays where it is, so that weights are downloaded once.
    home = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache")).expanduser()
    os.environ.setdefault("HF_HOME", str(home / "huggingface"))
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))
    # The text tower takes a minute over the lexicon, so its vectors last as long as its code.
    patterns = "backbones/*.py", "layers/*.py", "recognition/phrases.py"
    code = sorted(path for x in patterns for path in (ROOT / "neural_stylist_jax").glob(x))
    phrases = KEPT / f"phrases-{zlib.crc32(b''.join(map(Path.read_bytes, code))):x}"
    phrases.mkdir(parents=True, exist_ok=True)
    Places().cache.mkdir(exist_ok=True)
    (Places().cache / "phrases").symlink_to(phrases)
    return Places()


@pytest.fixture(scope="session")
def sketches(places):
    from neural_stylist_jax.data import loading

    return loading.load("sketches/small", "", places.data)


@pytest.fixture(scope="session")
def shop(sketches, tmp_path_factory):
    """The small sketches as an unlabelled catalogue of their good and normal outfits."""
    folder = tmp_path_factory.mktemp("shop")
    (folder / "images").mkdir()
    items = [("item_id", "image", "type", "title", "stock")]
    for n, item in enumerate(sketches.items):
        (folder / "images" / f"{item.id}.png").write_bytes(sketches.prepared.read_photo(item.photo))
        items.append(
            (item.id, f"images/{item.id}.png", item.type, item.title, "yes" if n % 2 else "no")
        )
    write_csv(folder / "items.csv", items)
    worn = [
        (o.id, i, o.split) for o in sketches.prepared.outfits if o.label != "bad" for i in o.items
    ]
    write_csv(folder / "outfits.csv", [("outfit_id", "item_id", "split"), *worn])
    return folder


@pytest.fixture
def source(tmp_path):
    import small_catalog

    return small_catalog.write(tmp_path)


@pytest.fixture(scope="session")
def run():
    """A run of the default model on `sketches`, as format 1 stored it."""
    return FIXTURES / "run_format1"


@pytest.fixture(scope="session")
def stylist(run, places):
    from neural_stylist_jax import Stylist

    return Stylist.load(run)


@pytest.fixture(scope="session")
def items(stylist, shop):
    return stylist.index(shop / "items.csv")


@pytest.fixture(scope="module")
def app(stylist, items):
    from neural_stylist_jax.service.app import make_app

    return make_app(stylist, items)


@pytest.fixture(scope="module")
def client(app):
    with running(app) as client:
        yield client


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """A flat folder of plain drawings, which the names `red-top-casual.png` and so on describe."""
    from data_builders import drawing

    folder, rng = tmp_path_factory.mktemp("photos"), random.Random(0)
    for (name, rgb), kind, style in itertools.product(
        HUES.items(), ("top", "bottom", "shoes", "bag"), ("casual", "formal")
    ):
        picture = drawing.draw(kind, style, rgb, "plain", rng)
        (folder / f"{name}-{kind}-{style}.png").write_bytes(picture)
    return folder


@pytest.fixture(scope="session")
def siglip():
    from neural_stylist_jax import InputError
    from neural_stylist_jax.backbones import BACKBONES, weights

    try:
        weights.pin(BACKBONES["siglip"].weights)
    except InputError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def starter(places, siglip, photos, tmp_path_factory):
    """The folder of a starter run on `photos`."""
    from neural_stylist_jax import Config, train

    folder = tmp_path_factory.mktemp("starter")
    train(Config(source=str(photos)), folder, places)
    return folder


def ids(result):
    return [item["item_id"] for item in result["items"]]


@pytest.fixture(scope="session")
def bad_outfits(sketches):
    return [outfit for outfit in sketches.split("test") if outfit.label == "bad"]


class Cli:
    def __init__(self, capsys):
        self.capsys = capsys

    def status(self, *arguments):
        from neural_stylist_jax.cli.main import main

        self.capsys.readouterr()
        return main([str(argument) for argument in arguments]), *self.capsys.readouterr()

    def __call__(self, *arguments):
        status, out, err = self.status(*arguments)
        assert status == 0, err
        return out

    def json(self, *arguments):
        return [json.loads(line) for line in self(*arguments, "--json").splitlines()]

    def error(self, *arguments):
        status, out, err = self.status(*arguments)
        assert (status, out) == (1, "")
        return err[err.index("error: ") :]


@pytest.fixture
def cli(capsys, places):
    return Cli(capsys)


@pytest.fixture(scope="session")
def unbroken(places, tmp_path_factory):
    """A run of `small_training`."""
    from small_training import CONFIG

    from neural_stylist_jax import train

    folder = tmp_path_factory.mktemp("unbroken")
    train(CONFIG, folder, places)
    return folder
