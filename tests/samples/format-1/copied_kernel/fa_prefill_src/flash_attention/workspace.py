"""The GM tensors through which a cube core and its vector cores hand blocks to each other."""

from typing import NamedTuple

from npusim.lang import Launch, Tile

from .problem import Problem


class Workspace(NamedTuple):
    """Each is [core group, slot, row, column]. Block j of a task uses slot j mod (prelaunch + 1).

    No flag says that a slot is free: the chain of QK, softmax and PV flags orders each write after the last read.
    """

    scores: Tile
    probabilities: Tile
    partial_out: Tile

    @classmethod
    def allocate(cls, problem: Problem, launch: Launch) -> "Workspace":
        schedule = problem.schedule
        slots = (launch.chip.cube_cores, schedule.prelaunch + 1, schedule.tile_q)
        # An edge block's last piece writes surplus columns after its own.
        columns = max(schedule.tile_kv, 2 * schedule.tile_q * (problem.mask != "none"))
        return cls(
            launch.workspace("scores", (*slots, columns), "fp32"),
            launch.workspace("probabilities", (*slots, columns), problem.dtype),
            launch.workspace("partial_out", (*slots, problem.value_dim), "fp32"),
        )
