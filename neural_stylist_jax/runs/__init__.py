"""Settings, and the folder that a training leaves."""
