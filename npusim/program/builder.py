"""Makes a core's ops, and checks them against what that kind of core can do."""

from typing import Any

from npusim.errors import fault
from npusim.isa import lanes, reductions
from npusim.isa.tile import Tile
from npusim.program import signals
from npusim.program.cores import CoreKind
from npusim.program.ops import Op, Site
from npusim.program.recorder import Memos, Recorder
from npusim.program.signals import PAIR_MODE, SCALAR, Signal
from npusim.program.unit_flags import Interlock, unit_signal, units_of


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
        if instruction.gm and instruction.writes_gm and instruction.gm.region.read_only:
            problem = f"{instruction.gm} is an input; to update it in place, make it an output of the same name"
            raise fault("out_of_bounds", problem)
        issued = 0 if cost.pipe == SCALAR else cost.hardware_instructions
        op = self.op(site, "run", cost.pipe, issued * self.kind.issue_ticks)
        op.instruction, op.cost = instruction, cost
        return op

    def masked(self, site: Site, mask: int | None, key: str, *operands: Any) -> Op:
        """A vector instruction on those lanes of each repeat whose bit is 1 in `mask`, or on all."""
        op = self.run(site, key, *operands)  # a mistake is reported in terms of the whole tiles
        if mask is None:
            return op
        assert op.instruction
        if not isinstance(mask, int):
            raise fault("illegal", f"a mask is one integer with a bit for each lane; got {mask!r}")
        if op.instruction.name in reductions.TABLE:
            dst, src, *options = operands
            options[1:] = [(mask & -mask).bit_length() - 1] * len(options[1:])
            return self.run(site, key, *reductions.with_mask(op.instruction.name, dst, src, mask), *options)
        if lanes.repeat_stride_limit in op.instruction.definition.rules and (
            far := lanes.repeat_stride_limit(*operands)
        ):
            raise fault("rule", f"{op.instruction.name}: {far}")
        return self.run(site, key, *lanes.with_mask(operands, mask))

    def mmad(self, site: Site, unit_flag: int, key: str, c: Tile, *sources: Any) -> Op:
        if unit_flag not in (0, 2, 3):
            raise fault("flag", f"mmad has unit_flag {unit_flag!r}; it is 0 (off), 2 (hold) or 3 (hand over)")
        op, lag = self.run(site, key, c, *sources), self.kind.unit_flag_ticks
        # The middle of a K loop finds the flag as the first mmad left it. Without a wait, it can be fused.
        if unit_flag == 3 or (unit_flag and "accumulate" not in key):
            units = units_of(c, whole_fractals=True)
            padding = units & ~units_of(c, whole_fractals=False)
            op.follows = Interlock(unit_signal(units, "M"), lag)
            op.leads = Interlock(unit_signal(units, "FIX"), lag, padding) if unit_flag == 3 else None
        return op

    def fixpipe(self, site: Site, unit_flag: int, key: str, *operands: Any) -> Op:
        if unit_flag not in (0, 2, 3):
            raise fault("flag", f"fixpipe has unit_flag {unit_flag!r}; it is 0 (off), 2 (keep) or 3 (hand back)")
        op, lag = self.run(site, key, *operands), self.kind.unit_flag_ticks
        if unit_flag:
            src = next(tile for tile in lanes.tiles_among(operands) if tile.space == "L0C")
            units, padded = units_of(src, whole_fractals=False), units_of(src, whole_fractals=True)
            op.follows = Interlock(unit_signal(units, "FIX"), lag)
            op.leads = Interlock(unit_signal(units, "M"), lag, padded & ~units) if unit_flag == 3 else None
        return op

    def flag(self, site: Site, action: str, pair: str, flag_id: int) -> Op:
        """A "set" of, or a "wait" for, a flag such as ("MTE2_MTE1", 0)."""
        kind, (source, _, destination) = self.kind, str(pair).partition("_")
        if source not in kind.flag_pipes or destination not in kind.flag_pipes or source == destination:
            problem = f"a {kind.name} core has no flag {pair!r}; a flag joins two of {', '.join(kind.flag_pipes)}"
            raise fault("flag", problem)
        if pair in kind.missing_flags:
            raise fault("flag", f"a {kind.name} core has no flag {pair!r}; it lacks {', '.join(kind.missing_flags)}")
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
