"""`run.json`: what was trained, and on what."""

import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from data_builders.errors import InputError, malformed, unknown
from data_builders.item_table import type_name
from data_builders.tables import read_json
from neural_stylist_jax.data.attributes import Attribute
from neural_stylist_jax.data.photos import Preprocessing
from neural_stylist_jax.layers import hardware
from neural_stylist_jax.models import Network, Spec
from neural_stylist_jax.models.starter import StarterNetwork
from neural_stylist_jax.runs import objects, storage
from neural_stylist_jax.runs.config import Config

__all__ = ["FORMAT", "Manifest"]

FORMAT = 2


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 squashed photos, restaged none, and left the precision to the machine."""
    by_machine = "float32" if hardware.on_cpu() else "bfloat16"
    precision = stored["config"]["precision"] or by_machine
    config = stored["config"] | {"framing": "squash", "views": 0, "precision": precision}
    config |= {"examples": "outfits", "loose_items": 0}
    # It also took these two where they had no effect.
    if config["schedule"] not in ("exponential", "steps"):
        config["decay"] = Config.decay
    if not config["finetune"]:
        config["backbone_rate"] = 1.0 if config["weights"] == "none" else 0.01
    return stored | {
        "config": config,
        # A builder of the user's could give types in capitals, which no photo could then be given.
        "types": list(map(type_name, stored["types"])),
        "shapes": [list(map(type_name, shape)) for shape in stored["shapes"]],
        "preprocessing": stored["preprocessing"] | {"framing": "squash"},
    }


@dataclasses.dataclass(frozen=True)
class Manifest:
    config: Config
    data: str  # The fingerprint of the prepared data.
    weights: str  # The backbone's first weights: a pinned hub name, or else their fingerprint.
    parent: str  # The fingerprint of the run that this one started from.
    preprocessing: Preprocessing
    grades: list[str]  # Best first. The file calls them levels.
    labelled: bool
    types: list[str]
    shapes: list[list[str]]  # The commonest lists of types in a training outfit.
    groups: list[str]
    vocabulary: list[str]
    # Format 1 has none of these.
    attributes: Sequence[Attribute] = ()
    weights_file: str = ""  # The digest of the hub's file, by which to know a copy of it.
    code: dict[str, str] | None = None  # The `provenance.user_code`.
    own_model: str | None = None  # The `provenance.own_name` of the model's class.
    versions: dict[str, str] | None = None
    ended_early_at: int | None = None  # The step at which a callback ended the training.
    shape_counts: Sequence[int] = ()  # How many training outfits have each of `shapes`.
    starter: bool = False  # Whether it has the starter's judgement, alone or beside a model's.
    trained: bool = True  # Whether it has learned from any outfits.
    # With `starter`: the type that each of the catalogue's own names stands for, if any one.
    aliases: Mapping[str, str] = dataclasses.field(default_factory=dict)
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
                "grades": stored.pop("levels"),
                "attributes": [Attribute(*pair) for pair in stored.get("attributes", ())],
            }
            return cls(**stored | parts)

    def write(self, folder: Path) -> None:
        stored = dataclasses.asdict(self)
        stored["levels"] = stored.pop("grades")
        storage.write_text(folder / "run.json", json.dumps(stored, indent=1))

    def differences(self, other: "Manifest") -> list[str]:
        """What would make `other` a different training. Paths and devices do not."""
        fields = [f.name for f in dataclasses.fields(Config) if not f.metadata["where"]]
        pairs = {name: (getattr(self.config, name), getattr(other.config, name)) for name in fields}
        pairs["the data"] = self.data, other.data
        # Random weights round differently on another machine. Checkpoints hold them, if trained.
        if not (self.config.weights == other.config.weights == "none" and self.config.finetune):
            pairs["the backbone's weights"] = self.weights, other.weights
        pairs["init_from"] = self.parent, other.parent
        found = [f"{name} was {a!r}, now {b!r}" for name, (a, b) in pairs.items() if a != b]
        if self.code is not None and other.code is not None:
            # By digest, since one file has other names as a module and as a path.
            unshared = set(self.code.values()) ^ set(other.code.values())
            both = *self.code.items(), *other.code.items()
            edited = sorted({name for name, digest in both if digest in unshared})
            found += [f"the code of {name} is not the same" for name in edited]
            pythons = {(manifest.versions or {}).get("python") for manifest in (self, other)}
            if edited and len(pythons) > 1:
                found.append("another version of Python may have compiled it otherwise")
        return found

    @property
    def spec(self) -> Spec:
        return Spec(
            types=len(self.types),
            classes=len(self.grades),
            widths=objects.backbone_class(str(self.config.backbone)).widths,
            words=len(self.vocabulary),
            labelled=self.labelled,
            attributes=tuple((name, len(values)) for name, values in self.attributes),
            finetuned=bool(self.config.finetune),
        )

    @property
    def network(self) -> Network:
        config, model = self.config, objects.make_model(self.config, self.spec)
        return Network(model, config.corrects_staging, bool(config.batch_norm), config.standardize)

    @property
    def judging_network(self) -> Network:
        """`network`, which is the one to train, with any starter beside it."""
        plain = self.network
        if not self.starter:
            return plain
        parts = plain.model, plain.corrects_staging, plain.moving_statistics, plain.standardizes
        return StarterNetwork(*parts, trained=self.trained)

    @property
    def ignores_staging(self) -> bool:
        """If not, it judges photo for photo, as the papers do."""
        return bool(self.config.views) or self.starter

    def own_type(self, name: str) -> str:
        """The run's name for a type of the catalogue's. It is empty where photos must tell."""
        return self.aliases.get(name, name)

    @property
    def type_names(self) -> dict[str, str]:
        """The type for each name that one goes by."""
        return {name: name for name in self.types} | {a: b for a, b in self.aliases.items() if b}

    def type_numbers(self, names: Sequence[str]) -> np.ndarray:
        number = {name: self.types.index(own) for name, own in self.type_names.items()}
        for name in names:
            if name not in number:
                raise unknown("type", name, self.types)
        return np.array([number[name] for name in names], np.int32)

    def group_numbers(self, names: Iterable[str]) -> np.ndarray:
        """-1 for a group that training did not have."""
        number = {name: n for n, name in enumerate(self.groups)}
        return np.array([number.get(name, -1) for name in names], int)
