"""A GPU launch. A resident thread block (CTA) is a core, its agents are pipes, and an SM is a core group.

One program issues the work of all of a CTA's agents, at no cost: only their own waits hold them up.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, cast

from npusim.engine.ops import SCALAR, CoreSpec, Signal
from npusim.errors import ConfigError
from npusim.hardware import Chip, Gpu
from npusim.isa.dtypes import Array
from npusim.isa.instruction import ticks
from npusim.isa.tile import round_up
from npusim.lang.core import Core, Program
from npusim.lang.driver import drive
from npusim.lang.kernel import Input, Output
from npusim.lang.launch import Launch
from npusim.lang.recorder import Memos, Recorder
from npusim.lang.warpgroup import CopyQueue, Mbarrier, Warpgroup

_MOST_THREADS, _MOST_CTAS = 2048, 32  # on one SM
_RESERVED_SMEM_BYTES = 1024


@cache
def _wgmma_signals(index: int) -> tuple[Signal, Signal]:
    threads, queue = f"WG{index}", f"MMA{index}"
    return Signal("the next wgmma", "mbarrier", threads, queue), Signal(
        "the end of a wgmma", "mbarrier", queue, threads
    )


class Cta(Core):
    """Pipes COPY, then WG0 and its wgmma queue MMA0, and so on; PRODUCER if a warpgroup prepares operands."""

    _kind = "cta"
    _issue_ticks = _flag_ticks = 0
    _asks = Mbarrier("for the next work item", ["COPY"], [SCALAR])

    def __init__(self, gpu: Gpu, slot: int, memos: Memos, warpgroups: int, producer: bool) -> None:
        self._gpu, self._chip, self._group = gpu, cast(Chip, gpu), slot
        pairs = (f"{name}{i}" for i in range(warpgroups) for name in ("WG", "MMA"))
        self._pipes = ("COPY", *["PRODUCER"] * producer, *pairs)
        self._recorder = Recorder(self._pipes, memos)
        self.copies, self.producer = CopyQueue(self, "COPY"), Warpgroup(self, "PRODUCER")
        self.warpgroups = [Warpgroup(self, f"WG{i}", _wgmma_signals(i)) for i in range(warpgroups)]

    def begin(self) -> None:
        """A new CTA takes the slot, once the one before has exited."""
        self.barrier("ALL")
        self._issue(Core._op, "delay", SCALAR, ticks(self._gpu.cta_start_cycles))

    def fence(self) -> None:
        """Waits for all agents, and then for an atomic's round trip to L2."""
        self.barrier("ALL")
        self._issue(Core._op, "delay", SCALAR, ticks(self._gpu.load_latency_cycles))

    def catch_up_with_copies(self) -> None:
        """Holds the program until the copies so far are done, as a producer is held before it draws more work."""
        [signal] = self._asks._signals
        self._issue(Core._op, "set", "COPY", 0, signal)
        self._issue(Core._op, "wait", SCALAR, 0, signal)


class GpuLaunch(Launch):
    """Its buffers are SMEM and REG, as one CTA has them."""

    def __init__(self, gpu: Gpu, declared: Mapping[str, Input | Output], tables: Mapping[str, Array]) -> None:
        super().__init__(cast(Chip, gpu), declared, tables)  # a Gpu has all that Launch and the engine read
        self.gpu = gpu

    def occupancy(self, threads: int, thread_registers: int) -> int:
        """How many CTAs with the shared memory allocated so far fit on an SM."""
        by_smem = self.gpu.smem_kib * 1024 // (self._buffers.peak_bytes("SMEM") + _RESERVED_SMEM_BYTES)
        register_bytes = threads * round_up(thread_registers, 8) * 4
        if register_bytes > self.gpu.register_kib * 1024:
            problem = f"a CTA needs {register_bytes // 1024} KiB of registers, and an SM has {self.gpu.register_kib}"
            raise ConfigError(problem, key=("schedule",))
        return min(by_smem, self.gpu.register_kib * 1024 // register_bytes, _MOST_THREADS // threads, _MOST_CTAS)

    def start_ctas(
        self, program: Callable[[Any], Program], tasks: int, per_sm: int, warpgroups: int, producer: bool = False
    ) -> None:
        """Runs `program` in each of `per_sm` slots of each SM, but in no more than there are tasks."""
        self._before_start("start_ctas")
        self._tasks, memos = tasks, Memos()
        for slot in range(min(tasks, per_sm * self.gpu.sms)):
            layer, sm = divmod(slot, self.gpu.sms)
            cta, name = Cta(self.gpu, slot, memos, warpgroups, producer), f"sm{sm}.cta{layer}"
            self._specs.append(CoreSpec(name, cta._kind, sm, cta._pipes, {}, drive(name, cta, program)))
