"""Generated data of any size. A photo is a patch of smooth noise on white, like a product's."""

import io
import json
from pathlib import Path

import joblib
import numpy as np
import pyarrow
from PIL import Image, ImageOps
from pyarrow import parquet

__all__ = ["TYPES", "catalog", "polyvore_outfits"]

TYPES = "top", "bottom", "shoes", "bag", "accessory"


def _photo(rng: np.random.Generator, side: int) -> bytes:
    file = io.BytesIO()
    coarse = rng.integers(256, size=(side // 8, side // 8, 3), dtype=np.uint8)
    patch = Image.fromarray(coarse).resize((side * 3 // 4,) * 2, Image.Resampling.BILINEAR)
    ImageOps.expand(patch, side // 8, "white").save(file, "JPEG")
    return file.getvalue()


def catalog(folder: Path, items: int, outfits: int, side: int) -> None:
    rng = np.random.default_rng(items)
    folder.mkdir()
    photos = joblib.Parallel(-1, prefer="threads", return_as="generator")(
        joblib.delayed(_photo)(own, side) for own in rng.spawn(items)
    )
    for n, photo in enumerate(photos):
        (folder / f"{n}.jpg").write_bytes(photo)
    rows = (
        f"{n},{n}.jpg,{TYPES[n % 5]},shade{n % 31} cut{n % 17},{n % 199}\n" for n in range(items)
    )
    (folder / "items.csv").write_text("item_id,image,type,title,price\n" + "".join(rows))
    worn = 5 * rng.integers(items // 5, size=(outfits, 5)) + np.arange(5)
    rows = (f"{n},{item}\n" for n, outfit in enumerate(worn) for item in outfit)
    (folder / "outfits.csv").write_text("outfit_id,item_id\n" + "".join(rows))


def polyvore_outfits(folder: Path, items: int) -> None:
    """The real release's proportions: 16 kB a photo, and 400 bytes of metadata an item."""
    rng = np.random.default_rng(0)
    tables = folder / "data" / "nondisjoint"
    lists = folder / "nondisjoint"
    tables.mkdir(parents=True)
    lists.mkdir()
    entry = {"url_name": "striped linen shirt", "title": "", "description": "soft " * 60}
    metadata = {str(n): entry | {"semantic_category": TYPES[n % 5]} for n in range(items)}
    (folder / "polyvore_item_metadata.json").write_text(json.dumps(metadata))
    outfits = [
        {"set_id": str(n), "items": [{"item_id": str(5 * n + i), "index": i + 1} for i in range(5)]}
        for n in range(items // 5)
    ]
    for name, part in (("train", outfits[: items // 6]), ("test", outfits[items // 6 :])):
        (lists / f"{name}.json").write_text(json.dumps(part))
    photos = [_photo(rng, 240) for _ in range(100)]  # Bytes after a JPEG's end make each distinct.
    schema = pyarrow.schema(
        {"item_id": pyarrow.string(), "image": pyarrow.struct({"bytes": pyarrow.binary()})}
    )
    with parquet.ParquetWriter(tables / "train.parquet", schema) as writer:
        for start in range(0, items, 1000):
            numbers = range(start, min(start + 1000, items))
            rows = [
                {"item_id": str(n), "image": {"bytes": photos[n % 100] + b"%d" % n}}
                for n in numbers
            ]
            writer.write_table(pyarrow.Table.from_pylist(rows, schema))
