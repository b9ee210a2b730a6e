"""The agents of a GPU's thread block: warpgroups, the copy queue, and the mbarriers between them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from npusim.engine.ops import Signal
from npusim.errors import fault
from npusim.isa.hopper import fp4, moves, tensor, threads
from npusim.isa.tile import Tile
from npusim.lang.core import Core

if TYPE_CHECKING:
    from npusim.lang.gpu.cta import Cta

_RUN, _OP = Core._instruction, Core._op


class Mbarrier:
    """A phase ends when each of `arrivers` has arrived, and each of `waiters` waits once a phase.

    Agents go by their pipes' names. With `open`, as for an empty buffer, the first wait passes at once.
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

    def __init__(self, cta: "Cta", pipe: str) -> None:
        self._cta, self.pipe = cta, pipe

    def arrive(self, barrier: Mbarrier) -> None:
        """Takes effect once this agent's earlier work is done."""
        for signal in barrier._of("set", self.pipe):
            self._cta._issue(_OP, "set", self.pipe, 0, signal)

    def wait(self, barrier: Mbarrier) -> None:
        for signal in barrier._of("wait", self.pipe):
            self._cta._issue(_OP, "wait", self.pipe, 0, signal)


class CopyQueue(Agent):
    """Asynchronous copies from global to shared memory."""

    def copy(self, dst: Tile, src: Tile, *, tma: bool = True) -> None:
        self._cta._issue(_RUN, moves.copy, self.pipe, dst, self._cta._recorder.movable(src), tma)


class Warpgroup(Agent):
    """128 threads. The destination comes first; isa/hopper says what each instruction computes."""

    def __init__(self, cta: "Cta", pipe: str, wgmma_signals: tuple[Signal, Signal] | None = None) -> None:
        super().__init__(cta, pipe)
        self._wgmma_signals = wgmma_signals

    def wgmma(
        self, d: Tile, a: Tile, b: Tile, shape: tuple[int, int, int], transpose: bool = False, accumulate: bool = False
    ) -> None:
        """A matmul that the threads wait for at once."""
        self._cta._issue(_RUN, tensor.wgmma, self.pipe, d, a, b, shape, transpose, accumulate)
        self._cta._issue(Core._barrier, self.pipe)

    def start_wgmma(
        self, d: Tile, a: Tile, b: Tile, shape: tuple[int, int, int], transpose: bool = False, accumulate: bool = False
    ) -> None:
        """Starts a matmul, and goes on. Each needs a `wait_wgmma`."""
        issued, done = self._tensor_queue()
        self._cta._issue(_OP, "set", self.pipe, 0, issued)
        self._cta._issue(_OP, "wait", done.setter, 0, issued)
        self._cta._issue(_RUN, tensor.wgmma, done.setter, d, a, b, shape, transpose, accumulate)
        self._cta._issue(_OP, "set", done.setter, 0, done)

    def wait_wgmma(self) -> None:
        """Waits for the oldest matmul that has not been waited for."""
        self._cta._issue(_OP, "wait", self.pipe, 0, self._tensor_queue()[1])

    def _tensor_queue(self) -> tuple[Signal, Signal]:
        if not self._wgmma_signals:
            raise fault("illegal", f"{self.pipe} has no queue for wgmmas; launch its CTA with overlap")
        return self._wgmma_signals

    def fill(self, dst: Tile, value: float) -> None:
        self._cta._issue(_RUN, threads.fill, self.pipe, dst, value)

    def convert(self, dst: Tile, src: Tile, gain: float = 1) -> None:
        self._cta._issue(_RUN, threads.convert, self.pipe, dst, src, gain)

    def transpose(self, dst: Tile, src: Tile) -> None:
        self._cta._issue(_RUN, threads.transpose, self.pipe, dst, src)

    def softcap(self, scores: Tile, gain: float, cap: float) -> None:
        self._cta._issue(_RUN, threads.softcap, self.pipe, scores, gain, cap)

    def mask(self, scores: Tile, heads: int, position: int, window: int, chunk: int, key: int) -> None:
        self._cta._issue(_RUN, threads.mask, self.pipe, scores, heads, position, window, chunk, key)

    def row_max(self, stats: Tile, scores: Tile, gain: float, first: bool) -> None:
        self._cta._issue(_RUN, threads.row_max, self.pipe, stats, scores, gain, first)

    def exp(self, scores: Tile, stats: Tile, gain: float) -> None:
        self._cta._issue(_RUN, threads.exp, self.pipe, scores, stats, gain)

    def row_sum(self, stats: Tile, weights: Tile) -> None:
        self._cta._issue(_RUN, threads.row_sum, self.pipe, stats, weights)

    def rescale(self, dst: Tile, stats: Tile) -> None:
        self._cta._issue(_RUN, threads.rescale, self.pipe, dst, stats)

    def fold(self, dst: Tile, parts: Tile, *, largest: bool = False) -> None:
        self._cta._issue(_RUN, threads.fold, self.pipe, dst, parts, largest)

    def finish(self, stats: Tile, sinks: Tile | None, sink_lead: float, gain: float, log_base: float) -> None:
        self._cta._issue(_RUN, threads.finish, self.pipe, stats, sinks, sink_lead, gain, log_base)
        self._cta._issue(Core._barrier, self.pipe)

    def store(self, dst: Tile, src: Tile) -> None:
        self._cta._issue(_RUN, moves.store, self.pipe, self._cta._recorder.movable(dst), src)

    def store_in_cluster(self, cluster_rank: int, dst: Tile, src: Tile) -> None:
        """Stores into the shared memory of one of the cluster's CTAs."""
        self._cta._issue(_RUN, moves.store_in_cluster, self.pipe, dst, src, cluster_rank)

    def widen_fp4(self, dst: Tile, packed: Tile, scales: Tile) -> None:
        self._cta._issue(_RUN, fp4.widen_blocks, self.pipe, dst, packed, scales)

    def store_fp4(self, dst: Tile, src: Tile, scales: Tile) -> None:
        """Stores [rows, d] as [tokens, heads, d / 2] bytes, and leaves its blocks' scales in `scales`."""
        self._cta._issue(_RUN, fp4.block_scales, self.pipe, scales, src)
        src, scales = (tile.reshape(*dst.shape[:2], tile.shape[1]) for tile in (src, scales))
        self._cta._issue(_RUN, fp4.store_blocks, self.pipe, self._cta._recorder.movable(dst), src, scales)

    def load(self, dst: Tile, src: Tile) -> None:
        self._read(moves.load, dst, src)

    def mask_by_table(self, scores: Tile, table: Tile) -> None:
        self._read(moves.mask_by_table, scores, table)

    def merge(self, o: Tile, stats: Tile, parts: Tile) -> None:
        """Joins [parts, rows, (maximum, sum, outputs)] of a KV split."""
        self._read(moves.merge_stats, stats, parts[:, :, :2])
        self._read(moves.merge_outputs, o, parts, stats)

    def _read(self, define: object, dst: Tile, src: Tile, *more: Tile) -> None:
        """The threads need the data for what comes next, so they wait for it."""
        self._cta._issue(_RUN, define, self.pipe, dst, self._cta._recorder.movable(src), *more)
        self._cta._issue(Core._barrier, self.pipe)
