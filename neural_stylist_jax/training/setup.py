"""What a training starts from: the manifest, the encoded items, the batches, the first state."""

import collections
import dataclasses
import functools
from typing import Any

import jax
import numpy as np

from data_builders.errors import InputError
from data_builders.paths import local_path
from data_builders.prepared import Prepared
from neural_stylist_jax.backbones import weights
from neural_stylist_jax.data import loading, views, words
from neural_stylist_jax.data.batches import Batcher
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.data.dataset import Dataset
from neural_stylist_jax.data.encoding import Encoder, Photo, encode
from neural_stylist_jax.data.photos import Preprocessing
from neural_stylist_jax.data.sampling import SAMPLERS
from neural_stylist_jax.evaluation.questions import make_questions
from neural_stylist_jax.inference.encoders import make_encoder
from neural_stylist_jax.layers import correction
from neural_stylist_jax.runs import plugins, provenance, recipes
from neural_stylist_jax.runs.config import Config, Places
from neural_stylist_jax.runs.run import Manifest, Run
from neural_stylist_jax.training import inheriting
from neural_stylist_jax.training.learner import Learner
from neural_stylist_jax.training.step import State, Step

__all__ = ["Setup"]

_SAMPLE = {False: 20_000, True: 256}  # Items behind the feature statistics, by `finetune`.
_KEPT_ON_RESUMING = ("framing", "views", "precision")


