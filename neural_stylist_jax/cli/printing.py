"""Results as text for people. `--json` prints the same objects whole."""

import json
from collections.abc import Callable
from typing import Any

from data_builders.messages import printable

__all__ = [
    "appearance",
    "diagnosis",
    "emit",
    "metrics",
    "offers",
    "prepared",
    "repair",
    "trained",
    "verdict",
]

Result = dict[str, Any]
_FAMILIAR = 0.8  # Below this familiarity, text output says so.
_STOPS = {
    "threshold": "the outfit is good enough",
    "max_swaps": "no more swaps are allowed",
    "no_gain": "no substitute scores higher",
}


def emit(result: Result, as_json: bool, describe: Callable[[Result], str]) -> None:
    print(json.dumps(result) if as_json else describe(_printable(result)))


def _printable(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(key): _printable(part) for key, part in value.items()}
    if isinstance(value, list):
        return [_printable(part) for part in value]
    return printable(value) if isinstance(value, str) else value


def _left_out(result: Result) -> list[str]:
    return [f"Left out: {count:,} {what}" for what, count in result["left_out"].items()]


def prepared(result: Result) -> str:
    splits = ", ".join(f"{count:,} {split}" for split, count in result["outfits"].items())
    lines = [
        f"{result['items']:,} items with {result['photos']:,} distinct photos",
        f"{result['questions']:,} fixed questions",
        f"Outfits: {splits}",
        *(
            f"Also in training, of {split}: {shared['outfits']:,} outfits, and"
            f" {shared['items']:,} of {shared['of_items']:,} items"
            for split, shared in result["shared_with_training"].items()
        ),
        *_left_out(result),
        *[f"They are listed in {result['left_out_list']}"] * bool(result["left_out"]),
    ]
    return "\n".join([*lines, f"Prepared in {result['folder']}"])


def metrics(result: Result) -> str:
    heading = ", ".join(filter(None, (result["split"], result["restage"])))
    lines = [f"{heading:<18}{'%':>6}{'95% interval':>16}{'chance':>9}{'questions':>11}"]
    for name, detail in result["details"].items():
        interval = " to ".join(f"{100 * end:.1f}" for end in detail["interval"])
        pool = f"  in pools of {result['mean_pool']:,.0f}" if name.startswith("recall") else ""
        lines.append(
            f"{name:<18}{100 * result[name]:>6.1f}{interval:>16}"
            f"{100 * detail['chance']:>9.1f}{detail['count']:>11,}{pool}"
        )
    if "calibration_error" in result:
        lines.append(f"{'calibration_error':<18}{100 * result['calibration_error']:>6.1f}")
    return "\n".join(lines + _left_out(result))


def trained(result: Result) -> str:
    figures, heading = result["validation"], f"Trained {result['workdir']}."
    if not result["details"]:  # Format 1 stored the figures alone.
        return f"{heading} On validation: " + ", ".join(
            f"{n} {100 * x:.1f}" for n, x in figures.items()
        )
    details = {name: result["details"][name] for name in ("auc", *figures)}
    table = {"split": "validation", "restage": None, "details": details, "left_out": {}}
    return f"{heading}\n{metrics(table | figures)}"


def _headline(result: Result) -> str:
    chances = ", ".join(
        f"{level} {chance:.2f}" for level, chance in result["probabilities"].items()
    )
    return f"{result['outfit_id']}: {result['level']}, score {result['score']:.3f} ({chances})"


def _doubts(item: Result) -> list[str]:
    doubts = ["type guessed"] if item["type_guessed"] else []
    if item["familiarity"] is not None and item["familiarity"] < _FAMILIAR:
        doubts.append(f"unfamiliar photo: {item['familiarity']:.2f}")
    return doubts


def _with_notes(text: str, notes: list[str]) -> str:
    return f"{text.rstrip()}  ({', '.join(notes)})" if notes else text.rstrip()


def _item(item: Result, *, mark_owned: bool = False) -> str:
    owned = ["owned"] if mark_owned and item["owned"] else []
    return _with_notes(
        f"{item['type']:<12} {item['item_id']}  {item['title']}", owned + _doubts(item)
    )


def _doubtful_items(result: Result) -> list[str]:
    return [f"  {_item(item)}" for item in result["items"] if _doubts(item)]


def appearance(result: Result) -> str:
    if result["instead"]:
        return f"{'no garment':<22} {result['item_id']}  (looks like {result['instead']})"
    line = f"{result['type']:<12} {result['color']:<9} {result['item_id']}"
    return _with_notes(line, _doubts(result))


def verdict(result: Result) -> str:
    return "\n".join([_headline(result), *_doubtful_items(result)])


def diagnosis(result: Result) -> str:
    items = [f"  blame {item['blame']:+6.2f}  {_item(item)}" for item in result["items"]]
    return "\n".join([_headline(result), f"  {result['reason']}", *items])


def repair(result: Result) -> str:
    before, after = (
        f"{result[f'level_{when}']} {result[f'score_{when}']:.3f}" for when in ("before", "after")
    )
    swaps = [
        f"  swap {swap['remove']} for {swap['add']}: {swap['score']:.3f}"
        for swap in result["swaps"]
    ]
    return "\n".join(
        [
            f"{result['outfit_id']}: {before} -> {after}",
            *swaps,
            *_doubtful_items(result),
            f"  Stopped: {_STOPS[result['stopped']]}.",
        ]
    )


def offers(result: Result) -> str:
    lines = []
    for n, outfit in enumerate(result["outfits"], 1):
        lines.append(_headline(outfit | {"outfit_id": f"{result['outfit_id']}, offer {n}"}))
        lines += [f"  {_item(item, mark_owned=True)}" for item in outfit["items"]]
        lines += [f"  {kind:<12} nothing on offer" for kind in outfit["missing"]]
    return "\n".join(lines) or f"{result['outfit_id']}: no candidates"
