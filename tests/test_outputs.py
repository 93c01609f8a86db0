"""The files that commands write, where something is there already."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from neural_stylist_jax import evaluate


@pytest.mark.parametrize(
    ("command", "flag", "suffix"),
    [
        *(("score", "figure", suffix) for suffix in ("png", "jpg", "pdf", "svg")),
        ("describe", "embeddings", "npz"),
        ("evaluate", "predictions", "jsonl"),
    ],
)
def test_an_output_replaces_an_earlier_one_and_nothing_else(
    command, flag, suffix, cli, run, photos, tmp_path
):
    photo, path = photos / "red-top-casual.png", tmp_path / f"out.{suffix}"
    worn = [] if command == "evaluate" else [f"top={photo}", f"bag={photos / 'red-bag-casual.png'}"]
    given = command, f"--workdir={run}", f"--{flag}={path}", *worn
    assert cli(*given) == cli(*given)
    path.write_bytes(photo.read_bytes())
    assert "holds something else than" in cli.error(*given)
    assert path.read_bytes() == photo.read_bytes()


def test_predictions_go_through_a_link_and_into_a_pipe(run, places, tmp_path):
    (link := tmp_path / "link").symlink_to(target := tmp_path / "target")
    os.mkfifo(pipe := tmp_path / "pipe")
    evaluate(run, predictions=link, split="val", places=places)
    with ThreadPoolExecutor() as pool:
        piped = pool.submit(pipe.read_text)
        evaluate(run, predictions=pipe, split="validation", places=places)
    assert link.is_symlink() and pipe.is_fifo()
    assert piped.result() == target.read_text() != ""
