"""The schedule of PTO-ISA's manual flash attention. See docs/pto-attention.md."""

from npusim.lang import Launch, TaskQueue

from .cube import Cube
from .fifos import Fifos
from .tiling import Tiling
from .vector import Vector

__all__ = ["Tiling", "start"]


def start(tiling: Tiling, launch: Launch) -> None:
    groups = min(launch.chip.cube_cores, tiling.block_count)
    blocks, fifos = TaskQueue(tiling.blocks()), Fifos.allocate(tiling, launch, groups)
    cube, vector = Cube(tiling, launch, fifos, blocks), Vector(tiling, launch, fifos, blocks)
    sizes = tiling.schedule.model_dump(include={"tile_q", "tile_kv", "cube_kv", "prelaunch"})
    launch.require_fit(head_dim=tiling.problem.head_dim, **sizes)
    launch.start(cube=cube.program, vector=vector.program, groups=groups, tasks=tiling.block_count)
