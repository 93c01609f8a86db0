"""From trained weights to a run: calibration, stand-ins, and what it knows of single photos."""

from collections.abc import Mapping

import numpy as np

from neural_stylist_jax.core import Weights
from neural_stylist_jax.explaining.causes import Alternatives
from neural_stylist_jax.explaining.looks import Describer, Subjects
from neural_stylist_jax.inference import stand_ins
from neural_stylist_jax.inference.scoring import Embedded, Encoded, Scorer
from neural_stylist_jax.recognition import built_in
from neural_stylist_jax.recognition.familiarity import Familiarity
from neural_stylist_jax.recognition.phrases import Phrases
from neural_stylist_jax.recognition.recognizer import Examples, Recognizer
from neural_stylist_jax.runs.run import Run, photo_keys
from neural_stylist_jax.training import starter, validation
from neural_stylist_jax.training.custom import CustomMetric
from neural_stylist_jax.training.data import TrainingData
from neural_stylist_jax.training.planning import Plan

__all__ = ["finish"]

_STAND_IN_POOL = 20_000  # Wearings to choose stand-ins from.
_REFERENCES = 4096  # Training items to compare a new photo with, and to try in its place.


def finish(
    data: TrainingData, best: Weights, phrases: Phrases | None, metrics: Mapping[str, CustomMetric]
) -> Run:
    plan, manifest = data.plan, data.plan.manifest
    # The outfits behind a starter's model may be too few to show every type.
    wearings = plan.sample if manifest.starter else plan.dataset.worn
    worn = np.random.default_rng(0).permutation(wearings)[:_STAND_IN_POOL]
    needed = np.unique(np.concatenate([worn, plan.questions.items, plan.sample[:_REFERENCES]]))
    examples = data.view_rows[:_REFERENCES]
    encoded = data.encoded(best.variables("backbone"), np.union1d(needed, examples))

    variables = best.variables("network")
    if manifest.starter and phrases:
        variables["starter"] = starter.variables(plan, encoded, phrases, worn)
    scorer = Scorer(manifest.judging_network, variables, {})
    recognizer = _recognizer(data, scorer, encoded, phrases)
    embedder = Familiarity(scorer, recognizer.references) if manifest.ignores_staging else scorer
    items = embedder.embed(encoded, needed)
    if manifest.starter:
        scorer = starter.calibrated(plan, scorer, items, worn)
    else:
        scorer = validation.tempered(plan, validation.calibrated(plan, scorer, items), items)

    found = validation.measure(plan, scorer, items) if manifest.trained else {}
    figures = {name: metric.value for name, metric in found.items()}
    evidence = {name: dict(metric.details()) for name, metric in found.items()}
    if found:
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
    found = Recognizer.fit(scorer, photos, views, phrases)
    if not data.plan.manifest.starter:
        return found
    # A wardrobe with no hat must still know one.
    return found._replace(guesser=found.guesser._replace(by_garment=built_in.BY_GARMENT))
