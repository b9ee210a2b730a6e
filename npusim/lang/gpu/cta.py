"""A GPU launch. A resident thread block (CTA) is a core, its agents are pipes, and an SM is a core group.

One program issues the work of all of a CTA's agents, at no cost: only their own waits hold them up.
"""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple, cast

from npusim.engine.ops import SCALAR, CoreSpec, Op, Route, Signal
from npusim.errors import ConfigError
from npusim.hardware import Chip, Gpu
from npusim.isa.dtypes import Array
from npusim.isa.instruction import ticks
from npusim.isa.tile import round_up
from npusim.lang.core import Core, Program
from npusim.lang.driver import drive
from npusim.lang.gpu.warpgroup import CopyQueue, Mbarrier, Warpgroup
from npusim.lang.kernel import Input, Output
from npusim.lang.launch import Launch
from npusim.lang.recorder import Memos, Recorder

_MOST_THREADS, _MOST_CTAS = 2048, 32  # on one SM
_RESERVED_SMEM_BYTES = 1024
_CLUSTER_BARRIER = Signal("the cluster's barrier", "cross", "", SCALAR, limit=2)
_CLUSTER_ROUTE = 2  # the one whose receivers are a core's partners


@cache
def _wgmma_signals(index: int) -> tuple[Signal, Signal]:
    threads, queue = f"WG{index}", f"MMA{index}"
    return Signal("the next wgmma", "mbarrier", threads, queue), Signal(
        "the end of a wgmma", "mbarrier", queue, threads
    )


class Agents(NamedTuple):
    """What a CTA has besides its copy queue."""

    warpgroups: int  # WG0, WG1, ...
    producer: bool = False  # one more, PRODUCER, that prepares operands
    overlap: bool = False  # MMA0, MMA1, ..., on which wgmmas run while their warpgroup goes on


class Cta(Core):
    """A thread block. Its pipes are COPY and those of its `Agents`."""

    _kind = "cta"
    _issue_ticks = _flag_ticks = 0
    _asks = Mbarrier("for the next work item", ["COPY"], [SCALAR])

    def __init__(self, gpu: Gpu, place: tuple[int, int], memos: Memos, agents: Agents) -> None:
        self._gpu, self._chip = gpu, cast(Chip, gpu)
        self._group, self.cluster_rank = place  # a TaskQueue gives all CTAs of a cluster the same tasks
        numbers, names = range(agents.warpgroups), ("WG", "MMA") if agents.overlap else ("WG",)
        self._pipes = ("COPY", *["PRODUCER"] * agents.producer, *(f"{name}{i}" for i in numbers for name in names))
        self._recorder = Recorder(self._pipes, memos)
        self.copies, self.producer = CopyQueue(self, "COPY"), Warpgroup(self, "PRODUCER")
        self.warpgroups = [Warpgroup(self, f"WG{i}", _wgmma_signals(i) if agents.overlap else None) for i in numbers]

    def begin(self) -> None:
        """A new CTA takes the slot, once the one before has exited."""
        self.barrier("ALL")
        self._issue(Core._op, "delay", SCALAR, ticks(self._gpu.cta_start_cycles))

    def fence(self) -> None:
        """Waits for all agents, and then for an atomic's round trip to L2."""
        self.barrier("ALL")
        self._issue(Core._op, "delay", SCALAR, ticks(self._gpu.load_latency_cycles))

    def sync_cluster(self) -> None:
        """Waits for all agents of all the cluster's CTAs."""
        self.barrier("ALL")
        self._issue(Cta._arrive_in_cluster)
        self._issue(Core._op, "wait", SCALAR, 0, _CLUSTER_BARRIER)

    def _arrive_in_cluster(self) -> Op:
        op = self._op("send", "COPY", 0, _CLUSTER_BARRIER)
        op.route = _CLUSTER_ROUTE
        return op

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
        self, program: Callable[[Any], Program], tasks: int, per_sm: int, agents: Agents, cluster: int = 1
    ) -> None:
        """Runs `program` in each of `per_sm` slots of each SM, in whole clusters, and at most once for a task."""
        self._before_start("start_ctas")
        self._tasks, memos, sms = tasks, Memos(), self.gpu.sms
        if cluster > per_sm * sms:
            problem = f"makes a cluster of {cluster} CTAs, and only {per_sm * sms} can be resident; use reduction: gmem"
            raise ConfigError(problem, key=("schedule", "kv_splits"), value=cluster)
        latency = max(1, ticks(self.gpu.cluster_latency_cycles))
        for number in range(min(tasks, per_sm * sms) // cluster):
            slots = range(number * cluster, (number + 1) * cluster)
            names = tuple(f"sm{slot % sms}.cta{slot // sms}" for slot in slots)
            routes = {_CLUSTER_ROUTE: Route(names, names, latency)}
            for rank, (slot, name) in enumerate(zip(slots, names, strict=True)):
                cta = Cta(self.gpu, (number, rank), memos, agents)
                work = drive(name, cta, program)
                self._specs.append(CoreSpec(name, cta._kind, slot % sms, cta._pipes, routes, work, cluster=number))
