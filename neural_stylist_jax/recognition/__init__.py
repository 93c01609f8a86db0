"""What a run makes of one photo: how familiar it is, its type, its colour, or no garment."""
