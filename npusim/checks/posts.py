"""Finds who would have set the signal words that a deadlocked run waits for."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import islice

from npusim.engine.machine import Machine
from npusim.engine.ops import Op, Request
from npusim.engine.pipes import Pipe
from npusim.errors import ConfigError, KernelFault

_YIELDS_READ = 2000  # of each program, which may have no end


def future_posts(machine: Machine, looks: Mapping[Pipe, Request]) -> dict[Pipe, tuple[Pipe, list[Op]]]:
    """For each scalar unit that waits for a word, one that would post its value, and by which line.

    A program does not depend on the value of a word, so the rest of it can be read without being run.
    """
    found: dict[Pipe, tuple[Pipe, list[Op]]] = {}
    for core in machine.cores.values() if looks else ():
        with suppress(KernelFault, ConfigError):  # it may need an item from a channel to go on
            for post in islice(core.spec.program, _YIELDS_READ):
                if isinstance(post, Request) and post.kind == "post":
                    for pipe, look in looks.items():
                        if look.channel == post.channel and look.item.accepts(post.item.value):
                            found.setdefault(pipe, (core.scalar, [post.op]))
    return found
