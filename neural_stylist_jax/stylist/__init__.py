"""A trained run at work on photos and catalogues."""
