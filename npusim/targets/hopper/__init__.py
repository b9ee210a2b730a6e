"""NVIDIA's Hopper family. It is a cost model of attention for comparison, and not a general model of a GPU."""
