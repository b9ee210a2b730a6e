"""`handoff: direct`, for a chip with paths from L0C to UB and from UB to L1.

The tasks, the blocks and the order of stages are those of `catlass`, but no block goes through GM. The ring of scores
is in the vector cores' UB, and the ring of probabilities is in L1. A block's partial output has a single buffer in UB,
which the cross-core flag OUT_FREE returns to the cube. See docs/changing-the-chip.md.
"""
