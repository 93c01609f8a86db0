import dataclasses
import errno
import io
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from conftest import saved
from PIL import Image

from data_builders import InputError
from neural_stylist_jax.data.encoding import Encoder, Photo, encode
from neural_stylist_jax.data.photos import Preprocessing


def grey(shade):
    file = io.BytesIO()
    Image.new("L", (8, 8), shade).save(file, "PNG")
    return Photo.from_bytes(file.getvalue(), str(shade))


class Counting:
    def __init__(self, fail_after=np.inf):
        self.count, self.fail_after = 0, fail_after
        self.encoder = Encoder("mean", Preprocessing(32), np.dtype((np.float32, 3)), self.apply)

    def apply(self, pixels):
        if self.count >= self.fail_after:
            raise KeyboardInterrupt
        self.count += len(pixels)
        return pixels.mean((1, 2))

    def shades(self, shades, folder):
        return (
            encode([grey(shade) for shade in shades], self.encoder, folder)
            .take("inputs")[:, 0]
            .tolist()
        )


def test_each_content_is_encoded_once(tmp_path):
    counting = Counting()
    assert counting.shades([5, 9, 5], tmp_path) == [5, 9, 5]
    assert counting.shades([9, 7], tmp_path) == [9, 7]
    assert counting.count == 3


@pytest.mark.parametrize(
    "change", [{"identity": "other weights"}, {"preprocessing": Preprocessing(48)}]
)
def test_another_recipe_shares_nothing(tmp_path, change):
    counting = Counting()
    counting.shades([5], tmp_path)
    encode([grey(5)], dataclasses.replace(counting.encoder, **change), tmp_path)
    assert counting.count == 2


def test_an_interrupted_encoding_resumes(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        Counting(fail_after=64).shades(range(100), tmp_path)
    counting = Counting()
    assert counting.shades(range(100), tmp_path) == list(range(100))
    assert counting.count == 36


@pytest.mark.parametrize("name", ["rows", "keys"])
@pytest.mark.parametrize(
    "damage",
    [
        lambda b: b[: len(b) // 2 + 1],
        lambda b: b + b"torn",
        lambda b: bytes(len(b)),
        lambda b: b[:2] + b"\x07" + b[3:],
    ],
)
def test_damage_is_encoded_again_and_never_returned(tmp_path, name, damage):
    Counting().shades([1, 2, 3], tmp_path)
    (path,) = tmp_path.rglob(name)
    path.write_bytes(damage(path.read_bytes()))
    assert Counting().shades([1, 2, 3, 4], tmp_path) == [1, 2, 3, 4]


def test_writers_can_share_a_cache(tmp_path):
    jobs = [list(range(start, start + 90)) for start in (0, 40, 80)]
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda shades: Counting().shades(shades, tmp_path), jobs)) == jobs


def test_worker_processes_give_the_same_rows_and_name_a_bad_photo(monkeypatch):
    monkeypatch.setattr("loky.cpu_count", lambda: 16)
    photos, encoder = [grey(shade) for shade in range(250)], Counting().encoder
    alone, many = encode(photos, encoder, None), encode(photos * 9, encoder, None)
    np.testing.assert_array_equal(many.table, np.tile(alone.table, 9))
    with pytest.raises(InputError, match="broken: not an image"):
        encode([Photo.from_bytes(b"junk", "broken"), *photos * 9], encoder, None)


def test_writers_share_the_work_and_store_each_row_once(tmp_path):
    together, workers = threading.Barrier(3), [Counting() for _ in range(3)]
    photos = [
        Photo.from_bytes(saved(Image.new("RGB", (8, 8), (n % 250, n // 250, 0))), "")
        for n in range(900)
    ]

    def work(counting):
        together.wait()
        return encode(photos, counting.encoder, tmp_path).take("inputs")[:, 0].tolist()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, workers)) == [[n % 250 for n in range(900)]] * 3
    assert sum(counting.count for counting in workers) == 900
    assert next(tmp_path.rglob("rows")).stat().st_size == 900 * workers[0].encoder.row.itemsize


def test_the_claim_of_a_killed_process_lapses(tmp_path):
    Counting().shades([1], tmp_path)
    (claim := next(tmp_path.rglob("rows")).with_name("dead.claim")).write_text(grey(2).digest)
    assert Counting().shades([1, 2], tmp_path) == [1, 2]
    assert not claim.exists()


def test_a_read_only_cache_serves_what_it_holds(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise OSError(errno.EROFS, "Read-only file system")

    Counting().shades([1, 2], tmp_path)
    for name in ("pathlib.Path.mkdir", "pathlib.Path.touch", "filelock.BaseFileLock.acquire"):
        monkeypatch.setattr(name, refuse)
    assert Counting().shades([2, 1], tmp_path) == [2, 1]
    with pytest.raises(InputError, match="lacks 1 of the photos, and is read-only"):
        Counting().shades([2, 3], tmp_path)
