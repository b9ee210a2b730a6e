"""Draws and exports a run. Import a module here only when it is needed: matplotlib is slow to load."""
