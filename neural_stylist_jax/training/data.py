"""A plan's items, encoded, and its batches."""

import functools
from typing import Any

import numpy as np

from neural_stylist_jax.backbones import weights
from neural_stylist_jax.core import FineTuning
from neural_stylist_jax.data import attributes, examples, loading, views, words
from neural_stylist_jax.data.batches import Batcher, ItemTable
from neural_stylist_jax.data.cache import Rows
from neural_stylist_jax.data.encoding import Encoder, Photo, encode
from neural_stylist_jax.inference.encoders import make_encoder
from neural_stylist_jax.inference.scoring import Encoded
from neural_stylist_jax.models import Spec
from neural_stylist_jax.runs import objects
from neural_stylist_jax.runs.config import Config, Places, settled
from neural_stylist_jax.training import hosts
from neural_stylist_jax.training.planning import Plan, make_plan

__all__ = ["TrainingData", "load_data"]

_BLOCK = 512  # Photos read from the pixel cache at once.


class TrainingData:
    """Making one encodes the training and validation items and the views, through the cache."""

    def __init__(self, plan: Plan):
        self.plan = plan
        items = plan.dataset.items
        number = {name: n for n, name in enumerate(plan.manifest.types)}
        self.types = np.array([number.get(item.type, 0) for item in items], np.int32)
        cells = plan.dataset.cells(range(len(items)))
        self.attributes = attributes.positions(plan.manifest.attributes, cells)
        self.words = words.to_ids([item.title for item in items], plan.manifest.vocabulary)
        self.restaged = plan.sample[: plan.config.views]
        self.view_rows = len(items) + np.arange(len(self.restaged))
        self.rows = self._rows()  # Features, or pixels when fine-tuning.

    @property
    def spec(self) -> Spec:
        """What a model needs to know of this data."""
        return self.plan.manifest.spec

    @functools.cached_property
    def batches(self) -> Batcher:
        """Those of all epochs. It can be iterated again and again, and has a length."""
        plan = self.plan
        return Batcher(
            plan.dataset,
            examples.of(plan.dataset, settled(plan.config.examples), plan.config.outfit_share),
            ItemTable(self.rows, self.types, self.attributes, self.words, self._views()),
            objects.make_sampler(plan.objective.sampler),
            size=settled(plan.config.batch_size),
            epochs=settled(plan.config.epochs),
            seed=plan.config.seed,
            loose=settled(plan.config.loose_items),
        )

    def fine_tuning(self, axis_name: str | None = None) -> FineTuning | None:
        """For `make_loss`: the config's backbone with its first weights, unless it is frozen."""
        config = self.plan.config
        if not config.finetune:
            return None
        backbone, variables = objects.make_backbone(config), self.plan.backbone_weights
        if isinstance(variables, str):
            variables = weights.load(backbone, variables)
        backbone = backbone.clone(axis_name=axis_name, trains=True)
        return FineTuning(backbone, variables, config.augment, bool(config.batch_norm))

    def encoded(self, backbone: Any, needed: np.ndarray) -> Encoded:
        """With features under these backbone variables, valid at `needed`. Every host must ask."""
        if not self.plan.config.finetune:
            return Encoded(self.rows, self.types, self.attributes, self.words)
        encoder = self._encoder(backbone)
        table = np.empty(len(needed), encoder.row)
        for field in ("palette", "empty"):
            table[field] = self.rows.take(field, needed)

        def features(numbers: np.ndarray) -> np.ndarray:
            blocks = np.split(numbers, range(_BLOCK, len(numbers), _BLOCK))
            return np.concatenate([encoder.apply(self.rows.take("inputs", x)) for x in blocks])

        table["inputs"] = hosts.shared(features, needed)
        positions = np.zeros(len(self.rows), int)
        positions[needed] = np.arange(len(needed))
        return Encoded(Rows(table, positions), self.types, self.attributes, self.words)

    @functools.cached_property
    def before_and_after(self) -> list[np.ndarray]:
        """Under the first weights: the features of the restaged items, and those of their views."""
        encoder = self._encoder(self.plan.backbone_weights)
        rows = encode(self._with_views(self.restaged), encoder, self.plan.places.cache)
        return np.split(rows.take("inputs"), 2)

    def _encoder(self, source: Any) -> Encoder:
        backbone = objects.make_backbone(self.plan.config)
        return make_encoder(backbone, source, self.plan.manifest.preprocessing)

    def _with_views(self, items: np.ndarray) -> list[Photo]:
        """The photos of these items, and then all the views."""
        photos = self.plan.dataset.photos
        return [*photos(items), *map(views.for_training, photos(self.restaged))]

    def _rows(self) -> Rows:
        plan = self.plan
        if plan.config.finetune:
            encoder = Encoder.of_pixels(plan.manifest.preprocessing)
        else:
            encoder = self._encoder(plan.backbone_weights)
        needed = np.union1d(plan.sample, plan.questions.items)
        numbers = np.concatenate([needed, self.view_rows])
        count = len(self.types) + len(self.view_rows)
        photos = self._with_views(needed)
        return loading.encode_items(photos, numbers, count, encoder, plan.places.cache)

    def _views(self) -> views.Views | None:
        if not self.plan.config.views:
            return None
        row = np.full(len(self.types), -1)
        row[self.restaged] = self.view_rows
        if not self.plan.config.corrects_staging:
            return views.Views(row, None)
        before, after = self.before_and_after
        return views.Views(row, after - before)


def load_data(config: Config, places: Places = Places()) -> TrainingData:
    """The data that `train` would use, for a loop of your own."""
    return TrainingData(make_plan(config, places))
