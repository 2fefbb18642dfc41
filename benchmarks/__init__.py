"""Measurements behind the figures in docs/. Run them from a clone, on a quiet machine."""
