"""From a `Config` to a finished run: the plan, the data, the loop and its checkpoints."""
