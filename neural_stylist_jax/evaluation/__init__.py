"""Questions and metrics."""
