"""The run folder: `run.json` says what was trained on what, and `model/` holds the result."""

import dataclasses
import functools
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from data_builders.errors import InputError, malformed, unknown
from data_builders.tables import read_json
from neural_stylist_jax.backbones import BACKBONES
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.data.encoding import Encoder
from neural_stylist_jax.data.photos import Preprocessing
from neural_stylist_jax.inference.encoders import make_encoder
from neural_stylist_jax.inference.scoring import Embedded, Scorer
from neural_stylist_jax.inference.stand_ins import StandIns
from neural_stylist_jax.models import Spec
from neural_stylist_jax.models.network import Network
from neural_stylist_jax.recognition.familiarity import Familiarity
from neural_stylist_jax.recognition.recognizer import Recognizer
from neural_stylist_jax.runs import recipes, storage
from neural_stylist_jax.runs.config import Config

__all__ = ["FORMAT", "Manifest", "Run", "photo_keys"]

FORMAT = 2


def photo_keys(digests: Iterable[str]) -> np.ndarray:
    """Digests cut to 64 bits."""
    return np.array([int(digest[:16], 16) for digest in digests], np.uint64)


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 squashed photos, restaged none, and left the precision to the machine."""
    by_machine = "float32" if jax.default_backend() == "cpu" else "bfloat16"
    precision = stored["config"]["precision"] or by_machine
    return stored | {
        "config": stored["config"] | {"framing": "squash", "views": 0, "precision": precision},
        "preprocessing": stored["preprocessing"] | {"framing": "squash"},
    }


@dataclasses.dataclass(frozen=True)
class Manifest:
    config: Config
    data: str  # The fingerprint of the prepared data.
    weights: str  # The backbone's first weights: a pinned hub name, or else their fingerprint.
    parent: str  # The fingerprint of the run that this one started from.
    preprocessing: Preprocessing
    levels: list[str]
    labelled: bool
    types: list[str]
    shapes: list[list[str]]  # The commonest lists of types in a training outfit.
    groups: list[str]
    vocabulary: list[str]
    format: int = FORMAT

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        path = folder / "run.json"
        if not path.is_file():
            raise InputError(f"{folder} holds no run: run.json is missing. `train` makes one.")
        with malformed(path):
            stored = read_json(path)
            if stored["format"] > FORMAT:
                raise InputError(
                    f"{folder} has format {stored['format']}: upgrade neural_stylist_jax to open it"
                )
            if stored["format"] == 1:
                stored = _from_format_1(stored)
            settings: dict[str, Any] = {
                k: tuple(v) if isinstance(v, list) else v for k, v in stored["config"].items()
            }
            parts = {
                "config": Config(**settings),
                "preprocessing": Preprocessing(**stored["preprocessing"]),
            }
            return cls(**stored | parts)

    def write(self, folder: Path) -> None:
        storage.write_text(folder / "run.json", json.dumps(dataclasses.asdict(self), indent=1))

    def differences(self, other: "Manifest") -> list[str]:
        """What would make `other` a different training. Paths and devices do not."""
        fields = [f.name for f in dataclasses.fields(Config) if not f.metadata["where"]]
        pairs = {name: (getattr(self.config, name), getattr(other.config, name)) for name in fields}
        pairs |= {
            "the data": (self.data, other.data),
            "the backbone's weights": (self.weights, other.weights),
        }
        pairs["init_from"] = self.parent, other.parent
        return [
            f"{name} was {old!r}, now {new!r}" for name, (old, new) in pairs.items() if old != new
        ]

    @property
    def network(self) -> Network:
        widths = BACKBONES[str(self.config.backbone)].widths
        spec = Spec(len(self.types), len(self.levels), widths, len(self.vocabulary), self.labelled)
        model = recipes.make_model(self.config, spec)
        return Network(model, self.config.corrects_staging)

    def type_numbers(self, names: Sequence[str], where: str = "") -> np.ndarray:
        number = {name: n for n, name in enumerate(self.types)}
        for name in names:
            if name not in number:
                raise unknown("type", name, self.types, where)
        return np.array([number[name] for name in names], np.int32)

    def group_numbers(self, names: Iterable[str]) -> np.ndarray:
        """-1 for a group that training did not have."""
        number = {name: n for n, name in enumerate(self.groups)}
        return np.array([number.get(name, -1) for name in names], int)


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished run. Opening one imports no code and unpickles nothing."""

    manifest: Manifest
    scorer: Scorer
    stand_ins: StandIns
    seen: np.ndarray  # The `photo_keys` of the training items.
    validation: dict[str, float]
    backbone: Any  # Its variables, or None where the manifest names them on the hub.
    recognizer: Recognizer | None  # None in format 1.

    @classmethod
    def open(cls, workdir: Path | str) -> "Run":
        folder = Path(workdir).expanduser()
        manifest = Manifest.read(folder)
        if not (folder / "model").exists():
            raise InputError(
                f"{folder} has not finished training. The same `train` command resumes it."
            )
        network, stored = manifest.network, storage.read_tree(folder / "model")
        scorer = Scorer(network, stored["variables"], stored["calibration"])
        figures = {name: float(value) for name, value in stored["validation"].items()}
        return cls(
            manifest,
            scorer,
            StandIns(**stored["stand_ins"]),
            stored["seen"],
            figures,
            stored.get("backbone"),
            Recognizer.from_tree(stored["recognizer"]) if "recognizer" in stored else None,
        )

    def save(self, folder: Path) -> None:
        tree = {
            "variables": self.scorer.variables,
            "calibration": self.scorer.calibration,
            "stand_ins": self.stand_ins._asdict(),
            "seen": self.seen,
            "validation": self.validation,
        }
        if self.backbone:
            tree["backbone"] = self.backbone
        if self.recognizer:
            tree["recognizer"] = self.recognizer.to_tree()
        storage.write_tree(folder / "model", tree)

    @functools.cached_property
    def encoder(self) -> Encoder:
        manifest = self.manifest
        backbone = recipes.make_backbone(manifest.config)
        return make_encoder(backbone, self.backbone or manifest.weights, manifest.preprocessing)

    @functools.cached_property
    def familiarity(self) -> Familiarity | None:
        if not self.recognizer:
            return None
        return Familiarity(self.scorer, self.recognizer.references)

    def embed(
        self,
        rows: Rows,
        types: np.ndarray,
        needed: np.ndarray | None = None,
        familiarity: np.ndarray | None = None,
    ) -> Embedded:
        """The `needed` rows, or all, as this run judges them. See `Familiarity.embed`."""
        if not (self.familiarity and self.manifest.config.views):  # As the papers: photo for photo.
            return self.scorer.embed(rows, types, needed)
        return self.familiarity.embed(rows, types, needed, familiarity)
