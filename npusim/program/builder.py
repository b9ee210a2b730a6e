"""Makes a core's ops, and checks them against what that kind of core can do."""

from typing import Any

from npusim.errors import fault
from npusim.isa.register import Scalar
from npusim.program import signals
from npusim.program.cores import CoreKind
from npusim.program.ops import Op, Site
from npusim.program.recorder import Memos, Recorder
from npusim.program.signals import PAIR_MODE, SCALAR, Signal


class Builder(Recorder):
    """Each method returns an op for the source line `site`. It does not append it, so a front end can reuse it."""

    def __init__(self, kind: CoreKind, memos: Memos) -> None:
        super().__init__(kind, memos)
        self.kind = kind
        self.label = ""  # the stage of the ops that are made now
        self.number_slot: int | None = None

    def op(self, site: Site, kind: Any, pipe: str, issue_ticks: int, signal: Signal | None = None) -> Op:
        return Op(kind, pipe, issue_ticks, site, self.label, signal, self.number_slot)

    def run(self, site: Site, key: str, *operands: Any) -> Op:
        """The instruction that has this key in the family's table."""
        instruction, cost = self.kind.instruction(key, operands)
        if any(isinstance(each, Scalar) and each.owner is not self.draft for each in operands):
            raise fault("illegal", "a Scalar lasts only until the end of its stage, or the next stage or yield")
        if cost.gm and cost.gm.write and cost.gm.tile.region.read_only:
            problem = f"{cost.gm.tile} is an input; to update it in place, make it an output of the same name"
            raise fault("out_of_bounds", problem)
        issued = 0 if cost.pipe == SCALAR else cost.hardware_instructions
        op = self.op(site, "run", cost.pipe, issued * self.kind.issue_ticks)
        op.instruction, op.cost = instruction, cost
        return op

    def mmad(self, site: Site, unit_flag: int, accumulate: bool, *operands: Any) -> Op:
        if unit_flag not in (0, 2, 3):
            raise fault("flag", f"mmad has unit_flag {unit_flag!r}; it is 0 (off), 2 (hold) or 3 (hand over)")
        op = self.run(site, "mmad_accumulate" if accumulate else "mmad", *operands)
        if unit_flag and not accumulate:
            op.follows = signals.unit_flag(operands[0].offset, "M", self.kind.unit_flag_ticks)
        if unit_flag == 3:
            op.leads = signals.unit_flag(operands[0].offset, "FIX", self.kind.unit_flag_ticks)
        return op

    def fixpipe(self, site: Site, unit_flag: int, key: str, dst: Any, src: Any) -> Op:
        if unit_flag not in (0, 3):
            raise fault("flag", f"fixpipe has unit_flag {unit_flag!r}; it is 0 (off) or 3 (hand back)")
        op = self.run(site, key, dst, src)
        if unit_flag:
            op.follows, op.leads = (signals.unit_flag(src.offset, to, self.kind.unit_flag_ticks) for to in ("FIX", "M"))
        return op

    def flag(self, site: Site, action: str, pair: str, flag_id: int) -> Op:
        """A "set" of, or a "wait" for, a flag such as ("MTE2_MTE1", 0)."""
        kind, (source, _, destination) = self.kind, str(pair).partition("_")
        if source not in kind.flag_pipes or destination not in kind.flag_pipes or source == destination:
            problem = f"a {kind.name} core has no flag {pair!r}; a flag joins two of {', '.join(kind.flag_pipes)}"
            raise fault("flag", problem)
        if flag_id not in range(kind.flag_ids):
            raise fault("flag", f"flag {pair} has id {flag_id!r}; ids are 0 to {kind.flag_ids - 1}")
        signal = signals.flag(source, destination, int(flag_id))
        return self.op(site, action, source if action == "set" else destination, kind.flag_issue_ticks, signal)

    def barrier(self, site: Site, pipe: str) -> Op:
        return self.op(site, "barrier", self._own_pipe(pipe, "barrier"), self.kind.flag_issue_ticks)

    def cross_set(self, site: Site, flag_id: int, pipe: str, mode: int) -> Op:
        if mode not in self.kind.cross_modes:
            raise fault("flag", f"a {self.kind.name} core has cross-core modes {self.kind.cross_modes}, not {mode!r}")
        signal = self._cross(flag_id, mode)
        op = self.op(site, "send", self._pipe_or_scalar(pipe, "cross_set", mode), self.kind.flag_issue_ticks, signal)
        op.route = mode + flag_id - flag_id % self.kind.cross_ids  # each partner of PAIR_MODE has its own route
        return op

    def cross_wait(self, site: Site, flag_id: int, pipe: str = SCALAR, mode: int = 2) -> Op:
        if pipe != SCALAR and pipe not in self.kind.cross_wait_pipes:
            held = ", ".join((SCALAR, *self.kind.cross_wait_pipes))
            raise fault("flag", f"cross_wait on pipe {pipe!r}: on this chip's {self.kind.name} core it can hold {held}")
        if mode == PAIR_MODE and mode not in self.kind.cross_modes:
            raise fault("flag", f"a {self.kind.name} core has cross-core modes {self.kind.cross_modes}, not {mode!r}")
        return self.op(site, "wait", pipe, self.kind.flag_issue_ticks, self._cross(flag_id, mode))

    def mutex(self, site: Site, action: str, pipe: str, mutex: int) -> Op:
        """A "lock" or an "unlock"."""
        if mutex not in range(self.kind.mutexes):
            ids = f"ids are 0 to {self.kind.mutexes - 1}" if self.kind.mutexes else "this chip has none; use flags"
            raise fault("flag", f"{action} of mutex {mutex!r}: {ids}")
        pipe = pipe if pipe == SCALAR else self._own_pipe(pipe, action)
        kind, signal = ("wait", signals.lock) if action == "lock" else ("set", signals.unlock)
        return self.op(site, kind, pipe, self.kind.flag_issue_ticks, signal(int(mutex), pipe))

    def _cross(self, flag_id: int, mode: int) -> Signal:
        ids = self.kind.cross_ids * (self.kind.pair_partners if mode == PAIR_MODE else 1)
        if flag_id not in range(ids):
            raise fault("flag", f"a cross-core flag has id {flag_id!r}; ids are 0 to {ids - 1}")
        return (signals.pair_flag if mode == PAIR_MODE else signals.cross_flag)(int(flag_id), self.kind.cross_limit)

    def _pipe_or_scalar(self, pipe: str, call: str, mode: int) -> str:
        return pipe if (pipe, mode) == (SCALAR, PAIR_MODE) else self._own_pipe(pipe, call)

    def _own_pipe(self, pipe: str, call: str) -> str:
        if pipe not in self.kind.pipes:
            raise fault("flag", f"{call} on pipe {pipe!r}: a {self.kind.name} core has {', '.join(self.kind.pipes)}")
        return pipe
