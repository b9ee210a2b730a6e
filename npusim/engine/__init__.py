"""Cores, pipes, signals and bandwidth servers on SimPy. It knows no kernel and no chip family."""
