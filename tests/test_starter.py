"""A run from photos alone, and the way up from it."""

import itertools
import random
import shutil

import numpy as np
import pytest
from conftest import HUES, ids, write_csv
from PIL import Image
from scipy.stats import spearmanr

from neural_stylist_jax import Config, InputError, Stylist, evaluate, repeat, train

KINDS = "top", "bottom", "shoes", "bag"
NAMES = [[f"{c}-{k}-{s}.png" for c in HUES for s in ("casual", "formal")] for k in KINDS]
OUTFITS = random.Random(0).sample(list(itertools.product(*NAMES)), 400)
SMALL = {"views": 8, "option": ("width:16", "hidden:32")}


def true_type(name):
    """The formal top is drawn as a blazer."""
    return "outerwear" if "top-formal" in name else name.split("-")[1]


def scores(run, photos, outfits=OUTFITS):
    stylist = Stylist.load(run)
    return np.array([x["score"] for x in stylist.score_many(outfits, stylist.index(photos))])


def test_a_flat_folder_gives_types_whole_outfits_and_a_plain_warning(starter, photos, cli):
    common = f"--workdir={starter}", f"--wardrobe={photos}"
    (reply,) = cli.json("complete", *common)
    for offer in reply["outfits"]:
        assert [item["type"] for item in offer["items"]] == list(map(true_type, ids(offer)))
        assert set(map(true_type, ids(offer))) >= set(KINDS)
        assert len({item.split("-")[0] for item in ids(offer)}) == 1
        assert "learned from no outfits" in offer["caveat"]
    assert "learned from no outfits" in cli("complete", *common)
    assert "outerwear" in Stylist.load(starter).types
    assert "no outfits to test on" in cli.error("evaluate", f"--workdir={starter}")


def test_few_random_outfits_pass_and_the_odd_item_is_blamed(starter, photos):
    assert 0.15 < np.mean(scores(starter, photos) > 0.5) < 0.35
    stylist = Stylist.load(starter)
    worn = [
        f"{color}-{kind}-casual.png"
        for color, kind in zip(("red", "red", "red", "green"), KINDS, strict=True)
    ]
    for aspect in ("overall", "color"):
        diagnosis = stylist.diagnose(worn, stylist.index(photos), aspect=aspect)
        assert ids(diagnosis)[0] == worn[3] and "green" in diagnosis["reason"]


def test_a_wardrobe_without_bags_lacks_none(photos, siglip, places, tmp_path):
    source = shutil.copytree(photos, tmp_path / "closet", ignore=shutil.ignore_patterns("*-bag-*"))
    train(Config(source=str(source)), tmp_path / "run", places)
    stylist = Stylist.load(tmp_path / "run")
    items = stylist.index(source)
    assert [offer["missing"] for offer in stylist.complete([], items)] == [[]] * 3
    assert stylist.complete([names[0] for names in NAMES[:3]], items)[0]["finished"]
    with pytest.raises(InputError, match="can judge new ones as it is"):
        train(Config(source=str(photos)), tmp_path / "run", places)


def test_subfolders_in_the_owners_words_sort_photos_and_strays_do_not_count(
    photos, siglip, places, tmp_path, capsys
):
    folders = {"top": "summer", "bottom": "jeans", "shoes": "Schuhe", "bag": "summer"}
    for photo in photos.iterdir():
        folder = tmp_path / "closet" / folders[photo.name.split("-")[1]]
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, folder)
    Image.new("RGB", (99, 99), "grey").save(tmp_path / "closet" / "wall.png")
    train(Config(source=str(tmp_path / "closet")), tmp_path / "run", places)
    assert "1 seem to show no garment" in capsys.readouterr().err
    stylist = Stylist.load(tmp_path / "run")
    items = stylist.index(tmp_path / "closet")
    assert list(items.left_out) == ["wall.png"]
    for entry in items.entries:
        assert (entry.type, entry.type_guessed) == (true_type(entry.id), "summer" in entry.id)
    assert stylist.complete([], items, types=["Schuhe", "jeans"])


