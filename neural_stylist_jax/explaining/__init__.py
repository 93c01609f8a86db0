"""Why an item is at fault: which one change to it would help."""
