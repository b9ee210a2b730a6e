"""The flags that an Ascend core has, as engine signals."""

from dataclasses import replace
from functools import cache

from npusim.engine.ops import SCALAR, Interlock, Signal
from npusim.errors import fault

PIPES = {"cube": ("MTE2", "MTE1", "M", "FIX"), "vector": ("MTE2", "V", "MTE3"), "control": ()}
FLAG_IDS = 8
CROSS_IDS = 16
CROSS_LIMIT = 15


@cache
def flag(kind: str, pair: str, flag_id: int) -> Signal:
    """Flag `pair`, such as MTE2_MTE1, of a core of this kind."""
    pipes = PIPES[kind] + ((SCALAR,) if kind == "vector" else ())
    source, _, destination = str(pair).partition("_")
    if source not in pipes or destination not in pipes or source == destination:
        raise fault("flag", f"a {kind} core has no flag {pair!r}; a flag joins two of {', '.join(pipes)}")
    if flag_id not in range(FLAG_IDS):
        raise fault("flag", f"flag {pair} has id {flag_id!r}; ids are 0 to {FLAG_IDS - 1}")
    return Signal(f"{pair} {flag_id}", "flag", source, destination)


@cache
def cross_flag(flag_id: int) -> Signal:
    if flag_id not in range(CROSS_IDS):
        raise fault("flag", f"a cross-core flag has id {flag_id!r}; ids are 0 to {CROSS_IDS - 1}")
    return Signal(f"cross-core flag {flag_id}", "cross", "", SCALAR, limit=CROSS_LIMIT)


@cache
def drained(pipe: str) -> Signal:
    return Signal(f"the end of {pipe}'s work", "drain", pipe, SCALAR)


@cache
def caught_up(pipe: str) -> Signal:
    """Starts set, so that the scalar unit always waits for the mark before the one it has just placed."""
    return Signal(f"look-ahead of {pipe}", "look_ahead", pipe, SCALAR, initial=1)


@cache
def _unit_signals(l0c_offset: int, waiter: str) -> tuple[Signal, Signal]:
    setter, initial = ("FIX", 1) if waiter == "M" else ("M", 0)  # L0C starts empty
    started = Signal(f"the unit flag of L0C byte {l0c_offset}", "unit", setter, waiter, initial)
    return started, replace(started, name="")  # only the first is ever waited for, or reported


def unit_flag(l0c_offset: int, waiter: str, lag_ticks: int) -> Interlock:
    """What lets `waiter`, M or FIX, trail the other through the L0C tile at this offset."""
    return Interlock(*_unit_signals(l0c_offset, waiter), lag_ticks)
