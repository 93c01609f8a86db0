"""Wishes in words: what they ask for, and how well an item answers."""
