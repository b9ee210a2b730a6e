"""GM, L2 and the clock outlive a launch, and a program needs no Python front end."""

import numpy as np
import pytest
from support import sketch

from npusim.engine.device import Device
from npusim.errors import KernelFault
from npusim.isa.instruction import Definition, reads, writes
from npusim.isa.tile import Region, Tile, round_up
from npusim.lang import Input, Output
from npusim.lang.host import plan_launch
from npusim.observe.path import critical_path
from npusim.observe.values import Memory, Values, unwritten
from npusim.program.buffers import Buffers
from npusim.program.builder import Builder
from npusim.program.ops import Site
from npusim.program.recorder import Memos
from npusim.run.chips import preset
from npusim.targets import target_of
from npusim.targets.ascend_a2.target import AscendA2

CHIP = preset("ascend-910b2")
TARGET = target_of(CHIP)
LENGTH = 1024


def doubling(launch):
    """y = 2 x, through a workspace."""
    ub = launch.buffer("UB", "ub", (LENGTH,), "fp32")
    scratch = launch.workspace("scratch", (LENGTH,), "fp32")

    def program(core):
        if core.sub_index == 0:
            for dst, src in ((ub, launch.tensors["x"]), (scratch, ub), (ub, scratch)):
                core.copy(dst, src)
                core.barrier("ALL")
            core.muls(ub, ub, 2)
            core.barrier("ALL")
            core.copy(launch.tensors["y"], ub)

    launch.start(vector=program, groups=1)


def launch_doubling(device, **allocations):
    declared = {"x": Input((LENGTH,), "fp32"), "y": Output((LENGTH,), "fp32")}
    plan = plan_launch(sketch(doubling), CHIP, declared, {}, allocations.__getitem__)
    for tile in plan.tensors.values():
        device.gm.setdefault(tile.region.allocation, unwritten(tile.region.nbytes))
    values, launched = Values(Memory(device.gm, plan.buffers.peaks())), device.now
    machine = device.launch(plan.programs, [values], linked=True)
    values.finish()
    return critical_path(machine.end_tick, launched), device.memory.traffic()


def test_a_launch_finds_the_bytes_the_cache_and_the_clock_of_the_one_before():
    device, x = Device(TARGET.memory), np.arange(LENGTH, dtype=np.float32)
    device.gm["a"] = x.view(np.uint8)
    first, cold = launch_doubling(device, x="a", y="b", scratch="first.scratch")
    second, warm = launch_doubling(device, x="b", y="c", scratch="second.scratch")
    assert (device.gm["c"].view(np.float32) == 4 * x).all()
    assert (device.gm["first.scratch"].view(np.float32) == x).all()
    assert (cold["hbm_read_bytes"], warm["hbm_read_bytes"]) == (x.nbytes, 0)
    assert (first[0].start, second[0].start, second[-1].end) == (
        0,
        round_up(first[-1].end, 64),
        device.machine.end_tick,
    )
    assert device.now - first[-1].end < first[-1].end


@pytest.fixture
def split(monkeypatch):
    """An instruction with two destinations."""

    def effect(fractions, whole, values):
        fractions[...], whole[...] = np.modf(values)

    monkeypatch.setitem(
        AscendA2.instructions, "split", Definition("split", "add", (writes("UB"), writes("UB"), reads("UB")), effect)
    )


def test_a_program_is_built_from_explicit_sites_and_addresses(split):
    [core, _] = TARGET.cores(["vector"], groups=1)
    builder, buffers = Builder(core.kind, Memos()), Buffers(CHIP.buffer_bytes, TARGET.layouts)
    ub = buffers.allocate(Site("kernel.cpp", 1), "UB", "ub", (3, 8), "fp32", at=256)
    gm = Tile(Region("x", "GM", 0, 96, allocation="x"), "fp32", (3, 8), (32, 4), 0)
    builder.draft.ops += [
        builder.run(Site("kernel.cpp", 2), "GM>UB", ub[0], gm[0]),
        *(builder.flag(Site("kernel.cpp", 3), action, "MTE2_V", 0) for action in ("set", "wait")),
        builder.run(Site("kernel.cpp", 4), "split", ub[1], ub[2], ub[0]),
        *(builder.flag(Site("kernel.cpp", 5), action, "V_MTE3", 0) for action in ("set", "wait")),
        builder.run(Site("kernel.cpp", 6), "UB>GM", gm[1:], ub[1:]),
    ]
    device, data = Device(TARGET.memory), np.full((3, 8), 2.75, np.float32)
    device.gm["x"] = data.reshape(-1).view(np.uint8)
    values = Values(Memory(device.gm, buffers.peaks()))
    machine = device.launch({core: (calls for calls in [builder.take()])}, [values], linked=True)
    values.finish()
    assert data[:, 0].tolist() == [2.75, 0.75, 2]
    assert [each.op.site.line for each in critical_path(machine.end_tick) if each.cause == "vector"] == [4]
    with pytest.raises(KernelFault, match="split: this operand must be in UB"):
        builder.run(Site("kernel.cpp", 7), "split", ub[1], gm[2], ub[0])
