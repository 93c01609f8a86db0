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
from data_builders.messages import note
from data_builders.paths import local_path
from data_builders.tables import read_json
from neural_stylist_jax.backbones import BACKBONES, weights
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
from neural_stylist_jax.runs import provenance, recipes, storage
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
    # Format 1 has none of these three.
    weights_file: str = ""  # The digest of the hub's file, by which to know a copy of it.
    code: dict[str, str] | None = None  # The `provenance.user_code`.
    versions: dict[str, str] | None = None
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
        found = [f"{name} was {a!r}, now {b!r}" for name, (a, b) in pairs.items() if a != b]
        if self.code is not None and other.code is not None:
            edited = sorted({name for name, _ in self.code.items() ^ other.code.items()})
            found += [f"the code of {name} is not the same" for name in edited]
        return found

    @property
    def network(self) -> Network:
        widths = BACKBONES[str(self.config.backbone)].widths
        spec = Spec(len(self.types), len(self.levels), widths, len(self.vocabulary), self.labelled)
        model = recipes.make_model(self.config, spec)
        return Network(model, self.config.corrects_staging)

    def type_numbers(self, names: Sequence[str]) -> np.ndarray:
        number = {name: n for n, name in enumerate(self.types)}
        for name in names:
            if name not in number:
                raise unknown("type", name, self.types)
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
    # Format 1 has none of these three.
    recognizer: Recognizer | None
    seen_outfits: np.ndarray  # The `Dataset.key` of each training outfit.
    evidence: dict[str, Any]  # For each validation figure, its `Metric.details`; for AUC, `lead`.
    local_weights: str = ""  # Where this machine has the weights that the manifest names.

    @classmethod
    def open(cls, workdir: Path | str, weights: Path | str = "") -> "Run":
        """`weights` is a copy of the backbone's, for a machine that cannot reach the hub."""
        folder = local_path(workdir)
        manifest = Manifest.read(folder)
        if not (folder / "model").exists():
            raise InputError(
                f"{folder} has not finished training. The same `train` command resumes it."
            )
        network, stored = manifest.network, storage.read_tree(folder / "model")
        recorded = manifest.code or {}
        for name, digest in provenance.user_code([type(network.model)]).items():
            if recorded.get(name, digest) != digest:
                note(folder, f"the code of {name} has changed since this run was trained")
        scorer = Scorer(network, stored["variables"], stored["calibration"])
        figures = {name: float(value) for name, value in stored["validation"].items()}
        run = cls(
            manifest,
            scorer,
            StandIns(**stored["stand_ins"]),
            stored["seen"],
            figures,
            stored.get("backbone"),
            Recognizer.from_tree(stored["recognizer"]) if "recognizer" in stored else None,
            stored.get("seen_outfits", np.zeros(0, np.uint64)),
            jax.tree.map(lambda x: x.tolist(), stored.get("evidence", {})),
        )
        return run._with_weights(str(weights)) if weights else run

    def _with_weights(self, source: str) -> "Run":
        manifest = self.manifest
        if self.backbone:
            given = weights.load(recipes.make_backbone(manifest.config), source)
            if weights.fingerprint(given) != weights.fingerprint(self.backbone):
                raise InputError("this run holds its own backbone: leave out --weights")
            return self
        if not manifest.weights_file:
            note(source, f"a run of version 0.1.0 cannot check that this is {manifest.weights}")
            given = weights.load(recipes.make_backbone(manifest.config), source)
            return dataclasses.replace(self, backbone=given)
        if weights.file_digest(source) != manifest.weights_file:
            raise InputError(f"{source} is not {manifest.weights}, which this run was trained on")
        return dataclasses.replace(self, local_weights=source)

    def save(self, folder: Path) -> None:
        tree = {
            "variables": self.scorer.variables,
            "calibration": self.scorer.calibration,
            "stand_ins": self.stand_ins._asdict(),
            "seen": self.seen,
            "validation": self.validation,
            "seen_outfits": self.seen_outfits,
            "evidence": self.evidence,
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
        source = self.backbone or manifest.weights
        return make_encoder(backbone, source, manifest.preprocessing, self.local_weights)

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
