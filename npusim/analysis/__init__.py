"""Figures that are computed from a finished run."""
