"""Results as text for people. `--json` prints the same objects whole."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from data_builders.messages import printable
from neural_stylist_jax.evaluation.results import RunComparison
from neural_stylist_jax.stylist.results import (
    Appearance,
    Diagnosis,
    Offers,
    Repair,
    Score,
    ShownItem,
)

__all__ = [
    "appearance",
    "comparison",
    "diagnosis",
    "emit",
    "emit_for",
    "lookbook",
    "metrics",
    "offers",
    "prepared",
    "repair",
    "trained",
    "score",
    "started",
]

Result = Mapping[str, Any]
_FAMILIAR = 0.8  # Below this familiarity, text output says so.
_STOPS = {
    "threshold": "the outfit is good enough",
    "max_swaps": "no more swaps are allowed",
    "no_gain": "no substitute scores clearly higher",
}


def emit[T](result: T, as_json: bool, describe: Callable[[T], str]) -> None:
    print(json.dumps(result) if as_json else describe(_printable(result)))


def emit_for(
    outfit_id: str, result: Any, as_json: bool, describe: Callable[[str, Any], str]
) -> None:
    """The answer for one outfit: an object, or a list of offers."""
    if isinstance(result, Offers):
        result = {"outfits": result} | ({} if result else {"why": result.why})
    if as_json:
        print(json.dumps({"outfit_id": outfit_id, **result}))
    else:
        print(describe(printable(outfit_id), _printable(result)))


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
    ]
    if result["left_out"]:
        lines.append(f"They are listed in {result['left_out_list']}")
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
    details = {
        name: result["details"][name] for name in ("auc", *figures) if name in result["details"]
    }
    table = {"split": "validation", "restage": None, "details": details, "left_out": {}}
    return f"{heading}\n{metrics(table | figures)}"


def started(result: Result) -> str:
    return f"Made {result['workdir']}. {result['caveat']}"


def comparison(result: RunComparison) -> str:
    lines = [
        f"{', '.join(result['runs'])} against {', '.join(result['baseline'])}",
        f"{result['split']:<18}{'baseline':>9}{'%':>7}{'difference':>12}{'95% interval':>16}"
        f"{'questions':>11}",
    ]
    for name, row in result["metrics"].items():
        interval = " to ".join(f"{100 * end:+.1f}" for end in row["interval"])
        lines.append(
            f"{name:<18}{100 * row['baseline']:>9.1f}{100 * row['value']:>7.1f}"
            f"{100 * row['difference']:>+12.1f}{interval:>16}{row['count']:>11,}"
        )
    return "\n".join(lines)


def _headline(name: str, result: Score | Diagnosis) -> str:
    chances = ", ".join(f"{grade} {p:.2f}" for grade, p in result["probabilities"].items())
    return f"{name}: {result['level']}, score {result['score']:.3f} ({chances})"


def _doubts(item: ShownItem | Appearance) -> list[str]:
    doubts = ["type guessed"] if item["type_guessed"] else []
    if item["familiarity"] is not None and item["familiarity"] < _FAMILIAR:
        doubts.append(f"unfamiliar photo: {item['familiarity']:.2f}")
    return doubts


def _with_notes(text: str, notes: list[str]) -> str:
    return f"{text.rstrip()}  ({', '.join(notes)})" if notes else text.rstrip()


def _wished(result: Result, item: str) -> list[str]:
    return [f"wished: {result['wished'][item]}"] if item in result["wished"] else []


def _item(item: ShownItem, *, mark_owned: bool = False, wished: Sequence[str] = ()) -> str:
    owned = ["owned"] if mark_owned and item["owned"] else []
    line = f"{item['type']:<12} {item['item_id']}  {item['title']}"
    return _with_notes(line, [*wished, *owned, *_doubts(item)])


def _doubtful(items: Sequence[ShownItem]) -> list[str]:
    return [f"  {_item(item)}" for item in items if _doubts(item)]


def appearance(result: Appearance) -> str:
    if result["instead"]:
        return f"{'no garment':<22} {result['item_id']}  (looks like {result['instead']})"
    line = f"{result['type']:<12} {result['color']:<9} {result['item_id']}"
    return _with_notes(line, _doubts(result))


def score(name: str, result: Score) -> str:
    return "\n".join([_headline(name, result), *_doubtful(result["items"])])


def diagnosis(name: str, result: Diagnosis) -> str:
    items = [f"  blame {item['blame']:+6.2f}  {_item(item)}" for item in result["items"]]
    return "\n".join([_headline(name, result), f"  {result['reason']}", *items])


def repair(name: str, result: Repair) -> str:
    before = f"{result['level_before']} {result['score_before']:.3f}"
    after = f"{result['level_after']} {result['score_after']:.3f}"
    swaps = [
        _with_notes(f"  swap {x['remove']} for {x['add']}", _wished(result, x["add"]))
        for x in result["swaps"]
    ]
    stopped = f"  Stopped: {_STOPS[result['stopped']]}."
    return "\n".join([f"{name}: {before} -> {after}", *swaps, *_doubtful(result["items"]), stopped])


def offers(name: str, result: Result) -> str:
    lines = []
    for n, offer in enumerate(result["outfits"], 1):
        lines.append(
            _headline(f"{name}, {'finished' if offer['finished'] else f'offer {n}'}", offer)
        )
        for item in offer["items"]:
            lines.append(
                f"  {_item(item, mark_owned=True, wished=_wished(offer, item['item_id']))}"
            )
        lines += [f"  {kind:<12} nothing on offer" for kind in offer["missing"]]
        if offer["finished"]:
            lines.append("  It has all that such an outfit usually has. --types adds more.")
    return "\n".join(lines) or f"{name}: no candidates: {result['why']}"


def lookbook(result: Result) -> str:
    return (
        f"{result['looks']:,} looks are in {result['out']}, and drawn in {result['sheets']}."
        " To train on them, write yes or no under `approved`."
    )
