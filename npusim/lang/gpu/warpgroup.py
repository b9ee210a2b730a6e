"""The agents of a GPU's thread block: warpgroups, the copy queue, and the mbarriers between them."""

from collections.abc import Sequence
from typing import Any

from npusim.errors import fault
from npusim.isa.tile import Tile, on_partner
from npusim.lang.core import Core
from npusim.program.builder import Builder
from npusim.program.ops import Op, Site
from npusim.program.signals import Signal


def _run_on(builder: Builder, site: Site, pipe: str, key: str, *operands: Any) -> Op:
    op = builder.run(site, key, *operands)
    op.pipe = pipe
    return op


def _wgmma(
    builder: Builder, site: Site, pipe: str, d: Tile, a: Tile, b: Tile, shape: Any, transpose: bool, accumulate: bool
) -> Op:
    """One committed group: d = a times b, or times its transpose. It costs as much as the padded `shape` (m, n, k)."""
    key = "wgmma_accumulate" if accumulate else "wgmma"
    return _run_on(builder, site, pipe, key, d, a, b.permute(1, 0) if transpose else b, shape)


class Mbarrier:
    """A phase ends when each of `arrivers` has arrived, and each of `waiters` waits once per phase.

    An agent is named by its pipe. With `open`, as for an empty buffer, the first wait passes at once.
    """

    def __init__(self, name: str, arrivers: Sequence[str], waiters: Sequence[str], *, open: bool = False) -> None:
        self.name = f"mbarrier {name}"
        self._signals = [
            Signal(self.name, "mbarrier", arriver, waiter, int(open))
            for arriver in arrivers
            for waiter in waiters
            if arriver != waiter
        ]
        self._members = {"set": arrivers, "wait": waiters}

    def _of(self, kind: str, pipe: str) -> list[Signal]:
        if pipe not in self._members[kind]:
            raise fault("flag", f"{pipe} cannot {kind} {self.name}; that is for {', '.join(self._members[kind])}")
        return [signal for signal in self._signals if (signal.setter if kind == "set" else signal.waiter) == pipe]


class Agent:
    """Runs its own instructions in order, beside the other agents."""

    def __init__(self, cta: Core, pipe: str) -> None:
        self._cta, self._relocatable, self.pipe = cta, cta._builder.relocatable, pipe

    def _run(self, key: str, *operands: Any) -> None:
        self._cta._issue(_run_on, self.pipe, key, *operands)

    def arrive(self, barrier: Mbarrier) -> None:
        """Takes effect once this agent's earlier work is done."""
        for signal in barrier._of("set", self.pipe):
            self._cta._issue(Builder.op, "set", self.pipe, 0, signal)

    def wait(self, barrier: Mbarrier) -> None:
        for signal in barrier._of("wait", self.pipe):
            self._cta._issue(Builder.op, "wait", self.pipe, 0, signal)


class CopyQueue(Agent):
    """Asynchronous copies from global to shared memory."""

    def copy(self, dst: Tile, src: Tile, *, tma: bool = True) -> None:
        self._run("tma" if tma else "ldgsts", dst, self._relocatable(src))


