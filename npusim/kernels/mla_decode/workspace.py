"""The GM tensors through which a cube core and its vector cores exchange blocks."""

from npusim.lang import Index, Launch, Tile, round_up

from ..latent import LATENT
from .tiling import TASK_ROWS, Tiling


class Workspace:
    """Each core group has two slots, and block j of a task uses slot j mod 2.

    A slot needs no "free" flag: the chain of QK, softmax and PV flags orders each write after the previous read.
    """

    def __init__(self, tiling: Tiling, launch: Launch) -> None:
        groups, slot_size = tiling.cores, TASK_ROWS * tiling.block_keys
        self._scores = launch.workspace("scores", (groups, 2, slot_size), "fp32")
        # As in upstream, the general kernel's slots of P are twice as large as necessary.
        self._probabilities = launch.workspace(
            "probabilities", (groups, 2, max(slot_size, 32768)), tiling.problem.dtype
        )
        self.partial_out = launch.workspace("partial_out", (groups, 2, TASK_ROWS, LATENT), "fp32")
        self.spilled_out = launch.workspace("spilled_out", (groups, TASK_ROWS, LATENT), "fp32")

    def scores(self, group: Index, slot: int, keys: int) -> Tile:
        """Rows are packed as tightly as the block allows. Their padding to 16 columns holds undefined values."""
        return self._scores[group, slot].view(TASK_ROWS, round_up(keys, 16))

    def probabilities(self, group: Index, slot: int, keys: int) -> Tile:
        return self._probabilities[group, slot].view(TASK_ROWS, round_up(keys, 16))
