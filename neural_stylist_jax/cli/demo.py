"""`demo`: the main job from start to finish, on drawings, with nothing to download."""

import csv
import shlex
import sys
from pathlib import Path

from absl.flags import FlagValues

from data_builders.errors import InputError
from data_builders.paths import local_path
from neural_stylist_jax.cli import flags, printing
from neural_stylist_jax.data import loading
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.evaluation.evaluate import evaluate
from neural_stylist_jax.runs.config import Config
from neural_stylist_jax.stylist import figures
from neural_stylist_jax.stylist.api import Stylist
from neural_stylist_jax.training.trainer import train

__all__ = ["run"]

_CLOSING = """
The figure is {figure}. This run knows drawings only. To train on your photos (docs/data.md):
  {program} train --dataset=catalog --source=YOUR_FOLDER --workdir=YOUR_RUN
To try this run in a browser:
  {program} serve --workdir={run} --items={items}"""


def _export(dataset: Dataset, folder: Path) -> Path:
    """Writes the test items as a catalogue."""
    (folder / "images").mkdir(parents=True, exist_ok=True)
    worn = {item for outfit in dataset.split("test") for item in outfit.items}
    with (folder / "items.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["item_id", "image", "type", "title"])
        for item in (item for item in dataset.items if item.id in worn):
            (folder / "images" / f"{item.id}.png").write_bytes(
                dataset.prepared.read_photo(item.photo)
            )
            table.writerow([item.id, f"images/{item.id}.png", item.type, item.title])
    return folder / "items.csv"


def run(name: str, values: FlagValues, rest: list[str]) -> None:
    folder = local_path(values.workdir or "demo")
    places = flags.places(values)
    config = Config(
        dataset=values.dataset if values["dataset"].present else "sketches",
        model="mlcc",
        option=("width:32", "dropout:0"),
        backbone="tiny",
        image_size=48,
        finetune=True,
        # Drawings have no staging, and so small a model learns them better without views.
        framing="squash",
        views=0,
        epochs=values.epochs or 16,
        batch_size=64,
        learning_rate=6e-3,
        # Without these, it learns shapes with some seeds only.
        weight_decay=0.1,
        clip=1.0,
    )
    if not config.dataset.startswith("sketches"):
        raise InputError(
            "the demo runs on --dataset=sketches or sketches/small. Use `train` for other data."
        )
    train(config, folder / "run", places)
    printing.emit(
        evaluate(folder / "run", places=places), values.json, lambda r: printing.metrics(r) + "\n"
    )

    dataset = loading.load(config.dataset, "", places.data)
    stylist = Stylist.load(folder / "run", cache_dir=values.cache_dir)
    table = _export(dataset, folder / "catalog")
    items = stylist.index(table)
    outfit = next(outfit for outfit in dataset.split("test") if outfit.factor == "color")
    worn = stylist.wear(outfit.items, items)
    diagnosis = stylist.diagnose(worn)
    repair = stylist.recommend(worn, items)
    printing.emit_for(outfit.id, diagnosis, values.json, printing.diagnosis)
    printing.emit_for(outfit.id, repair, values.json, printing.repair)
    figure = values.figure or folder / "repair.png"
    figures.draw(figure, worn, diagnosis, repair, items)
    program = (
        shlex.quote(sys.argv[0])
        if sys.argv[0].endswith("neural-stylist")
        else "python -m neural_stylist_jax"
    )
    paths = {"figure": figure, "run": folder / "run", "items": table}
    closing = _CLOSING.format(
        program=program, **{key: shlex.quote(str(path)) for key, path in paths.items()}
    )
    print(closing, file=sys.stderr if values.json else sys.stdout)
