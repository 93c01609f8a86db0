"""Times each feature through each interface. See `__main__`."""
