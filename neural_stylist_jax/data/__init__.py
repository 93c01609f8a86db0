"""Item and outfit tables, palettes, words, sampling and the feature cache."""
