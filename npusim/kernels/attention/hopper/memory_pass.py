"""Stands for the RoPE and cache-write kernel that some published times include. Only `npusim validate` runs it."""

from collections.abc import Mapping

from npusim.lang import Count, Index, Input, Kernel, Output, Program, TaskQueue, ceil_div, stage
from npusim.lang.gpu import Agents, Cta, GpuLaunch

from ...paging import Shapes

_CHUNK = 4096  # fp32 elements
_CHUNK_BYTES = 4 * _CHUNK
_WARPGROUPS = 2


class MemoryPass(Kernel):
    """Reads and writes the given numbers of bytes through registers, in whole chunks. Its values mean nothing."""

    _launch_class = GpuLaunch

    read_bytes: Count
    write_bytes: Count

    def inputs(self, given: Shapes) -> Mapping[str, Input]:
        return {"x": Input((ceil_div(self.read_bytes, _CHUNK_BYTES), _CHUNK), "fp32")}

    def outputs(self, inputs: Mapping[str, Input]) -> Mapping[str, Output]:
        return {"y": Output((ceil_div(self.write_bytes, _CHUNK_BYTES), _CHUNK), "fp32")}

    def launch(self, launch: GpuLaunch) -> None:  # type: ignore[override]
        x, y = launch.tensors["x"], launch.tensors["y"]
        registers = [launch.buffer("REG", f"chunk{i}", (_CHUNK,), "fp32") for i in range(_WARPGROUPS)]
        chunks = max(x.shape[0], y.shape[0])
        queue = TaskQueue(range(0, chunks, _WARPGROUPS))

        @stage("copy")
        def move(core: Cta, i: int, reads: bool, writes: bool, chunk: Index) -> None:
            if reads:
                core.warpgroups[i].load(registers[i], x[chunk])
            if writes:
                core.warpgroups[i].store(y[chunk], registers[i])

        def program(core: Cta) -> Program:
            core.begin()
            while (first := (yield from queue.next(core))) is not None:
                for i in range(_WARPGROUPS):
                    move(core, i, first + i < x.shape[0], first + i < y.shape[0], first + i)
                core.barrier("ALL")

        launch.start_ctas(program, ceil_div(chunks, _WARPGROUPS), 2, Agents(_WARPGROUPS))
