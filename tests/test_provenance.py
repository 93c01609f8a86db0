"""A run knows the user's code that it was trained with."""

import dataclasses
import functools
import sys
from argparse import Namespace
from types import SimpleNamespace

import jax
import numpy as np
import optax
import pytest
from small_training import FLAGS

from neural_stylist_jax import (
    __version__,
)
from neural_stylist_jax.runs import provenance
from neural_stylist_jax.runs.run import Run

PLUGIN = """
from neural_stylist_jax import register_loss
from plugin_helper import FACTOR

@register_loss("mine")
def mine(outputs, batch):
    return FACTOR * outputs.verdict.logits.mean() ** 2
"""


@pytest.mark.parametrize("edited", ["mine.py", "plugin_helper.py"])
def test_an_edited_plugin_is_another_training(edited, cli, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(PLUGIN)
    (tmp_path / "plugin_helper.py").write_text("FACTOR = 2")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "plugin_helper", raising=False)
    command = (
        "train",
        *FLAGS[:4],
        "--views=0",
        "--epochs=1",
        "--loss=mine:1",
        f"--plugin={tmp_path / 'mine.py'}",
        f"--workdir={tmp_path / 'run'}",
    )
    assert cli(*command) == cli(*command)
    versions = Run.open(tmp_path / "run").manifest.versions
    assert sys.version.startswith(versions.pop("python") + ".")
    assert versions == {"neural_stylist_jax": __version__, "jax": jax.__version__}
    (tmp_path / edited).write_text((tmp_path / edited).read_text().replace("2", "4"))
    assert f"{edited[:-3]} is not the same" in cli.error(*command)


def test_of_a_script_only_the_loss_and_what_it_reaches_count():
    def recorded(text):
        names = {"__name__": "__main__"}
        exec(text, names)
        return provenance.user_code([names["loss"]])

    script = """
import functools, jax
SCALES = {"a": [2, 7]}
@jax.jit
def half(x, *, power=1.5): return x / SCALES["a"][0] ** power
def term(a, b, weight): return half(a) + b * weight
loss = functools.partial(term, weight=0.25)
"""
    assert recorded(script) == recorded(f"OTHER = 1\n\n{script}print(OTHER)")
    for old, new in (("[2,", "[3,"), ("x /", "x *"), ("+ b", "- b"), ("1.5", "2"), ("0.25", "1")):
        assert recorded(script.replace(old, new)) != recorded(script)


def in_script(expression, **names):
    return eval(expression, {"__name__": "__main__", **names})


def test_what_a_term_does_not_read_may_change():
    def digest(x):
        settings = Namespace(margin=1, workdir=x)
        return provenance.of_object(
            in_script("lambda o, b: o.mean() + A.margin", A=settings, mean=x)
        )

    assert digest(1) == digest(2)


@dataclasses.dataclass
class Frozen:
    margin: float


class Margin:
    def __init__(self, margin):
        self.margin = margin

    def __call__(self, outputs, batch):
        return self.margin


class Descent:
    def __init__(self, settings):
        self.settings = settings

    @classmethod
    def rate_of(cls, settings):
        return settings.rate

    def update(self, gradients, state, params):
        return -self.rate_of(self.settings) * gradients, state


class Scaled:
    def __init__(self, settings):
        self.settings = settings

    def __call__(self, outputs, batch):
        return self.settings.scale


@pytest.mark.parametrize(
    "make",
    [
        Margin,
        lambda x: Margin(x).__call__,
        lambda x: Frozen(x),
        lambda x: optax.partition({"a": optax.sgd(optax.linear_schedule(x, 0, 9))}, "a"),
        lambda x: optax.inject_hyperparams(optax.adam)(optax.constant_schedule(x)),
        lambda x: optax.MultiSteps(optax.adam(x), 2).gradient_transformation(),
        lambda x: in_script(
            "lambda outputs, batch: A.loss.margin", A=Namespace(loss=Namespace(margin=x))
        ),
        lambda x: in_script("lambda outputs, batch: F(batch)", F=np.sin if x < 0.2 else np.cos),
        lambda x: in_script("lambda outputs, batch: batch.step in S", S={x, "a"}),
        lambda x: in_script("lambda o, b: A.loss(b)", A=Namespace(loss=functools.partial(max, x))),
        lambda x: in_script("lambda outputs, batch: W", W=np.full(3, x)),
        lambda x: in_script("lambda n: F(A)", F=in_script("lambda a: a.lr"), A=Namespace(lr=x)),
        lambda x: functools.partial(in_script("lambda o, b, a: a.lr"), a=SimpleNamespace(lr=x)),
        lambda x: in_script("lambda o, b: getattr(A, 'lr')", A=Namespace(lr=x)),
        lambda x: in_script("lambda n: dict(**vars(A))", A=Namespace(lr=x)),
        lambda x: in_script("lambda o, b: A.f(b)", A=Namespace(f=in_script(f"lambda b: {x}"))),
        lambda x: Scaled(Namespace(scale=x)),
        lambda x: Descent(Namespace(rate=x)),
        lambda x: in_script("lambda o, b: F('lr')", F=functools.partial(getattr, Namespace(lr=x))),
    ],
)
def test_an_objects_digest_follows_the_values_that_it_holds(make):
    first, same, other = (provenance.of_object(make(x)) for x in (0.1, 0.1, 0.5))
    assert first == same != other


def test_odd_containers_give_one_digest():
    class Settings(dict):
        __getattr__ = dict.__getitem__

    def digest(order):
        registry = set()
        term = in_script(
            "lambda o, b: (S.a, D, R, A)",
            S=Settings(a=1),
            D={key: len(key) for key in order},
            R=registry,
            A=np.array([object(), "x"]),
        )
        registry.add(term)
        return provenance.of_object(term)

    assert digest(["top", "shoes"]) == digest(["shoes", "top"]) != digest(["top"])


def test_properties_gradient_rules_and_a_modules_settings_count(tmp_path, monkeypatch):
    def digest(text):
        names = {"__name__": "__main__"}
        exec(text, names)
        return provenance.of_object(names["Term"]())

    (tmp_path / "own_settings.py").write_text("SCALE = 0")
    monkeypatch.syspath_prepend(tmp_path)
    script = """
import jax, own_settings
own_settings.SCALE = 11
clipped = jax.custom_vjp(lambda x: x)
clipped.defvjp(lambda x: (x, None), lambda _, g: (22 * g,))
class Term:
    @property
    def margin(self): return self.unset + 33
    def __call__(self, outputs, batch): return clipped(own_settings.SCALE * self.margin)
"""
    assert digest(script) == digest(script)
    for number in ("11", "22", "33"):
        assert digest(script.replace(number, "44")) != digest(script)


def test_a_holder_whose_attributes_never_end_has_a_digest():
    class Endless:
        T = property(lambda self: Endless())

    first, second = (in_script("lambda o, b: A.T", A=Endless()) for _ in range(2))
    assert provenance.of_object(first) == provenance.of_object(second)


def test_a_plugin_is_the_same_code_as_a_path_and_as_a_module(run):
    manifest = Run.open(run).manifest
    path, module = (dataclasses.replace(manifest, code={x: "1"}) for x in ("plugin:mine", "mine"))
    assert not path.differences(module)


STARTED = [0]


class Talkative:
    @functools.cached_property
    def margin(self):
        return 0.1

    def describe(self):
        return STARTED

    def __call__(self, outputs, batch):
        return self.margin


def test_neither_a_cache_nor_a_method_that_is_never_called_counts():
    term = Talkative()
    first = provenance.of_object(term)
    STARTED[0] += 1
    assert provenance.of_object(term) == first
