"""The run folder: `run.json` says what was trained on what, and `model/` holds the result."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from data_builders.errors import InputError
from data_builders.messages import note
from data_builders.paths import local_path
from neural_stylist_jax.backbones import weights
from neural_stylist_jax.backbones.text import TextEncoder
from neural_stylist_jax.data.encoding import Encoder
from neural_stylist_jax.explaining.causes import Alternatives
from neural_stylist_jax.inference.encoders import make_encoder
from neural_stylist_jax.inference.scoring import Embedded, Encoded, Scorer
from neural_stylist_jax.inference.stand_ins import StandIns
from neural_stylist_jax.recognition.familiarity import Familiarity
from neural_stylist_jax.recognition.phrases import Phrases
from neural_stylist_jax.recognition.recognizer import Recognizer
from neural_stylist_jax.runs import objects, provenance, storage
from neural_stylist_jax.runs.manifest import Manifest

__all__ = ["Run", "photo_keys"]

_RANKING = "Its scores only rank outfits within its catalogue, mainly by shared colour and style."


def photo_keys(digests: Iterable[str]) -> np.ndarray:
    """Digests cut to 64 bits."""
    return np.array([int(digest[:16], 16) for digest in digests], np.uint64)


def _check_model_code(folder: Path, manifest: Manifest) -> None:
    """A plugin may take a built-in model's name, and its weights then fit either code."""
    name, model = manifest.config.model, objects.model_class(manifest.config.model)
    then, now = manifest.own_model, provenance.own_name(model)
    if then and not now:
        raise InputError(f"{folder} was trained with a {name} of your own: name it with --plugin")
    if then == "" and now:
        raise InputError(
            f"{folder} was trained with the built-in {name}, which your {now} replaces."
            " Leave that out, or register it under another name."
        )
    if then and then != now:
        note(folder, f"this run was trained with the class {then}, and {name} is now {now}")
    # One file has other names as a module and as a path.
    recorded = {key.removeprefix("plugin:"): x for key, x in (manifest.code or {}).items()}
    for module, digest in provenance.user_code([model]).items():
        if recorded.get(module.removeprefix("plugin:"), digest) != digest:
            note(folder, f"the code of {module} has changed since this run was trained")


@dataclasses.dataclass(frozen=True)
class Run:
    """A finished run. Opening one imports no code and unpickles nothing."""

    manifest: Manifest
    scorer: Scorer
    stand_ins: StandIns
    seen: np.ndarray  # The `photo_keys` of the training items.
    validation: dict[str, float]
    backbone: Any  # Its variables, or None where the manifest names them on the hub.
    # Format 1 has none of these four.
    recognizer: Recognizer | None
    seen_outfits: np.ndarray  # The `Dataset.training_keys`.
    evidence: dict[str, Any]  # For each validation figure, its `Metric.details`; for AUC, `lead`.
    alternatives: Alternatives | None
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
        _check_model_code(folder, manifest)
        network, stored = manifest.judging_network, storage.read_tree(folder / "model")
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
            Alternatives.from_tree(stored["alternatives"]) if "alternatives" in stored else None,
        )
        return run._with_weights(str(weights)) if weights else run

    def _with_weights(self, source: str) -> "Run":
        manifest = self.manifest
        if self.backbone:
            given = weights.load(objects.make_backbone(manifest.config), source)
            if weights.fingerprint(given) != weights.fingerprint(self.backbone):
                raise InputError("this run holds its own backbone: leave out --weights")
            return dataclasses.replace(self, local_weights=source)
        if not manifest.weights_file:
            note(source, f"a run of version 0.1.0 cannot check that this is {manifest.weights}")
            given = weights.load(objects.make_backbone(manifest.config), source)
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
            "evidence": self.evidence,
        }
        if len(self.seen_outfits):  # Orbax stores no empty array.
            tree["seen_outfits"] = self.seen_outfits
        if self.backbone:
            tree["backbone"] = self.backbone
        if self.recognizer:
            tree["recognizer"] = self.recognizer.to_tree()
        if self.alternatives:
            tree["alternatives"] = self.alternatives.to_tree()
        storage.write_tree(folder / "model", tree)

    @functools.cached_property
    def encoder(self) -> Encoder:
        manifest = self.manifest
        backbone = objects.make_backbone(manifest.config)
        source = self.backbone or manifest.weights
        return make_encoder(backbone, source, manifest.preprocessing, self.local_weights)

    @property
    def caveat(self) -> str:
        """What must be said beside its scores, if anything."""
        if not self.manifest.trained:
            return f"This starter run learned from no outfits. {_RANKING}"
        if self.manifest.starter and self.scorer.variables["starter"]["only_ranks"]:
            return f"This run has learned little beyond its starter. {_RANKING}"
        return ""

    @property
    def phrases(self) -> Phrases | None:
        """The lexicon's vectors, if the backbone has a text tower."""
        return self.recognizer.phrases if self.recognizer else None

    @functools.cached_property
    def text_encoder(self) -> TextEncoder:
        """That tower, for words beyond the lexicon. The run holds no copy of it."""
        config = self.manifest.config
        source = self.local_weights or str(
            config.weights if self.backbone else self.manifest.weights
        )
        with contextlib.suppress(InputError):  # Its message has a path, which a visitor would see.
            if encoder := TextEncoder.find(source, config.precision):
                return encoder
        raise InputError(
            "this wish needs SigLIP's text tower and its tokenizer, spiece.model, which cannot be"
            " had. Name a folder that has both with --weights."
        )

    @functools.cached_property
    def familiarity(self) -> Familiarity | None:
        if not self.recognizer:
            return None
        return Familiarity(self.scorer, self.recognizer.references)

    def embed(
        self,
        items: Encoded,
        needed: np.ndarray | None = None,
        familiarity: np.ndarray | None = None,
    ) -> Embedded:
        """The `needed` items, or all, as this run judges them. See `Familiarity.embed`."""
        if not (self.familiarity and self.manifest.ignores_staging):
            return self.scorer.embed(items, needed)
        return self.familiarity.embed(items, needed, familiarity)
