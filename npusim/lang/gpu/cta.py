"""A GPU launch, and its thread blocks (CTAs). One program issues the work of all of a CTA's agents."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from npusim.errors import ConfigError
from npusim.isa.tile import round_up
from npusim.lang.core import Core, Program
from npusim.lang.gpu.warpgroup import CopyQueue, Mbarrier, Warpgroup
from npusim.lang.launch import BaseLaunch
from npusim.program.builder import Builder
from npusim.program.cores import CoreSpec
from npusim.program.cost import ticks
from npusim.program.recorder import Memos
from npusim.program.signals import SCALAR, Signal
from npusim.targets.hopper.gpu import Gpu
from npusim.targets.hopper.target import Hopper

_MAX_THREADS, _MAX_CTAS = 2048, 32  # on one SM
_RESERVED_SMEM_BYTES = 1024
_CLUSTER_BARRIER = Signal("the cluster's barrier", "cross", "", SCALAR, limit=2)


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

    _next_item = Mbarrier("for the next work item", ["COPY"], [SCALAR])

    def __init__(self, gpu: Gpu, spec: CoreSpec, memos: Memos, agents: Agents) -> None:
        super().__init__(spec, memos)  # `index` is the cluster's, so a TaskQueue gives all its CTAs the same tasks
        self._gpu, self.cluster_rank = gpu, spec.sub_index
        self.copies, self.producer = CopyQueue(self, "COPY"), Warpgroup(self, "PRODUCER")
        self.warpgroups = [
            Warpgroup(self, f"WG{i}", _wgmma_signals(i) if agents.overlap else None) for i in range(agents.warpgroups)
        ]

    def begin(self) -> None:
        """A new CTA takes the slot, once the one before has exited."""
        self.barrier("ALL")
        self._issue(Builder.op, "delay", SCALAR, ticks(self._gpu.cta_start_cycles))

    def fence(self) -> None:
        """Waits for all agents, and then for an atomic's round trip to L2."""
        self.barrier("ALL")
        self._issue(Builder.op, "delay", SCALAR, ticks(self._gpu.load_latency_cycles))

    def sync_cluster(self) -> None:
        """Waits for all agents of all the cluster's CTAs."""
        self.barrier("ALL")
        self._issue(Builder.op, "send", "COPY", 0, _CLUSTER_BARRIER)
        self._issue(Builder.op, "wait", SCALAR, 0, _CLUSTER_BARRIER)

    def catch_up_with_copies(self) -> None:
        """Holds the program until the copies so far are done, as a producer is held before it draws more work."""
        [signal] = self._next_item._signals
        self._issue(Builder.op, "set", "COPY", 0, signal)
        self._issue(Builder.op, "wait", SCALAR, 0, signal)


class GpuLaunch(BaseLaunch[Hopper]):
    """Its buffers are the SMEM and REG of one CTA."""

    _target_class = Hopper

    @property
    def gpu(self) -> Gpu:
        return self._target.chip

    def occupancy(self, threads: int, thread_registers: int) -> int:
        """How many CTAs with the shared memory allocated so far fit on an SM."""
        by_smem = self.gpu.smem_kib * 1024 // (self._plan.buffers.peak_bytes("SMEM") + _RESERVED_SMEM_BYTES)
        register_bytes = threads * round_up(thread_registers, 8) * 4
        if register_bytes > self.gpu.register_kib * 1024:
            problem = f"a CTA needs {register_bytes // 1024} KiB of registers, and an SM has {self.gpu.register_kib}"
            raise ConfigError(problem, key=("schedule",))
        return min(by_smem, self.gpu.register_kib * 1024 // register_bytes, _MAX_THREADS // threads, _MAX_CTAS)

    def start_ctas(
        self, program: Callable[[Any], Program], tasks: int, per_sm: int, agents: Agents, cluster: int = 1
    ) -> None:
        """Runs `program` in each of `per_sm` slots of each SM, in whole clusters, and at most once for a task."""
        self._before_start("start_ctas")
        self._plan.tasks, memos, sms = tasks, Memos(), self.gpu.sms
        if cluster > per_sm * sms:
            problem = f"makes a cluster of {cluster} CTAs, and only {per_sm * sms} can be resident; use reduction: gmem"
            raise ConfigError(problem, key=("schedule", "kv_splits"), value=cluster)
        names = ("WG", "MMA") if agents.overlap else ("WG",)
        groups = (f"{name}{i}" for i in range(agents.warpgroups) for name in names)
        pipes = ("COPY", *["PRODUCER"] * agents.producer, *groups)
        for spec in self._target.ctas(pipes, min(tasks, per_sm * sms) // cluster, cluster):
            self._run(Cta(self.gpu, spec, memos, agents), program)
