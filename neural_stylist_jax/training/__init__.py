"""The step, its jit and pmap forms, the loop and checkpoints."""
