"""Attention on a Hopper GPU."""