class Setup:
    """Making one is cheap and checks the input. Encoding waits until `rows` is needed."""

    def __init__(self, config: Config, places: Places, begun: Manifest | None = None):
        """`begun` is the manifest already in the run's folder. It decides what is left open."""
        if begun:
            unset = [name for name in _KEPT_ON_RESUMING if getattr(config, name) is None]
            config = dataclasses.replace(config, **{n: getattr(begun.config, n) for n in unset})
        self.plugins = [plugins.load(name) for name in config.plugin]
        self.places, self.parent = places, Run.open(config.init_from) if config.init_from else None
        if self.parent:
            config = inheriting.settings(config, self.parent.manifest)
        recipes.resolve(config)  # Refuses a mistyped setting before any slow work.
        prepared = _prepared(config, places, begun)
        inherited = self.parent.seen_outfits.tolist() if self.parent else []
        self.dataset = dataset = Dataset(prepared, config.fold, inherited)
        if not dataset.split("train"):
            raise InputError(
                f"{config.source} has no training outfits. `evaluate --source` can still use it."
            )
        paths: dict[str, Any] = {
            n: str(local_path(p).resolve())
            for n in ("source", "photos")
            if (p := getattr(config, n))
        }
        self.training = dataset.table(outfit.items for outfit in dataset.split("train"))
        self.worn = self.training[self.training >= 0]
        self.sample = views.evenly(dataset, np.unique(self.worn))
        framing = config.framing or _suitable_framing(dataset, self.sample)
        self.config = recipes.resolve(
            dataclasses.replace(config, **paths, framing=framing), len(self.training)
        )
        self.backbone = recipes.make_backbone(self.config)
        self.weights = self._first_weights(begun.weights if begun else "")
        self.questions = self._validation_questions()
        self.restaged = self.sample[: self.config.views]
        # Their views follow the items in `rows`.
        self.view_rows = len(dataset.items) + np.arange(len(self.restaged))
        preprocessing = Preprocessing(config.image_size, framing)
        self.manifest = self._manifest(
            begun.preprocessing if begun else preprocessing,
            begun or (self.parent.manifest if self.parent else None),
        )
        number = {name: n for n, name in enumerate(self.manifest.types)}
        self.types = np.array([number.get(item.type, 0) for item in dataset.items], np.int32)

    def _first_weights(self, pinned: str) -> Any:
        """A pinned hub name, or the backbone's variables."""
        name = str(self.config.weights)
        if self.parent:
            return self.parent.backbone or self.parent.manifest.weights
        if name == "none":
            pixels = np.zeros((1, self.config.image_size, self.config.image_size, 3), np.uint8)
            return jax.device_get(
                jax.jit(self.backbone.init)(jax.random.key(self.config.seed), pixels)
            )
        if pinned.startswith(f"{name}@"):
            return pinned
        if not pinned:
            weights.check_layout(self.backbone, name)
        return weights.pin(name) or weights.load(self.backbone, name)

    def _validation_questions(self) -> Any:
        too_few = InputError(
            "too few outfits to train on: training and validation each need outfits of two"
            " levels or, without labels, items of one type and group that can replace each other."
            " Copies of training outfits do not count."
        )
        labels = {outfit.label for outfit in self.dataset.split("train")}
        if (
            not self.dataset.split("validation")
            or len(self.training) < 2
            or len(labels) < 1 + self.dataset.labelled
        ):
            raise too_few
        questions = make_questions(self.dataset, "validation")
        if len(set(questions.labels)) < 2:
            raise too_few
        return questions

    def _manifest(self, preprocessing: Preprocessing, earlier: Manifest | None) -> Manifest:
        dataset, config = self.dataset, self.config
        trained = [dataset.items[n] for n in np.unique(self.worn)]
        records: Any = (*dataset.prepared.outfits, *dataset.prepared.questions)
        used = {
            item
            for record in records
            for item in (*record.items, *getattr(record, "candidates", ()))
        }
        # An earlier run's types keep their numbers, and with them their masks.
        types = list(self.parent.manifest.types) if self.parent else []
        types += sorted({item.type for item in dataset.items if item.id in used} - set(types))
        manifest = Manifest(
            config=config,
            data=dataset.prepared.fingerprint,
            weights=self.weights
            if isinstance(self.weights, str)
            else weights.fingerprint(self.weights),
            parent=weights.fingerprint(self.parent.scorer.variables) if self.parent else "",
            preprocessing=preprocessing,
            levels=list(dataset.levels),
            labelled=dataset.labelled,
            types=types,
            shapes=_shapes(dataset, types),
            groups=sorted({item.group for item in trained}),
            vocabulary=words.vocabulary(item.title for item in trained),
            weights_file=earlier.weights_file if earlier else self._weights_file(),
            versions=provenance.versions(),
        )
        objective = recipes.make_objective(config, manifest.network.model)
        code = provenance.user_code([*self.plugins, *recipes.named_code(config, objective)])
        return dataclasses.replace(manifest, code=code)

    def _weights_file(self) -> str:
        return weights.file_digest(self.weights) if isinstance(self.weights, str) else ""

    @functools.cached_property
    def rows(self) -> Rows:
        """Features, or pixels when fine-tuning, of training and validation items and of views."""
        preprocessing = self.manifest.preprocessing
        encoder = (
            Encoder.of_pixels(preprocessing)
            if self.config.finetune
            else self._encoder(self.weights)
        )
        needed = np.union1d(self.worn, self.questions.items)
        photos, numbers = self._with_views(needed), np.concatenate([needed, self.view_rows])
        count = len(self.dataset.items) + len(self.view_rows)
        return loading.encode_items(photos, numbers, count, encoder, self.places.cache)

    def _with_views(self, items: np.ndarray) -> list[Photo]:
        """The photos of these items, and then all the views."""
        restaged = map(views.for_training, self.dataset.photos(self.restaged))
        return [*self.dataset.photos(items), *restaged]

    @functools.cached_property
    def _before_and_after(self) -> list[np.ndarray]:
        """Under the first weights: the features of the restaged items, and those of their views."""
        rows = encode(
            self._with_views(self.restaged), self._encoder(self.weights), self.places.cache
        )
        return np.split(rows.take("inputs"), 2)

    def _views(self) -> views.Views | None:
        if not self.config.views:
            return None
        row = np.full(len(self.dataset.items), -1)
        row[self.restaged] = self.view_rows
        if not self.config.corrects_staging:
            return views.Views(row, None)
        before, after = self._before_and_after
        return views.Views(row, after - before)

    def _encoder(self, source: Any) -> Encoder:
        return make_encoder(self.backbone, source, self.manifest.preprocessing)

    def features(self, backbone: Any, needed: np.ndarray) -> Rows:
        """Rows of features under these backbone variables, valid at the sorted `needed`."""
        if not self.config.finetune:
            return self.rows
        encoder = self._encoder(backbone)
        table = np.empty(len(needed), encoder.row)
        for field in ("palette", "empty"):
            table[field] = self.rows.take(field, needed)
        for start in range(0, len(needed), 512):
            table["inputs"][start : start + 512] = encoder.apply(
                self.rows.take("inputs", needed[start : start + 512])
            )
        return Rows(table, np.searchsorted(needed, np.arange(len(self.rows))) % len(needed))

    @functools.cached_property
    def step(self) -> Step:
        network, config = self.manifest.network, self.config
        learner = Learner(
            network, recipes.make_objective(config, network.model), bool(config.batch_norm)
        )
        return Step(config, learner, self.backbone if config.finetune else None)

    @functools.cached_property
    def batcher(self) -> Batcher:
        sampler, size = (
            SAMPLERS[self.step.learner.objective.sampler],
            int(self.config.batch_size or 0),
        )
        return Batcher(
            self.dataset,
            self.rows,
            self.types,
            self.manifest.vocabulary,
            sampler,
            size,
            self.config.seed,
            self._views(),
        )

    def first_state(self) -> State:
        backbone = None
        if self.config.finetune:
            backbone = (
                weights.load(self.backbone, self.weights)
                if isinstance(self.weights, str)
                else self.weights
            )
        batch = self.batcher.batch(*self.batcher.plan(0)[0], 0, 0)
        blank = np.zeros((len(batch.present), sum(self.backbone.widths)), np.float32)
        key = jax.random.key(self.config.seed, impl="rbg")  # Compiles much faster than the default.
        learner = jax.device_get(
            jax.jit(self.step.learner.init)({"params": key, "dropout": key}, blank, batch)
        )
        params, stats = {"learner": learner["params"]}, {"learner": learner["batch_stats"]}
        if self.parent:
            fresh = {name: learner[name]["network"] for name in ("params", "batch_stats")}
            adopted = inheriting.variables(self.manifest.network.model, fresh, self.parent)
            params["learner"]["network"] = adopted["params"]
            stats["learner"]["network"] = adopted["batch_stats"]
        else:
            sample = np.sort(
                np.random.default_rng(0).permutation(np.unique(self.worn))[
                    : _SAMPLE[self.config.finetune]
                ]
            )
            features = self.features(backbone, sample).take("inputs", sample)
            stats["learner"]["network"]["standardize"] = {
                "mean": features.mean(0),
                "var": features.var(0),
            }
        inherited = self.parent and self.parent.manifest.config.corrects_staging
        if self.config.corrects_staging and not inherited:
            stats["learner"]["network"]["correction"] = self._correction(
                stats["learner"]["network"]
            )
        if backbone:
            params["backbone"], stats["backbone"] = (
                backbone["params"],
                backbone.get("batch_stats", {}),
            )
        shapes = jax.eval_shape(self.step.optimizer.init, params)
        return State(params, stats, jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), shapes))

    def _correction(self, stats: Any) -> dict[str, np.ndarray]:
        standardized = jax.jit(
            functools.partial(self.manifest.network.apply, method="standardized")
        )
        before, after = (standardized({"batch_stats": stats}, x) for x in self._before_and_after)
        return correction.fit(np.asarray(before), np.asarray(after))


def _prepared(config: Config, places: Places, begun: Manifest | None) -> Prepared:
    where, reading = (config.dataset, config.source, places.data), config.reading
    if not begun:
        return loading.prepare(*where, **reading)
    source = str(local_path(config.source).resolve()) if config.source else ""
    if (config.dataset, source) == (begun.config.dataset, begun.config.source):
        return loading.prepare_again(*where, begun.data, **reading)
    return loading.prepare(*where, earlier=begun.data, **reading)


def _suitable_framing(dataset: Dataset, items: np.ndarray) -> str:
    """Where backdrops are busy, as in a street, a crop might leave out the very item."""
    return "garment" if views.can_be_cut_out(dataset, items) else "squash"


def _shapes(dataset: Dataset, types: list[str]) -> list[list[str]]:
    """Commonest first. Within one, the types with more items lead."""
    variety = collections.Counter(item.type for item in dataset.items)
    order = {name: (-variety[name], name) for name in types}
    worn = (
        [dataset.items[dataset.number[i]].type for i in outfit.items]
        for outfit in dataset.split("train")
    )
    counts = collections.Counter(tuple(sorted(names, key=order.__getitem__)) for names in worn)
    return [list(shape) for shape, _ in counts.most_common(20)]
