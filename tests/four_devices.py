"""Run by test_training.py: prints how far one update on four devices is from that on one."""

import json
import sys

import jax
import numpy as np

from neural_stylist_jax import Config, Places


def main(source):
    from neural_stylist_jax.training.parallel import Jitted, Pmapped
    from neural_stylist_jax.training.setup import Setup

    # MCN has batch norm in its head, and the in-batch title loss.
    settings = {
        "model": "mcn",
        "option": ("width:8",),
        "backbone": "tiny",
        "image_size": 32,
        "finetune": True,
    }
    config = Config(
        source=source, augment=("flip", "crop"), optimizer="sgd", learning_rate=0.1, **settings
    )
    setup = Setup(config, Places())
    start, (numbers, outfits) = setup.first_state(), setup.batcher.plan(0)[0]
    batch = setup.batcher.batch(
        numbers[:9], outfits[:9], 0, 0.2
    )  # The last device gets only padding.
    assert not batch.present[-len(batch.present) // 4 :].any()

    def updated(form, devices):
        form = form(setup.step, devices)
        return form.to_host(form(form.replicate(start), *form.feed(batch, setup.rows))[0])[:2]

    one = updated(Jitted, jax.devices()[:1])
    others = {
        "moved": start[:2],
        "jit": updated(Jitted, jax.devices()),
        "pmap": updated(Pmapped, jax.devices()),
    }
    gaps = {
        n: jax.tree.leaves(jax.tree.map(lambda a, b: np.abs(a - b).max(), one, x))
        for n, x in others.items()
    }
    print(json.dumps({name: float(max(values)) for name, values in gaps.items()}))


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 4)
    main(sys.argv[1])
