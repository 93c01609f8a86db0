"""From trained weights to a run: calibration, stand-ins, and what it knows of single photos."""

import contextlib
from collections.abc import Mapping

import numpy as np

from data_builders.errors import InputError
from data_builders.messages import note
from neural_stylist_jax.backbones.text import TextEncoder
from neural_stylist_jax.core import Weights
from neural_stylist_jax.explaining.causes import Alternatives
from neural_stylist_jax.explaining.looks import Describer, Subjects
from neural_stylist_jax.inference import stand_ins
from neural_stylist_jax.inference.scoring import Embedded, Encoded, Scorer
from neural_stylist_jax.recognition.familiarity import Familiarity
from neural_stylist_jax.recognition.phrases import Phrases, encode_lexicon
from neural_stylist_jax.recognition.recognizer import Examples, Recognizer
from neural_stylist_jax.runs import objects
from neural_stylist_jax.runs.run import Run, photo_keys
from neural_stylist_jax.training import validation
from neural_stylist_jax.training.custom import CustomMetric
from neural_stylist_jax.training.data import TrainingData
from neural_stylist_jax.training.planning import Plan

__all__ = ["finish", "lexicon_phrases"]

_STAND_IN_POOL = 20_000  # Wearings to choose stand-ins from.
_REFERENCES = 4096  # Training items to compare a new photo with, and to try in its place.


def lexicon_phrases(plan: Plan) -> Phrases | None:
    """The lexicon's vectors, if the backbone has a text tower."""
    inherited = plan.parent.recognizer if plan.parent else None
    if inherited and inherited.phrases:
        return inherited.phrases
    if not objects.make_backbone(plan.config).has_text:
        return None
    pinned = isinstance(plan.backbone_weights, str)
    source = plan.backbone_weights if pinned else str(plan.config.weights)
    # A parent's source of weights may be gone, and random weights have none.
    with contextlib.suppress(InputError) if plan.parent else contextlib.nullcontext():
        if source != "none" and (encoder := TextEncoder.find(source, plan.config.precision)):
            return encode_lexicon(encoder, plan.places.cache if pinned else None)
    note(
        source,
        "SigLIP's text tower or its tokenizer, spiece.model, cannot be had. This run will guess"
        " types less well, and refuse only blanks and noise. To have them, stop now, and train"
        " where the hub can be reached or with both files in a --weights folder.",
    )
    return None


def finish(
    data: TrainingData, best: Weights, phrases: Phrases | None, metrics: Mapping[str, CustomMetric]
) -> Run:
    plan, manifest = data.plan, data.plan.manifest
    worn = np.random.default_rng(0).permutation(plan.dataset.worn)[:_STAND_IN_POOL]
    needed = np.unique(np.concatenate([worn, plan.questions.items, plan.sample[:_REFERENCES]]))
    examples = data.view_rows[:_REFERENCES]
    encoded = data.encoded(best.variables("backbone"), np.union1d(needed, examples))

    scorer = Scorer(manifest.network, best.variables("network"), {})
    recognizer = _recognizer(data, scorer, encoded, phrases)
    embedder = Familiarity(scorer, recognizer.references) if plan.config.views else scorer
    items = embedder.embed(encoded, needed)
    scorer = validation.tempered(plan, validation.calibrated(plan, scorer, items), items)

    found = validation.measure(plan, scorer, items)
    figures = {name: metric.value for name, metric in found.items()}
    evidence = {name: dict(metric.details()) for name, metric in found.items()}
    evidence["auc"]["lead"] = found["auc"].lead

    groups = manifest.group_numbers(item.group for item in plan.dataset.items)
    pools = len(manifest.groups), len(manifest.types)
    seen = photo_keys(plan.dataset.items[n].photo for n in np.sort(plan.sample))
    seen_outfits = plan.dataset.training_keys
    if plan.parent:
        seen = np.union1d(seen, plan.parent.seen)
        seen_outfits = np.union1d(seen_outfits, plan.parent.seen_outfits)
    frozen = None if isinstance(plan.backbone_weights, str) else plan.backbone_weights
    return Run(
        manifest=manifest,
        scorer=scorer,
        stand_ins=stand_ins.collect(scorer, items, groups, worn, pools),
        seen=seen,
        validation=figures | validation.custom_figures(plan, scorer, items, metrics),
        backbone=best.variables("backbone") if plan.config.finetune else frozen,
        recognizer=recognizer,
        seen_outfits=seen_outfits,
        evidence=evidence,
        alternatives=_alternatives(plan, recognizer, encoded, items, groups),
    )


def _alternatives(
    plan: Plan, recognizer: Recognizer, encoded: Encoded, items: Embedded, groups: np.ndarray
) -> Alternatives:
    kept = plan.sample[:_REFERENCES]
    titles = [plan.dataset.items[n].title for n in kept]
    subjects = Subjects(encoded.rows.subset(kept), encoded.types[kept], titles)
    describer = Describer.fit(recognizer, subjects, plan.manifest.spec.widths[-1])
    embeddings = {name: x[kept].astype(np.float16) for name, x in items.embeddings.items()}
    return Alternatives(
        describer, Embedded(embeddings, subjects.types), groups[kept], describer(subjects)
    )


def _recognizer(
    data: TrainingData, scorer: Scorer, encoded: Encoded, phrases: Phrases | None
) -> Recognizer:
    references, restaged = data.plan.sample[:_REFERENCES], data.restaged[:_REFERENCES]
    photos = Examples(encoded.rows.subset(references), data.types[references])
    views = Examples(encoded.rows.subset(data.view_rows[:_REFERENCES]), data.types[restaged])
    return Recognizer.fit(scorer, photos, views, phrases)
