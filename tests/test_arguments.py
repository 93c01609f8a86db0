"""Arguments as people give them in Python."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
from small_training import CONFIG

from neural_stylist_jax import Config, InputError, evaluate, train
from neural_stylist_jax.runs.arguments import typed
from neural_stylist_jax.runs.run import Run

PAIR = ["top-0", "bag-60"]


def test_a_sweeps_numbers_lists_and_paths_become_what_a_run_stores(tmp_path):
    given = Config(
        source=tmp_path,
        seed=np.int64(2),
        epochs=3.0,
        clip=jnp.array(0.5),
        finetune=np.True_,
        option="width:16",
        loss=["color:0"],
        plugin=[tmp_path / "mine.py"],
        init_from=None,
    )
    plain = Config(
        source=str(tmp_path),
        seed=2,
        epochs=3,
        clip=0.5,
        finetune=True,
        option=("width:16",),
        loss=("color:0",),
        plugin=(str(tmp_path / "mine.py"),),
    )
    assert repr(typed(given)) == repr(plain)


def test_they_name_the_same_training(unbroken, places):
    same = dataclasses.replace(CONFIG, epochs=np.int64(CONFIG.epochs), option=[], loss=[])
    assert train(same, unbroken, places) == Run.open(unbroken).validation


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"finetune": "false"}, "finetune takes True or False, not 'false'"),
        ({"standardize": 2}, "standardize takes True or False"),
        ({"epochs": 1.5}, "epochs takes a whole number, not 1.5"),
        ({"fold": 10}, "--fold is from 0 to 9"),
        ({"epochs": np.nan}, "epochs takes a whole number"),
        ({"learning_rate": "1e-3"}, "learning_rate takes a number"),
        ({"learning_rate": [1e-3]}, "learning_rate takes a number"),
        ({"learning_rate": np.float32(-1)}, "learning_rate must be at least 0"),
        ({"option": {"width": 16}}, "option must be a list"),
        ({"loss": [("color", 0)]}, "loss takes text"),
    ],
)
def test_a_setting_of_another_type_is_refused_before_any_work(settings, message, tmp_path, places):
    with pytest.raises(InputError, match=message):
        train(dataclasses.replace(CONFIG, **settings), tmp_path / "run", places)
    assert not (tmp_path / "run").exists()


def test_so_is_one_for_evaluating_or_indexing(run, stylist, shop):
    with pytest.raises(InputError, match="retrieval takes True or False"):
        evaluate(run, retrieval="no")
    with pytest.raises(InputError, match="fetch takes True or False"):
        stylist.index(shop / "items.csv", fetch="no")


@pytest.mark.parametrize(
    ("call", "what"),
    [
        (lambda s, items: s.score("12", items), "an outfit"),
        (lambda s, items: s.score_many(PAIR, items), "outfit 1"),
        (lambda s, items: s.score_many({"12": PAIR}, items), "outfits"),
        (lambda s, items: s.diagnose_many([PAIR, 12], items), "outfit 2"),
        (lambda s, items: s.recommend_many([PAIR], items, locked="12"), "locked"),
        (lambda s, items: s.complete(PAIR, items, types="shoes"), "types"),
        (lambda s, items: s.complete_each(items, avoid=PAIR), "a look"),
        (lambda s, items: s.complete_each(items, done={"top-0": "12"}), "a look"),
        (lambda s, items: s.photos("shirt.jpg"), "the photos"),
        (lambda s, items: s.photos([b"", b""], ids="12"), "ids"),
    ],
)
def test_a_text_never_passes_for_its_letters_nor_a_dict_for_its_keys(stylist, items, call, what):
    with pytest.raises(InputError, match=f"^{what} must be a list"):
        call(stylist, items)


def test_nor_does_one_choose_the_items_to_index(stylist, shop):
    with pytest.raises(InputError, match="only must be a list"):
        stylist.index(shop / "items.csv", only="12")


@pytest.mark.parametrize("method", ["score", "score_many", "recommend", "complete", "cart"])
def test_a_tables_name_is_no_catalogue(stylist, method):
    with pytest.raises(InputError, match="what `index` or `photos` returns, not 'items.csv'"):
        getattr(stylist, method)(PAIR, "items.csv")