class Warpgroup(Agent):
    """128 threads. The destination comes first; targets/hopper/instructions.py says what each instruction computes."""

    def __init__(self, cta: Core, pipe: str, wgmma_signals: tuple[Signal, Signal] | None = None) -> None:
        super().__init__(cta, pipe)
        self._wgmma_signals = wgmma_signals

    def wgmma(
        self, d: Tile, a: Tile, b: Tile, shape: tuple[int, int, int], transpose: bool = False, accumulate: bool = False
    ) -> None:
        """A matmul that the threads wait for at once."""
        self._cta._issue(_wgmma, self.pipe, d, a, b, shape, transpose, accumulate)
        self._cta._issue(Builder.barrier, self.pipe)

    def start_wgmma(
        self, d: Tile, a: Tile, b: Tile, shape: tuple[int, int, int], transpose: bool = False, accumulate: bool = False
    ) -> None:
        """Starts a matmul, and goes on. Each needs a `wait_wgmma`."""
        issued, done = self._tensor_queue()
        self._cta._issue(Builder.op, "set", self.pipe, 0, issued)
        self._cta._issue(Builder.op, "wait", done.setter, 0, issued)
        self._cta._issue(_wgmma, done.setter, d, a, b, shape, transpose, accumulate)
        self._cta._issue(Builder.op, "set", done.setter, 0, done)

    def wait_wgmma(self) -> None:
        """Waits for the oldest matmul that has not been waited for."""
        self._cta._issue(Builder.op, "wait", self.pipe, 0, self._tensor_queue()[1])

    def _tensor_queue(self) -> tuple[Signal, Signal]:
        if not self._wgmma_signals:
            raise fault("illegal", f"{self.pipe} has no queue for wgmmas; launch its CTA with overlap")
        return self._wgmma_signals

    def fill(self, dst: Tile, value: float) -> None:
        self._run("fill", dst, value)

    def convert(self, dst: Tile, src: Tile, gain: float = 1) -> None:
        self._run("convert", dst, src, gain)

    def transpose(self, dst: Tile, src: Tile) -> None:
        self._run("transpose", dst, src)

    def softcap(self, scores: Tile, gain: float, cap: float) -> None:
        self._run("softcap", scores, gain, cap)

    def mask(self, scores: Tile, heads: int, position: int, window: int, chunk: int, key: int) -> None:
        self._run("mask", scores, heads, position, window, chunk, key)

    def row_max(self, stats: Tile, scores: Tile, gain: float, first: bool) -> None:
        self._run("first_row_max" if first else "row_max", stats, scores, gain)

    def exp(self, scores: Tile, stats: Tile, gain: float) -> None:
        self._run("exp", scores, stats, gain)

    def row_sum(self, stats: Tile, weights: Tile) -> None:
        self._run("row_sum", stats, weights)

    def rescale(self, dst: Tile, stats: Tile) -> None:
        self._run("rescale", dst, stats)

    def fold(self, dst: Tile, parts: Tile, *, largest: bool = False) -> None:
        self._run("reduce_parts", dst, parts, largest)

    def finish(self, stats: Tile, sinks: Tile | None, sink_lead: float, gain: float, log_base: float) -> None:
        if sinks:
            self._run("finish_with_sinks", stats, sinks, sink_lead, gain, log_base)
        else:
            self._run("finish", stats, gain, log_base)
        self._cta._issue(Builder.barrier, self.pipe)

    def store(self, dst: Tile, src: Tile) -> None:
        self._run("store", self._relocatable(dst), src)

    def store_in_cluster(self, cluster_rank: int, dst: Tile, src: Tile) -> None:
        """Stores into the shared memory of one of the cluster's CTAs."""
        self._run("store_in_cluster", on_partner(dst, cluster_rank), src)

    def widen_fp4(self, dst: Tile, packed: Tile, scales: Tile) -> None:
        self._run("unpack_fp4", dst, packed, scales)

    def store_fp4(self, dst: Tile, src: Tile, scales: Tile) -> None:
        """Stores [rows, d] as [tokens, heads, d / 2] bytes, and leaves its blocks' scales in `scales`."""
        self._run("block_scales", scales, src)
        src, scales = (tile.reshape(*dst.shape[:2], tile.shape[1]) for tile in (src, scales))
        self._run("store_fp4", self._relocatable(dst), src, scales)

    def load(self, dst: Tile, src: Tile) -> None:
        self._read("load", dst, src)

    def mask_by_table(self, scores: Tile, table: Tile) -> None:
        self._read("mask", scores, table)

    def merge(self, o: Tile, stats: Tile, parts: Tile) -> None:
        """Joins [parts, rows, (maximum, sum, outputs)] of a KV split."""
        self._read("merge_stats", stats, parts[:, :, :2])
        self._read("merge_outputs", o, parts, stats)

    def _read(self, key: str, dst: Tile, src: Tile, *more: Tile) -> None:
        """The threads need the data for what comes next, so they wait for it."""
        self._run(f"{key} from {src.space}", dst, self._relocatable(src), *more)
        self._cta._issue(Builder.barrier, self.pipe)
