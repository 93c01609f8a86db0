"""Runs the commands and Python examples of the README and the docs, on a small backbone."""

import ast
import dataclasses
import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import releases
from conftest import PYTHONPATH, ROOT
from PIL import Image

from neural_stylist_jax import Config, train
from neural_stylist_jax.cli import flags
from neural_stylist_jax.losses import LOSSES
from neural_stylist_jax.models import MODELS
from neural_stylist_jax.runs import recipes

PAGES = [ROOT / "README.md", ROOT / "WORKSPACE.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture(scope="module")
def desk(tmp_path_factory, shop, photos, sketches, places):
    """A folder with the files that the examples name."""
    folder = tmp_path_factory.mktemp("desk")
    shutil.copytree(shop, folder / "shop")
    shutil.copytree(photos, folder / "photos")
    releases.polyvore_t(folder / "polyvore")
    (folder / "experiments").symlink_to(ROOT / "experiments")
    (folder / "wardrobe" / "bag").mkdir(parents=True)
    names = "shirt.jpg", "jeans.png", "boots.webp", "wardrobe/bag/old.jpg"
    for name, item in zip(names, sketches.split("test")[2].items, strict=True):
        Image.open(shop / "images" / f"{item}.png").save(folder / name)

    def shrunk(config, *more, resolve=recipes.resolve):
        if config.source.endswith("photos"):  # A starter needs the real text tower.
            return resolve(dataclasses.replace(config, views=0), *more)
        small = {"backbone": "tiny", "image_size": 32, "views": 16}
        small["epochs"] = config.epochs or 1
        return resolve(dataclasses.replace(config, **small), *more)

    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(recipes, "resolve", shrunk)
        train(Config(source="shop"), "runs/first")
        yield folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_links_lead_somewhere(page, desk, cli, request):
    text, names = page.read_text(), {"__name__": "example"}
    if "runs/starter" in text:
        request.getfixturevalue("siglip")
        (desk / "photos" / "outfits.csv").unlink(missing_ok=True)
        cli("train", "--source=photos", "--workdir=runs/starter")
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    with pytest.MonkeyPatch.context() as patch:
        for registry in (MODELS, LOSSES):  # Examples register their own; forget those afterwards.
            for name in set(re.findall(r'register_\w+\("(\w+)"', text)):
                patch.setitem(registry, name, None)
        for language, block in re.findall(r"```(sh|python)\n(.*?)```", text, re.DOTALL):
            if language == "python":
                exec(block, names)
            for line in re.findall(r"neural-stylist (.*)", block.replace("\\\n", "")):
                words = shlex.split(line, comments=True)
                # These three need minutes, a port or a cluster, and have tests of their own.
                if words[0] in ("demo", "serve") or "--distributed" in words:
                    assert flags.parse(flags.define(), words) == words[:1]
                else:
                    assert cli(*words)
                if "--out=photos/outfits.csv" in words:  # The reader approves every look.
                    looks = desk / "photos" / "outfits.csv"
                    looks.write_text(looks.read_text().replace(".png,,0.", ".png,yes,0."))


def test_the_loop_in_the_docs_learns_under_jit_and_under_pmap_on_two_devices(desk):
    loop = re.search("```python\n(.*?)```", (ROOT / "docs" / "extending.md").read_text(), re.DOTALL)
    small = 'Config(backbone="tiny", image_size=32, views=0, '
    script = loop[1].replace("Config(", small).replace("print(", "print(devices, ")
    devices = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2", "PYTHONPATH": PYTHONPATH}
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | devices)
    before, *after = map(ast.literal_eval, re.findall("{.*?}", printed.decode()))
    assert printed.startswith(b"2 ") and len(after) == 2
    assert all(figures["auc"] > max(before["auc"] + 0.05, 0.7) for figures in after)
