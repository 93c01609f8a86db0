"""The papers' experiments and our benchmarks. Run each as `python -m experiments.NAME`."""
