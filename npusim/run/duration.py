"""Warns before a run that will take long, and names the switch that shortens it."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from npusim.run.config import Simulation

_LONG_SECONDS = 60
# Seconds on the computer of docs/speed.md, from the bundled attention and matmul kernels.
_PER_INSTRUCTION = {"timing": 2.5e-6, "trace": 4.5e-6, "hazards": 5e-6, "numerics": 4e-6}
_PER_FLOP = {"numerics": 2.5e-11, "check": 2.5e-11}
_PER_ELEMENT = {"numerics": 2e-8, "check": 1.5e-8}
_SWITCHES = {
    "numerics": "--timing-only",
    "hazards": "--set simulation.hazards=false",
    "trace": "--set simulation.trace=false",
}

_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())  # the library prints nothing; the command line adds its own handler


class Work(NamedTuple):
    """Of one kernel."""

    instructions: int
    flops: int
    elements: int  # of its inputs and outputs


def warn_if_long(
    simulation: Simulation, works: Sequence[Work], can_be_sampled: bool = False, steered: bool = False
) -> None:
    """Values cannot be turned off in a run that is `steered` by them."""
    on = {"timing", *(name for name in ("trace", "hazards", "numerics") if getattr(simulation, name))}
    if simulation.numerics and simulation.check:
        on.add("check")
    if (seconds := _seconds(works, on)) <= _LONG_SECONDS:
        return
    switches = []
    for name, switch in _SWITCHES.items():
        if name in on and not (steered and name == "numerics") and _seconds(works, on) > _LONG_SECONDS:
            on -= {name, "check"}
            switches.append(switch)
    advice = f"With {' '.join(switches)} it takes about {_in_words(_seconds(works, on))}." if switches else ""
    if can_be_sampled and not steered and simulation.l2 == "cold" and (simulation.numerics or not simulation.estimate):
        sampling = "--timing-only " * simulation.numerics + "--set simulation.estimate=true"
        advice += f" With {sampling} it is sampled, if that is safe."
    _log.warning(
        "This run will take about %s. %s", _in_words(seconds), advice.strip() or "Only a smaller problem is quicker."
    )


def _seconds(works: Sequence[Work], parts: set[str]) -> float:
    rates = _PER_INSTRUCTION, _PER_FLOP, _PER_ELEMENT
    return sum(
        amount * rate.get(part, 0) for work in works for amount, rate in zip(work, rates, strict=True) for part in parts
    )


def _in_words(seconds: float) -> str:
    unit, length = ("hours", 3600) if seconds >= 7200 else ("minutes", 60) if seconds >= 120 else ("seconds", 1)
    return f"{seconds / length:,.0f} {unit}" if seconds >= 1.5 else "a second"
