"""Run by test_parallel.py: prints how far one update on four devices is from that on one."""

import dataclasses
import json
import sys
from unittest import mock

import jax
import numpy as np

from neural_stylist_jax import Config, Places


def main(source):
    from neural_stylist_jax import load_data
    from neural_stylist_jax.training.parallel import stream
    from neural_stylist_jax.training.trainer import make_loop

    # MCN has batch norm in its head, and the in-batch title loss.
    small = {"option": ("width:8",), "backbone": "tiny", "image_size": 32}
    recipe = {"augment": ("flip", "crop"), "optimizer": "sgd", "learning_rate": 0.5}
    config = Config(source=source, model="mcn", finetune=True, epochs=1, **small, **recipe)

    def updated(parallel, count):
        data = load_data(dataclasses.replace(config, parallel=parallel), Places())
        with mock.patch("jax.devices", return_value=jax.devices()[:count]):
            loop, fresh = make_loop(data, Places().cache / "unused")
        draw = next(loop.batches.draws())
        draw = draw._replace(numbers=draw.numbers[:9], outfits=draw.outfits[:9])
        present = loop.batches.batch(draw).present
        assert not present[-len(present) // 4 :].any()  # The last device gets only padding.
        (batch,) = stream(loop.form, loop.batches, [draw])
        state, _ = loop.form.compile(loop.step)(loop.form.replicate(fresh.state), batch)
        return fresh.state.weights, loop.form.to_host(state).weights

    start, one = updated("jit", 1)
    others = {"moved": start, "jit": updated("jit", 4)[1], "pmap": updated("pmap", 4)[1]}
    gaps = {
        n: jax.tree.leaves(jax.tree.map(lambda a, b: np.abs(a - b).max(), one, x))
        for n, x in others.items()
    }
    print(json.dumps({name: float(max(values)) for name, values in gaps.items()}))


if __name__ == "__main__":
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", 4)
    main(sys.argv[1])
