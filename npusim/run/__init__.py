"""Reads a config, binds inputs, launches the kernel, checks its outputs, and stores the run."""
