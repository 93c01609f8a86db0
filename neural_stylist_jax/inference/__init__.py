"""Batched scoring, calibration and blame, on arrays."""
