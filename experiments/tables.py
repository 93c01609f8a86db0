"""The rows of the papers' tables, and the recipe that each row has on each of their data sets."""

from pathlib import Path
from typing import NamedTuple

__all__ = ["COLUMNS", "FLAGFILES", "ROWS", "TABLES", "Recipe", "Table", "family", "paper_recipe"]

_HERE = Path(__file__).parent.resolve()
_CONDITIONAL = "type_aware", "sce", "csa"
_BESIDE_MLCC = "pooling", "self_attention", "bilstm", "type_aware", "sce", "mcn", "csa", "ocm_cf"
_LATER = "s_val", "ssl", "outfit_transformer"

# The flags that make a row what it is. They come last, so nothing overrides them.
ROWS = {name: [f"--model={name}"] for name in (*_BESIDE_MLCC, *_LATER, "mlcc", "stylist")}
for _name in _CONDITIONAL:
    ROWS[_name] = [f"--model={_name}", "--nosatl"]
    ROWS[f"{_name}-satl"] = [f"--model={_name}", "--satl"]
ROWS |= {"sat": ["--model=sat", "--satl"], "sat-nosatl": ["--model=sat", "--nosatl"]}
for _name in ("concat", "1fc", "2fc", "cp"):
    ROWS[f"mlcc-{_name}"] = ["--model=mlcc", f"--option=predictor:{_name}"]
ROWS["mlcc-noc"] = ["--model=mlcc", "--option=color:false"]

COLUMNS = {
    "auc": "AUC",
    "accuracy": "Accuracy",
    "binary_auc": "Binary AUC",
    "binary_accuracy": "Binary accuracy",
    "fitb": "FITB",
    "fitb_unseen": "Unseen",
    "culprit": "Culprit",
} | {f"recall@{k}": f"R@{k}" for k in (10, 30, 50)}


class Table(NamedTuple):
    title: str
    rows: tuple[str, ...]
    datasets: tuple[str, ...] = ()  # Those that it was published on, if it was.
    splits: tuple[str, ...] = ("test",)


_EVALUATION3 = ("evaluation3/subset",)
_POLYVORE = "polyvore_outfits/nondisjoint", "polyvore_outfits/disjoint"
_MLCC_ROWS = (*_BESIDE_MLCC, "mlcc")
_ABLATIONS = "mlcc-1fc", "mlcc-2fc", "mlcc-cp", "mlcc-noc"
_SAT_ROWS = "sat-nosatl", "sat"
_EXTENDED = tuple(name + suffix for name in _CONDITIONAL for suffix in ("", "-satl"))

TABLES = {
    "mlcc3": Table("Neural Stylist's Table 3", _MLCC_ROWS, _EVALUATION3),
    "mlcc4": Table("Neural Stylist's Table 4", _MLCC_ROWS, ("polyvore_t",)),
    "mlcc5": Table("Neural Stylist's Table 5", _MLCC_ROWS, ("pog_five",), ("test", "test2")),
    "mlcc7": Table("Neural Stylist's Table 7", (*_ABLATIONS, "mlcc"), _EVALUATION3),
    "sat1": Table("SAT's Table 1", (*_CONDITIONAL, "s_val", "ssl", "ocm_cf", "sat"), _POLYVORE),
    "sat2": Table("SAT's Table 2", _SAT_ROWS, _POLYVORE),
    "sat3": Table("SAT's Table 3", _EXTENDED, _POLYVORE),
    # The same comparisons, for any data.
    "models": Table(
        "Models", (*_BESIDE_MLCC, "ssl", "outfit_transformer", "sat", "mlcc", "stylist")
    ),
    "satl": Table("SATL", (*_SAT_ROWS, *_EXTENDED)),
    "ablations": Table("MLCC's ablations", ("mlcc", "mlcc-concat", *_ABLATIONS)),
}

_MLCC_DATA = "evaluation3", "polyvore_t", "pog"
_SHIPPED = {
    "mlcc": _MLCC_DATA,
    "sat": ("nondisjoint", "disjoint", *_CONDITIONAL),
    "baselines": (*_BESIDE_MLCC, *_LATER),
}
FLAGFILES = {_HERE / folder / f"{name}.cfg" for folder, names in _SHIPPED.items() for name in names}
# Neural Stylist's section 4.4 gives these to all methods. The rate and its schedule are MCN's.
_FOR_ALL_METHODS = (
    *("backbone", "image_size", "examples", "batch_size", "epochs"),
    *("optimizer", "learning_rate", "schedule", "decay"),
)


class Recipe(NamedTuple):
    name: str
    flags: list[str]


def family(dataset: str) -> str:
    """The name under which a data set's figures were published."""
    name, _, variant = dataset.partition("/")
    if name == "polyvore_outfits":
        return f"{name}/{variant or 'nondisjoint'}"
    return name.removesuffix("_five")


def _flagfile(name: str) -> Recipe:
    lines = (_HERE / f"{name}.cfg").read_text().splitlines()
    return Recipe(f"{name}.cfg", [line for line in lines if line.startswith("--")])


def paper_recipe(model: str, dataset: str) -> Recipe | None:
    """As the paper that uses this data set ran the model, or else as its own authors did."""
    published_as = family(dataset)
    lead = _flagfile(f"mlcc/{published_as}" if published_as in _MLCC_DATA else "mlcc/polyvore_t")
    if model == "mlcc":
        return lead
    if model == "sat":
        return _flagfile("sat/disjoint" if published_as == _POLYVORE[1] else "sat/nondisjoint")
    if model in _CONDITIONAL and published_as in _POLYVORE:
        return _flagfile(f"sat/{model}")
    if model not in (*_BESIDE_MLCC, *_LATER):
        return None
    own = _flagfile(f"baselines/{model}")
    if model in _LATER:
        return own._replace(name=f"{own.name}, second-hand")
    if published_as not in _MLCC_DATA:
        return own
    common = [flag for flag in lead.flags if flag[2:].partition("=")[0] in _FOR_ALL_METHODS]
    if (model, published_as) == ("mcn", "evaluation3"):  # Section 4.9.
        common.append("--option=predictor:concat")
    return Recipe(f"{own.name}, {lead.name}", [*own.flags, *common])
