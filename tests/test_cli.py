import subprocess
import sys

import pytest
from conftest import ROOT, TINY, program, write_csv
from PIL import Image
from pytest import approx


@pytest.fixture
def photos(shop, bad_outfits):
    return [f"{item.split('-')[0]}={shop / 'images' / item}.png" for item in bad_outfits[0].items]


def test_the_json_of_each_command(cli, run, shop, photos, stylist, items, bad_outfits, tmp_path):
    common, worn = (f"--workdir={run}", f"--items={shop / 'items.csv'}"), bad_outfits[0].items
    (score,) = cli.json("score", common[0], *photos)
    assert score["score"] == approx(stylist.score(worn, items)["score"], abs=1e-5)
    assert set(score) == {"outfit_id", "score", "level", "probabilities", "items"}
    assert cli.json("diagnose", *common, *worn) == [
        {"outfit_id": "outfit"} | stylist.diagnose(worn, items)
    ]
    (repair,) = cli.json(
        "recommend", *common, *photos, "--where=stock:yes", f"--figure={tmp_path / 'out.png'}"
    )
    assert repair["swaps"] and all(
        items.entries[items.find(s["add"])].columns["stock"] == "yes" for s in repair["swaps"]
    )
    assert Image.open(tmp_path / "out.png").height > 700
    assert cli.json("complete", *common, worn[0], "--types=bag,shoes")[0][
        "outfits"
    ] == stylist.complete(worn[:1], items, types=["bag", "shoes"])
    for command, *more in (
        ["similar"],
        ["cart"],
        ["swap", f"--remove={worn[0]}"],
        ["complete", "--types=bag"],
    ):
        assert "offer 1" in cli(command, *common, *worn, *more)


def test_a_table_of_outfits_is_answered_in_order_from_a_flagfile(
    cli, run, shop, bad_outfits, tmp_path
):
    rows = [
        (name, item)
        for name, outfit in zip(("b", "007", "a"), bad_outfits, strict=False)
        for item in outfit.items
    ]
    write_csv(tmp_path / "outfits.csv", [("outfit_id", "item_id"), *rows])
    (tmp_path / "flags").write_text(
        f"# A comment.\n--workdir={run}\n--items={shop / 'items.csv'}\n"
        f"--outfits={tmp_path / 'outfits.csv'}\n"
    )
    for command in ("score", "diagnose", "recommend"):
        assert [r["outfit_id"] for r in cli.json(command, f"--flagfile={tmp_path / 'flags'}")] == [
            "b",
            "007",
            "a",
        ]


@pytest.mark.parametrize("command", ["recommend", "swap"])
def test_a_table_that_stops_names_the_outfit(command, cli, run, shop, items, tmp_path):
    top, bottom, bag = (
        next(entry.id for entry in items.entries if entry.type == kind)
        for kind in ("top", "bottom", "bag")
    )
    rows = [("first", top), ("first", bottom), ("second", top), ("second", bag)]
    write_csv(tmp_path / "outfits.csv", [("outfit_id", "item_id"), *rows])
    status, out, err = cli.status(
        command,
        f"--workdir={run}",
        f"--items={shop / 'items.csv'}",
        f"--outfits={tmp_path / 'outfits.csv'}",
        "--wish=no bag" if command == "recommend" else f"--remove={bottom}",
    )
    assert status == 1 and "first" in out
    assert err.endswith("\nStopped at outfit second.\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("scor", "Did you mean 'score'?"),
        ("train --epoch=3", "unknown flag 'epoch'. Did you mean 'epochs'?"),
        ("train --epochs=many --workdir=out", "--epochs=many"),
        ("train --epochs=0 --workdir=out", "epochs must be at least 1"),
        ("train --model=mlc --workdir=out", "Did you mean 'mlcc'?"),
        ("train --model=mlcc --option=predictor:sum --workdir=out", "unknown predictor 'sum'"),
        ("train --model=mlcc --satl --workdir=out", "--satl needs a triplet loss"),
        ("train --loss=unheard_of:1 --workdir=out", "needs --plugin"),
        ("train --workdir=out", "Missing: --source"),
        (
            "train --workdir=out --dataset=sketches/small --backbone=tiny --model=sat"
            " --loss=color:1",
            "does not suit",
        ),
        ("train", "needs --workdir"),
        ("score --workdir=out top=a.png bag=b.png", "out holds no run"),
        ("score RUN top=good.png", "2 to 32 items, not 1"),
        ("score RUN top=good.png bag=gone.png", "gone.png: no such file"),
        ("score RUN top=good.png bag=junk.png", "junk.png: not an image"),
        ("score RUN top=good.png hat=junk.png", "junk.png: unknown type 'hat'"),
        ("score RUN good.png junk.png", "good.png: a run of version 0.1.0 cannot guess a type"),
        ("score RUN --items=items.csv a b", "items.csv, row 3: junk.png: not an image"),
        ("score RUN --items=items.csv a c", "unknown item 'c'"),
        ("score RUN --items=items.csv x y", "unknown item 'x'"),
        ("recommend RUN top=good.png bag=good.png", "give --items"),
        ("evaluate RUN --split=tests", "no tests outfits"),
        (
            "evaluate RUN --seed=1",
            "not use --seed, which is for train, repeat. Did you mean --question_seed",
        ),
        ("evaluate RUN --questions=. --question_seed=1", "--questions are fixed"),
        ("evaluate RUN --dataset=sketches/small --negatives=one", "for data without labels"),
        ("evaluate RUN --dataset=sketches/small --type_map=bags:bag", "unknown type 'bags'"),
        ("score RUN --where=stock:yes top=good.png bag=good.png", "score does not use --where"),
        ("score RUN --skip_missing top=good.png bag=good.png", "--skip_missing needs --items"),
        ("score RUN --weights=. top=good.png bag=good.png", "cannot read the weights"),
        ("serve RUN --items=items.csv --json", "serve does not use --json"),
        ("train --workdir=out --decay=0.9", "--decay needs --schedule"),
        ("train --workdir=out --backbone_rate=0.5", "--backbone_rate needs --finetune"),
        ("train --workdir=out --processes=2", "--processes needs --coordinator"),
        ("prepare --dataset=polyvore_t --source=. --photos=.", "does not use --photos"),
        ("prepare --dataset=sketches --source=shop", "does not use --source"),
    ],
)
def test_bad_input_gets_a_short_message_and_writes_nothing(
    cli, run, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    Image.new("RGB", (9, 9)).save("good.png")
    (tmp_path / "junk.png").write_text("junk")
    (tmp_path / "items.csv").write_text("item_id,image,type\na,good.png,top\nb,junk.png,bag\n")
    assert message in cli.error(
        *(f"--workdir={run}" if word == "RUN" else word for word in arguments.split())
    )
    assert not (tmp_path / "out").exists()


def test_running_out_of_device_memory_says_what_to_do(cli, monkeypatch):
    def exhaust(*arguments):
        raise RuntimeError("RESOURCE_EXHAUSTED: Out of memory while trying to allocate")

    monkeypatch.setattr("neural_stylist_jax.training.trainer.train", exhaust)
    assert "Lower --batch_size" in cli.error("train", *TINY, "--workdir=unused")


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        (
            "from neural_stylist_jax.cli.main import main; main(['-h']); main(['scor'])",
            "numpy",
        ),
        (
            "import data_builders.outfit_table, data_builders.photo_files, data_builders.images",
            "tensorflow_datasets",
        ),
        ("import data_builders.catalog", "jax"),
    ],
)
def test_light_paths_stay_light(code, absent):
    check = f"{code}; import sys; assert '{absent}' not in sys.modules"
    assert (
        subprocess.run([sys.executable, "-c", check], cwd=ROOT, capture_output=True).returncode == 0
    )


