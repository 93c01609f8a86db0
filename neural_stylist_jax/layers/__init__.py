"""Pure building blocks of models."""
