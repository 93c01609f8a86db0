"""A user's encoded photos as texts that they can keep, so that a server keeps nothing."""

import base64
import hashlib
import hmac
from collections.abc import Sequence

import numpy as np

from data_builders.errors import InputError
from neural_stylist_jax.backbones.weights import fingerprint
from neural_stylist_jax.inference.scoring import Embedded
from neural_stylist_jax.runs.run import Run
from neural_stylist_jax.stylist.clothes import Clothes, Entry
from neural_stylist_jax.stylist.wearing import garments

__all__ = ["Sealer"]

_SIGNATURE = 32  # Bytes.


def _columns(clothes: Clothes) -> dict[str, np.ndarray]:
    entries = clothes.entries
    arrays = {"palette": clothes.palettes, "looks": clothes.looks, "gist": clothes.gists}
    return {
        "kind": clothes.embedded.types,
        "digest": np.array([entry.digest for entry in entries], "S64"),
        "type_guessed": np.array([entry.type_guessed for entry in entries], bool),
        "familiarity": np.array([entry.familiarity for entry in entries], float),  # None is NaN.
        **{name: x for name, x in arrays.items() if x is not None},
        **{f"embedding {name}": x for name, x in sorted(clothes.embedded.embeddings.items())},
    }


class Sealer:
    """A text is signed with a digest of the run's weights, so it opens wherever that run does."""

    def __init__(self, run: Run):
        self.run, blank = run, _columns(garments(run, []))
        self._record = np.dtype([(name, x.dtype, x.shape[1:]) for name, x in blank.items()])
        self._key = f"{fingerprint(run.scorer.variables)} {self._record}".encode()
        self.name = hashlib.sha256(self._key).hexdigest()[:16]  # Equal where its texts open.

    def seal(self, clothes: Clothes) -> list[str]:
        records = np.empty(len(clothes), self._record)
        for name, values in _columns(clothes).items():
            records[name] = values
        contents = (record.tobytes() for record in records)
        return [base64.b64encode(self._signature(x) + x).decode() for x in contents]

    def open(self, texts: Sequence[str], ids: Sequence[str]) -> Clothes:
        """As owned items. They have no photo."""
        contents = b"".join(map(self._checked, texts, ids, strict=True))
        records = np.frombuffer(contents, self._record)
        columns = {name: records[name].copy() for name in self._record.names or ()}
        embeddings = {n: columns[f"embedding {n}"] for n in self.run.stand_ins.embeddings}
        return Clothes(
            list(map(self._entry, ids, records, strict=True)),
            Embedded(embeddings, columns["kind"]),
            columns["palette"],
            looks=columns.get("looks"),
            gists=columns.get("gist"),
        )

    def _entry(self, item: str, record: np.void) -> Entry:
        familiarity = float(record["familiarity"])
        return Entry(
            item,
            self.run.manifest.types[record["kind"]],
            b"",
            record["digest"].decode(),
            owned=True,
            type_guessed=bool(record["type_guessed"]),
            familiarity=None if np.isnan(familiarity) else familiarity,
        )

    def _signature(self, content: bytes) -> bytes:
        return hmac.digest(self._key, content, "sha256")

    def _checked(self, text: str, item: str) -> bytes:
        try:
            data = base64.b64decode(text)
        except ValueError:
            data = b""
        signature, content = data[:_SIGNATURE], data[_SIGNATURE:]
        is_whole = len(content) == self._record.itemsize
        if not (is_whole and hmac.compare_digest(signature, self._signature(content))):
            raise InputError(f"{item} was altered, or encoded by another run. Encode it again.")
        return content