@pytest.mark.parametrize(
    "arguments",
    [
        "train --dataset=sketches/small --workdir=gs://bucket/run",
        "prepare --dataset=sketches/small --data_dir=gs://bucket/data",
        "prepare --dataset=sketches/small --cache_dir=s3://bucket/cache",
        "prepare --source=gs://bucket/shop",
        "evaluate RUN --predictions=gs://bucket/answers",
        "describe RUN --items=gs://bucket/items.csv",
        "train --workdir=out --init_from=gs://bucket/run",
    ],
)
def test_a_bucket_is_not_taken_for_a_folder(cli, run, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    words = (f"--workdir={run}" if word == "RUN" else word for word in arguments.split())
    assert "addresses are not supported" in cli.error(*words)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["complete --types=bag", "similar", "cart"])
def test_offers_can_be_drawn(cli, run, shop, photos, tmp_path, command):
    given = f"--workdir={run}", f"--items={shop / 'items.csv'}", f"--figure={tmp_path / 'a.png'}"
    (result,) = cli.json(*command.split(), *given, *photos)
    assert Image.open(tmp_path / "a.png").height == approx(264 * len(result["outfits"]), abs=2)


def test_other_peoples_text_cannot_steer_the_terminal(cli, run, shop, tmp_path):
    odd, photo = "a\x1b[31m\nfake: good\u202e", shop / "images" / "top-0.png"
    items = [(odd, photo, "top", "\x1b[2J"), ("b", photo, "bag", ""), ("c", "\x1b[2J", "bag", "")]
    write_csv(tmp_path / "items.csv", [("item_id", "image", "type", "title"), *items])
    common = f"--workdir={run}", f"--items={tmp_path / 'items.csv'}"
    said = [
        cli("diagnose", *common, odd, "b"),
        cli.error("score", *common, "b", "c"),
        cli.error("complete", *common, "--skip_missing", "zzz"),
        cli.error("score", f"--workdir={tmp_path}/\x1b[2J", "a", "b"),
    ]
    for text in said:
        assert "\\x1b[" in text
        assert not any(bad in text for bad in ("\x1b", "\nfake", "\u202e"))


def test_absls_own_flags_work(places, tmp_path):
    def run(*flags):
        process = program("prepare", "--dataset=sketches/small", *flags)
        out, err = process.communicate()
        assert process.returncode == 0, err
        return out, err

    (tmp_path / "chatty.py").write_text("import logging; logging.getLogger('mine').info('hello')")
    assert run(f"--plugin={tmp_path / 'chatty.py'}")[1] == ""
    run(f"--plugin={tmp_path / 'chatty.py'}", "-v", "0", f"--log_dir={tmp_path / 'logs'}")
    assert "hello" in (tmp_path / "logs" / "neural-stylist.INFO").read_text()
    assert "dataset_info" in run("--verbosity=0")[1]
    assert run("--only_check_args") == ("", "")
    assert "--pdb_post_mortem" in run("--helpfull")[0]
