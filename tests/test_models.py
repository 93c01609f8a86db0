"""Every model, held to the one interface."""

import jax
import numpy as np
import pytest

from neural_stylist_jax import Config, InputError, Stylist, load_data, train
from neural_stylist_jax.inference.scoring import judge
from neural_stylist_jax.layers.precision import exact
from neural_stylist_jax.models import MODELS
from neural_stylist_jax.training.trainer import make_loop

SMALL = {
    "dataset": "sketches/small",
    "backbone": "tiny",
    "image_size": 32,
    "epochs": 1,
    "views": 32,
}
NAMES = sorted(MODELS)


@pytest.mark.parametrize("name", NAMES)
def test_a_model_trains_and_serves(name, places, shop, bad_outfits, tmp_path):
    train(Config(model=name, option=("width:16",), **SMALL), tmp_path / "run", places)
    stylist = Stylist.load((tmp_path / "run").rename(tmp_path / "moved"))
    items, scorer = stylist.index(shop / "items.csv"), stylist.run.scorer

    rng = np.random.default_rng(0)
    tops = np.flatnonzero(items.embedded.types == stylist.types.index("top"))
    outfit = np.array([*tops[:2], tops.max() + 1, tops.max() + 30])
    alone = scorer.scores(items.embedded, outfit[None])[0]
    crowd = np.stack([rng.permutation(len(items))[:5] for _ in range(9)])
    crowd[:4] = [[*rng.permutation(outfit), -1] for _ in range(4)]
    scores = scorer.scores(items.embedded, crowd)
    np.testing.assert_allclose(scores[:4], alone, atol=1e-5)
    assert len(set(scores[4:])) == 5

    def judged(padding):  # Empty slots may hold anything, and there may be any number of them.
        worn, mask = (
            items.embedded.take(np.array([[*outfit, *padding]])),
            np.arange(4 + len(padding))[None] < 4,
        )
        return jax.jit(exact(judge), static_argnums=0)(
            scorer.network, scorer.variables, worn, mask
        )["overall"].logits

    np.testing.assert_allclose(
        judged([7, 90, 3]), scorer.logits(items.embedded, outfit[None])["overall"], atol=1e-4
    )

    worn = bad_outfits[0].items
    diagnosis, repair = stylist.diagnose(worn, items), stylist.recommend(worn, items)
    assert list(diagnosis["probabilities"]) == ["good", "normal", "bad"]
    assert len({item["blame"] for item in diagnosis["items"]}) == 4
    assert repair["score_after"] >= repair["score_before"] == diagnosis["score"]
    if name not in ("mlcc", "stylist"):
        with pytest.raises(InputError, match="no colour aspect"):
            stylist.score(worn, items, aspect="color")


def first_loss(config, places, change):
    loop, fresh = make_loop(load_data(config, places), places.cache / "unused")
    step, batch = jax.jit(loop.step), next(iter(loop.batches))
    return [step(fresh.state, changed)[1] for changed in (batch, *change(batch))]


def degenerate(batch):
    yield batch._replace(
        words=0 * batch.words, outfits=0 * batch.outfits, rivals=0 * batch.rivals + 1
    )
    yield batch._replace(mask=batch.mask & False, positive=batch.positive & False)


@pytest.mark.parametrize(
    "settings",
    [
        *({"model": name, "option": ("width:16",)} for name in NAMES),
        {"model": "mlcc", "option": ("width:0", "predictor:concat", "masks:false", "color:false")},
        *(
            {"model": "mlcc", "option": ("width:8", f"predictor:{p}", "color:false")}
            for p in ("2fc", "cp")
        ),
        {"model": "csa", "satl": True, "precision": "bfloat16"},
        {"model": "csa", "option": ("mining:true",), "satl": True, "satl_weights": "free"},
    ],
    ids=lambda settings: "-".join([settings["model"], *settings.get("option", ["satl"])]),
)
def test_a_fine_tuning_step_is_finite_on_empty_titles_repeats_and_masked_rows(
    settings, places, shop
):
    config = Config(
        **SMALL | settings | {"dataset": "catalog", "source": str(shop), "finetune": True}
    )
    results = first_loss(config, places, degenerate)
    assert np.isfinite(jax.tree.leaves(results)).all()
    assert results[0]["gradient_norm"] > 0
