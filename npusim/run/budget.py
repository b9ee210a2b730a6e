"""Refuses a run that cannot fit in this computer's memory, before it starts."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from math import prod
from pathlib import Path

from npusim.errors import ConfigError, Key
from npusim.isa.dtypes import ITEM_BYTES
from npusim.lang import Input, Output, Table
from npusim.run.config import Config
from npusim.targets import target_of

# Measured peaks: a trace as it is recorded and then packed; an output with its reference and scale;
# a table as it is drawn and as the Python numbers that programs read.
_TRACE_BYTES_PER_INSTRUCTION = 110
_CHECK_BYTES_PER_ELEMENT = 32
_TABLE_BYTES_PER_ELEMENT = 64


def memory_limit_bytes() -> int:
    """The least of the physical memory, a container's limit and the process's own."""
    limits = [sys.maxsize]
    with suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for cgroup in ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            limits.append(int(Path(cgroup).read_text()))
    with suppress(ImportError):
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def require_memory(needed_bytes: int, advice: str, key: Key = ()) -> None:
    if needed_bytes > (limit := memory_limit_bytes()):
        problem = f"needs about {needed_bytes / 2**30:,.1f} GiB of memory, and there are {limit / 2**30:.1f}; {advice}"
        raise ConfigError(problem, key=key)


def require_room(
    config: Config,
    inputs: Mapping[str, Input],
    outputs: Mapping[str, Output],
    instructions: int,
    scratch_bytes: int = 0,
) -> None:
    """Names each switch without which the run cannot fit. `scratch_bytes` are workspace and buffers."""
    simulation = config.simulation
    tables = sum(prod(each.shape) for each in inputs.values() if isinstance(each, Table)) * _TABLE_BYTES_PER_ELEMENT
    require_memory(tables, "its index tables alone take that, so make the problem smaller", ("kernel",))
    values = trace = 0
    if simulation.numerics:
        values = scratch_bytes + sum(prod(each.shape) * ITEM_BYTES.get(each.dtype, 2) for each in inputs.values())
        checked = simulation.check or config.inputs.expected
        values += sum(prod(each.shape) for each in outputs.values()) * (_CHECK_BYTES_PER_ELEMENT if checked else 12)
    if simulation.trace:
        share = 1 if simulation.trace is True else len(simulation.trace.cores) / target_of(config.hardware).groups
        trace = int(instructions * share * _TRACE_BYTES_PER_INSTRUCTION)
    room = memory_limit_bytes() - tables
    switches = [
        advice
        for advice, needed, other in (
            ("skip the values with --timing-only (simulation.numerics: false)", values, trace),
            (
                "drop the trace with simulation.trace: false, or keep one core's with {cores: [0]}",
                trace,
                values,
            ),
        )
        if needed > room or needed >= other
    ]
    require_memory(tables + values + trace, " and ".join(switches), ("kernel",))
