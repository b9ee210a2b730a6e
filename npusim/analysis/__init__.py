"""Figures that are worked out from a finished run."""
