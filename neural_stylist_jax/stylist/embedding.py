"""From encoded photos to `Clothes`: what each photo shows, and how the model sees it."""

import numpy as np

from data_builders.errors import InputError, unknown
from neural_stylist_jax.data import attributes, words
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.explaining.looks import Subjects
from neural_stylist_jax.inference.scoring import Embedded, Encoded
from neural_stylist_jax.recognition.phrases import gists
from neural_stylist_jax.recognition.recognizer import Sighting
from neural_stylist_jax.runs.run import Run, photo_keys
from neural_stylist_jax.stylist.clothes import Clothes, Entry

__all__ = ["check_type", "embedded"]


def check_type(run: Run, name: str, where: str) -> None:
    """An empty name asks for a guess."""
    if name and name not in run.manifest.types:
        raise unknown("type", name, run.manifest.types, where)
    if not name and not run.recognizer:
        raise InputError(
            f"{where}: a run of version 0.1.0 cannot guess a type. Train it again, or give"
            " types: as in top=shirt.jpg, in a `type` column, or as subfolders."
        )


def embedded(run: Run, entries: list[Entry], rows: Rows) -> Clothes:
    if not entries:
        blank = {name: x[:0] for name, x in run.stand_ins.embeddings.items()}
        items, palettes = Embedded(blank, np.zeros(0, np.int32)), np.zeros((0, 5, 5), np.float32)
        looks = run.alternatives.looks[:0] if run.alternatives else None
        return Clothes([], items, palettes, looks=looks, gists=_gists(run, rows))
    familiarity = None
    if run.recognizer and run.familiarity:
        familiarity = run.familiarity(rows)
        entries = _recognized(run, entries, run.recognizer.look(rows, familiarity), familiarity)
    types = run.manifest.type_numbers([entry.type for entry in entries])
    cells = [(entry.id, entry.columns) for entry in entries]
    positions = attributes.positions(run.manifest.attributes, cells)
    titles = [entry.title for entry in entries]
    encoded = Encoded(rows, types, positions, words.to_ids(titles, run.manifest.vocabulary))
    items = run.embed(encoded, familiarity=familiarity)
    subjects = Subjects(rows, types, titles)
    looks = run.alternatives.describer(subjects) if run.alternatives else None
    return Clothes(entries, items, rows.take("palette"), looks=looks, gists=_gists(run, rows))


def _gists(run: Run, rows: Rows) -> np.ndarray | None:
    if not run.phrases:
        return None
    last_level = rows.table["inputs"][rows.positions, -run.manifest.spec.widths[-1] :]
    return gists(last_level).astype(np.float16)


def _recognized(
    run: Run, entries: list[Entry], seen: Sighting, familiarity: np.ndarray
) -> list[Entry]:
    trained_on = np.isin(photo_keys(entry.digest for entry in entries), run.seen)
    return [
        entry._replace(
            type=entry.type or run.manifest.types[seen.types[n]],
            type_guessed=not entry.type,
            familiarity=round(float(familiarity[n]), 2),
            color=str(seen.colors[n]),
            instead="" if trained_on[n] else str(seen.instead[n]),
        )
        for n, entry in enumerate(entries)
    ]
