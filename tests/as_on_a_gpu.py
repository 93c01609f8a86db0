"""Run by test_accelerators.py: uses the product as on two GPUs, and lowers all it jits for CUDA.

The devices are virtual. It prints where each function that was lowered is jitted.
"""

import dataclasses
import functools
import json
import sys
from pathlib import Path

import jax
import pytest

LOWERED, jit = set(), jax.jit


class Lowering:
    """Stands for `jax.jit`."""

    def __init__(self, function, place, **options):
        self.jitted, self.done = jit(function, **options), False
        self.place, self.eval_shape = place, self.jitted.eval_shape

    def __call__(self, *arguments):
        is_traced = any(isinstance(x, jax.core.Tracer) for x in jax.tree.leaves(arguments))
        if not (self.done or is_traced):
            exported = jax.export.export(self.jitted, platforms=["cuda"])(*arguments)
            assert exported.platforms == ("cuda",)
        self.done = True
        LOWERED.add(self.place)
        return self.jitted(*arguments)


def ours_only(function=None, **options):
    caller = sys._getframe(1)
    if "neural_stylist_jax" not in caller.f_globals["__name__"]:
        return jit(function, **options) if function else functools.partial(jit, **options)
    return Lowering(function, (caller.f_code.co_filename, caller.f_lineno), **options)


def main(shop, folder, photo):
    # Not on import: pytest imports this file too, in search of doctests.
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 2)
    jax.default_backend, jax.jit = lambda: "gpu", ours_only
    from neural_stylist_jax import Config, Stylist, evaluate, load_data, train
    from neural_stylist_jax.core import make_loss
    from neural_stylist_jax.training.parallel import stream
    from neural_stylist_jax.training.trainer import make_loop

    small = {"source": shop, "backbone": "tiny", "image_size": 32, "epochs": 1, "views": 32}
    figures = train(Config(**small), folder / "frozen")
    stylist = Stylist.load(folder / "frozen")
    items = stylist.index(Path(shop) / "items.csv")
    outfits = [[entry.id for entry in items.entries[n::50][:4]] for n in range(50)] * 6
    many = stylist.score_many(outfits, items)
    assert abs(many[-1]["score"] - stylist.score(outfits[-1], items)["score"]) < 1e-5
    first, alone = next(stylist.diagnose_many(outfits, items)), stylist.diagnose(outfits[0], items)
    assert jax.tree.leaves(first) == pytest.approx(jax.tree.leaves(alone), abs=1e-4)
    stylist.recommend([("top", Path(photo)), *outfits[0][1:]], items, threshold=1)

    tuned = Config(**small, model="mcn", option=("width:8",), finetune=True)
    train(tuned, folder / "tuned")
    evaluate(folder / "tuned", rule="printed")
    data = load_data(tuned)
    loss = make_loss(data.plan.manifest.network, data.plan.objective, data.fine_tuning())
    loss.init(jax.random.key(0), next(iter(data.batches)))

    loop, fresh = make_loop(load_data(dataclasses.replace(tuned, parallel="pmap")), folder / "no")
    batch = next(stream(loop.form, loop.batches, loop.batches.draws()))
    export = jax.export.export(jit(loop.form.compile(loop.step)), platforms=["cuda"])
    assert "all_gather" in export(loop.form.replicate(fresh.state), batch).mlir_module()

    precision = stylist.run.manifest.config.precision
    print(json.dumps({"lowered": sorted(LOWERED), "precision": precision, **figures}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
