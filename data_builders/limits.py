"""Limits on input. docs/data.md states them for users."""

MIN_ITEMS = 2
MAX_ITEMS = 32
MAX_TYPES = 256
MAX_PIXELS = 64_000_000