def test_a_starter_is_made_once_and_can_be_repeated(starter, photos, places, tmp_path):
    assert train(Config(source=str(photos)), starter, places) == {}
    repeat(starter, tmp_path, places)
    np.testing.assert_allclose(scores(tmp_path, photos), scores(starter, photos), atol=1e-5)


def test_an_outfit_table_that_went_astray_is_no_reason_for_a_starter(photos, places, tmp_path):
    with pytest.raises(InputError, match="no outfits.csv.*--model, --epochs"):
        train(Config(source=str(photos), model="sat", epochs=2), tmp_path / "run", places)
    with pytest.raises(InputError, match="needs SigLIP's text tower"):
        train(Config(source=str(photos), backbone="tiny", image_size=224), tmp_path / "run", places)
    source = shutil.copytree(photos, tmp_path / "source")
    write_csv(source / "my outfits.csv", [("outfit_id", "items"), (1, " ".join(OUTFITS[0]))])
    with pytest.raises(InputError, match="If that is my outfits.csv, rename it"):
        train(Config(source=str(source)), tmp_path / "run", places)
    (source / "my outfits.csv").rename(source / "outfits.csv")
    with pytest.raises(InputError, match="32 items have no type.*--init_from"):
        train(Config(source=str(source)), tmp_path / "run", places)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [(",type,", ",kind,", "3 items have no type.*THEIRS:type"), (",bottom,", ",,", "no type: '7'")],
)
def test_outfits_without_a_starter_need_every_type(source, places, old, new, message):
    table = source / "items.csv"
    table.write_text(table.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(InputError, match=message):
        train(Config(source=str(source)), source.parent / "run", places)


def trained_on(reviews, starter, photos, places, folder):
    source = shutil.copytree(photos, folder / "source")
    rows = [(n, "yes" if yes else "no", *outfit) for n, (outfit, yes) in enumerate(reviews)]
    write_csv(source / "outfits.csv", [("outfit_id", "approved", *KINDS), *rows])
    train(Config(source=str(source), init_from=str(starter), **SMALL), folder / "run", places)
    return folder / "run"


def test_reviews_teach_a_taste_that_the_starter_lacks(starter, photos, places, tmp_path):
    def is_liked(outfit):  # A casual top with a formal bottom, or the other way round.
        return ("casual" in outfit[0]) != ("casual" in outfit[1])

    reviews = [(outfit, is_liked(outfit)) for outfit in OUTFITS[:300]]
    run = trained_on(reviews, starter, photos, places, tmp_path)
    liked = np.array(list(map(is_liked, OUTFITS[300:])))
    before, after = (scores(x, photos, OUTFITS[300:]) > 0.5 for x in (starter, run))
    assert np.mean(before == liked) < 0.6 and np.mean(after == liked) > 0.8
    assert evaluate(run, places=places)["auc"] > 0.9
    stylist = Stylist.load(run)
    offers = stylist.complete([], stylist.index(photos))
    assert all(is_liked(ids(offer)) and "caveat" not in offer for offer in offers)


@pytest.mark.parametrize("approved", [1, 0.5])
def test_reviews_of_the_starters_own_looks_only_tilt_its_order(
    starter, photos, places, tmp_path, approved
):
    everything = list(itertools.product(*NAMES))
    best = np.argsort(-scores(starter, photos, everything))[:120]
    # Rejecting its very best would teach a plain fit to reverse the starter's order.
    reviews = [(everything[n], rank >= 120 * (1 - approved)) for rank, n in enumerate(best)]
    run = trained_on(reviews, starter, photos, places, tmp_path)
    assert spearmanr(scores(run, photos), scores(starter, photos)).statistic > 0.85
    assert "little beyond its starter" in Stylist.load(run).run.caveat


def test_reviews_by_a_coin_leave_the_starters_order(starter, photos, places, tmp_path):
    rng = random.Random(1)
    run = trained_on(
        [(x, rng.random() < 0.5) for x in OUTFITS[:80]], starter, photos, places, tmp_path
    )
    assert spearmanr(scores(run, photos), scores(starter, photos)).statistic > 0.95
