"""Finds which cores would have written the signal words that a deadlocked run waits for."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice

from npusim.engine.machine import Machine
from npusim.engine.pipes import Pipe
from npusim.errors import ConfigError, KernelFault
from npusim.program.ops import Op, Request, ValuesNeeded

_MAX_YIELDS = 2000  # per program, which may be endless


def future_writers(machine: Machine, waits: Mapping[Pipe, Request]) -> dict[Pipe, tuple[Pipe, list[Op]]]:
    """For each scalar unit that waits for a word: one that would write the value, and the op that would do it.

    A program does not depend on the value of a word, so the rest of it can be read without being executed.
    """
    found: dict[Pipe, tuple[Pipe, list[Op]]] = {}
    for core in machine.cores.values() if waits else ():
        with suppress(KernelFault, ConfigError, ValuesNeeded):  # it may need an item or a value to go on
            for write in islice(core.scalar.program, _MAX_YIELDS):
                if isinstance(write, Request) and write.kind == "write_word":
                    for pipe, wait in waits.items():
                        if wait.channel == write.channel and wait.item.accepts(write.item.value):
                            found.setdefault(pipe, (core.scalar, [write.op]))
    return found
