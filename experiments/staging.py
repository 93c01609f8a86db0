"""How much of a score is the photograph? Judges the same questions in several sets of photos.

python -m experiments.staging --workdir=RUN --questions=FOLDER --items=shop.csv --items=home.csv

Each table lists the same items, the first in the shop's own photos. With several runs, the figures
are their means. An outfit passes if its likeliest grade is not the worst.
"""

import random
from pathlib import Path

import numpy as np
from absl import flags

from data_builders.errors import InputError
from data_builders.item_table import read_items
from data_builders.question_files import read_questions
from data_builders.records import Question
from experiments import runner
from neural_stylist_jax.data import attributes, words
from neural_stylist_jax.data.dataset import padded
from neural_stylist_jax.data.encoding import Photo, encode
from neural_stylist_jax.evaluation import metrics
from neural_stylist_jax.inference import calibration
from neural_stylist_jax.inference.scoring import Encoded
from neural_stylist_jax.stylist.api import Stylist

_WORKDIR = flags.DEFINE_multi_string("workdir", None, "A run. Repeatable.")
_QUESTIONS = flags.DEFINE_string("questions", None, "A folder of compatibility and FITB questions.")
_ITEMS = flags.DEFINE_multi_string("items", None, "An item table. Repeatable.")
_MIXED = flags.DEFINE_list("mixed", [], "Add a row with only these types from the last table.")
_WARDROBE = flags.DEFINE_string("wardrobe", "", "Add a row for random outfits of these photos.")
_RANDOM_OUTFITS = 2000

Photos = dict[str, tuple[str, Path]]  # Each item's type and file.


def _photos(table: str) -> Photos:
    return {entry.item.id: (entry.item.type, entry.path) for entry in read_items(Path(table))}


def _figures(stylist: Stylist, questions: list[Question], photos: Photos) -> list[float]:
    """AUC, FITB, and the real and random outfits that pass. No photo is refused here."""
    run = stylist.run
    asked = sorted({item for q in questions for item in (*q.items, *q.candidates)})
    number = {item: n for n, item in enumerate(asked)}
    rows = encode([Photo.from_path(photos[i][1]) for i in asked], run.encoder, stylist.places.cache)
    types = run.manifest.type_numbers([photos[i][0] for i in asked])
    unknown = attributes.positions(run.manifest.attributes, [(item, {}) for item in asked])
    items = run.embed(Encoded(rows, types, unknown, words.to_ids([""] * len(asked), ())))

    def chances(outfits: list[tuple[str, ...]]) -> np.ndarray:
        return run.scorer.probabilities(items, padded([[number[i] for i in o] for o in outfits]))

    whole = [q for q in questions if q.kind == "compatibility"]
    judged = chances([q.items for q in whole])
    real = np.array([q.answer not in ("bad", "incompatible") for q in whole])
    merged = np.stack([1 - judged[:, -1], judged[:, -1]], 1)
    auc = metrics.auc(merged, np.where(real, 0, 1), np.arange(len(whole))).value
    passes = judged.argmax(1) < judged.shape[1] - 1

    def is_filled(blank: Question) -> bool:
        scores = calibration.score(chances([(*blank.items, item) for item in blank.candidates]))
        return blank.candidates[scores.argmax()] == blank.answer

    fitb = np.mean([is_filled(q) for q in questions if q.kind == "fitb"])
    return [auc, float(fitb), passes[real].mean(), passes[~real].mean()]


def _random_passes(stylist: Stylist, folder: str) -> float:
    """Of outfits in the run's usual shapes, as far as the wardrobe can fill them."""
    items = stylist.index(folder)
    rng = random.Random(0)
    stock = {kind: [e.id for e in items.entries if e.type == kind] for kind in stylist.types}
    shapes = [sorted(filter(stock.get, set(shape))) for shape in stylist.run.manifest.shapes[:20]]
    if not (shapes := [shape for shape in shapes if len(shape) > 1]):
        raise InputError(f"{folder} has no two types that are worn together")
    drawn = rng.choices(shapes, k=_RANDOM_OUTFITS)
    verdicts = stylist.score_many([[rng.choice(stock[k]) for k in shape] for shape in drawn], items)
    return float(np.mean([verdict["level"] != stylist.grades[-1] for verdict in verdicts]))


def main(shared: list[str]) -> None:
    cache = runner.places(shared).cache
    stylists = [Stylist.load(workdir, cache_dir=cache) for workdir in _WORKDIR.value or ()]
    views = {table: _photos(table) for table in _ITEMS.value or ()}
    own, last = (list(views.values())[n] for n in (0, -1))
    if _MIXED.value:
        changed = {item: photo for item, photo in last.items() if photo[0] in _MIXED.value}
        views[f"Only {' or '.join(_MIXED.value)} from the last"] = own | changed
    questions = read_questions(Path(_QUESTIONS.value or ""), "test", own)
    rows = []
    for name, photos in views.items():
        by_run = [_figures(stylist, questions, photos) for stylist in stylists]
        rows.append([name, *(runner.spread(x) for x in zip(*by_run, strict=True))])
    if folder := _WARDROBE.value:
        shares = [_random_passes(stylist, folder) for stylist in stylists]
        rows.append([folder, "", "", "", runner.spread(shares)])
    runner.table(["Photos", "AUC", "FITB", "Real outfits that pass", "Random ones"], rows)


if __name__ == "__main__":
    flags.mark_flags_as_required(["workdir", "questions", "items"])
    runner.launch(main)
