"""Polyvore Outfits, SAT's data set, with its official questions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyarrow import parquet

from data_builders.builder import OutfitBuilder, config, from_files
from data_builders.errors import malformed
from data_builders.records import BINARY, Item, LeftOut, Outfit, Question, Release
from data_builders.tables import read_json, read_text

__all__ = ["PolyvoreOutfits", "read_split"]

_SPLITS = {"train": "train", "valid": "validation", "test": "test"}
_METADATA = "polyvore_item_metadata.json"


def read_split(folder: Path, name: str) -> tuple[list[Outfit], list[Question]]:
    """A split's outfits and questions, whose `<set_id>_<index>` tokens become item ids."""
    split, outfits, questions, tokens = _SPLITS[name], [], [], {}
    with malformed(path := folder / f"{name}.json"):
        for outfit in read_json(path):
            worn = {f"{outfit['set_id']}_{i['index']}": i["item_id"] for i in outfit["items"]}
            outfits.append(Outfit(outfit["set_id"], tuple(worn.values()), split))
            tokens.update(worn)

    def resolve(names: list[str]) -> tuple[str, ...]:
        return tuple(tokens.get(token, token) for token in names)  # Unknown ones get reported.

    if name != "train" and (path := folder / f"compatibility_{name}.txt").exists():
        with malformed(path):
            for label, *names in filter(None, map(str.split, read_text(path).splitlines())):
                answer = {"1": BINARY[0], "0": BINARY[1]}[label]
                questions.append(Question("compatibility", split, resolve(names), answer))
    if name != "train" and (path := folder / f"fill_in_blank_{name}.json").exists():
        with malformed(path):
            for q in read_json(path):
                # The blank's own token: one variant puts it first, the other shuffles.
                truth = f"{q['question'][0].rpartition('_')[0]}_{q['blank_position']}"
                candidates = resolve(q["answers"])
                answer = candidates[q["answers"].index(truth)]
                questions.append(
                    Question("fitb", split, resolve(q["question"]), answer, candidates)
                )
    return outfits, questions


def _brief(entry: dict[str, Any]) -> Any:
    """Keeps an item's type and title only, as the 105 MB of metadata is parsed."""
    if "semantic_category" not in entry:
        return entry
    return entry["semantic_category"], entry.get("title") or entry.get("url_name") or ""


class PolyvoreOutfits(OutfitBuilder):
    """Outfits of 2 to 19 items of 11 types, with fixed compatibility and FITB questions."""

    BUILDER_CONFIGS = [
        config("nondisjoint", "Splits share items."),
        config("disjoint", "Splits share few items."),
    ]
    CITATION = "Vasileva, Plummer, Dusad, Rajpal, Kumar and Forsyth (2018), type-aware embeddings."
    TERMS = "Gated: accept the terms on its Hugging Face page."
    MANUAL_DOWNLOAD_INSTRUCTIONS = "Download huggingface.co/datasets/mvasil/polyvore-outfits."
    LAYOUT = f"""\
  {_METADATA}
  <config>/{{train,valid,test}}.json    one or more
  <config>/compatibility_<split>.txt, fill_in_blank_<split>.json
  images/<item_id>.jpg, or data/<config>/*.parquet"""

    def read(self) -> Release:
        folder = self.source / self.variant
        names = [name for name in _SPLITS if (folder / f"{name}.json").exists()]
        tables = sorted((self.source / "data" / self.variant).glob("*.parquet"))
        self.require(
            _METADATA,
            f"{self.variant}/{(names or ['train'])[0]}.json",
            "data" if tables else "images",
        )
        splits = [read_split(folder, name) for name in names]
        outfits = [outfit for part, _ in splits for outfit in part]
        metadata = read_json(self.source / _METADATA, object_hook=_brief)
        worn = dict.fromkeys(item for outfit in outfits for item in outfit.items)
        items = [
            Item(item, *metadata[item]) for item in worn if isinstance(metadata.get(item), tuple)
        ]

        def from_parquet() -> Iterator[tuple[str, str, bytes | None]]:
            wanted = {item.id for item in items}
            for path in tables:
                with (
                    malformed(path),
                    parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file,
                ):
                    for batch in file.iter_batches(256, columns=["item_id", "image"]):
                        for row in batch.to_pylist():
                            if (item := str(row["item_id"])) in wanted:
                                wanted.remove(item)
                                yield (
                                    item,
                                    f"{path}, item {item}",
                                    (row["image"] or {}).get("bytes"),
                                )

        files = from_files(
            {i.id: self.source / "images" / f"{i.id}.jpg" for i in items if not tables}
        )
        return Release(
            items,
            outfits,
            from_parquet if tables else files,
            [question for _, part in splits for question in part],
            [
                LeftOut("item", i, "no metadata")
                for i in worn
                if not isinstance(metadata.get(i), tuple)
            ],
        )
