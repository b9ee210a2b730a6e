"""Turns the readings of each memory system's meter into the trace's records of traffic."""

from collections.abc import Sequence

import numpy as np

from npusim.engine.memory import MemorySystem
from npusim.isa.dtypes import Array
from npusim.observe.trace import TRAFFIC, Channel, records

_COUNTS = 5  # the columns of a reading before those of the servers


def traffic_of(memories: Sequence[MemorySystem]) -> tuple[list[Channel], Array]:
    """What is booked between two readings is served from the first of them, or after the queue that it found."""
    channels, tables = list[Channel](), [np.empty(0, TRAFFIC)]
    for rank, memory in enumerate(memories):
        if not memory.readings:
            continue
        memory.read_meter()
        readings = np.array(memory.readings).reshape(-1, _COUNTS + 2 * len(memory.servers))
        del memory.readings[:]  # the next launch has its own trace
        now, free, busy = readings[:-1, :1], readings[:, _COUNTS::2], np.diff(readings[:, _COUNTS + 1 :: 2], axis=0)
        read, written, hbm_read, hbm_written = np.diff(readings[:, 1:_COUNTS], axis=0).T
        kinds = [
            ("HBM", "hbm", hbm_read, hbm_written),
            ("L2", "l2_read", read, written * memory.spec.l2_shared_by_writes),
            *[("L2 writes", "l2_write", 0 * read, written)] * memory.writes_limited,
        ]
        for name, cause, reads, writes in kinds:
            servers = [number for number, server in enumerate(memory.servers) if server.cause == cause]
            used = busy[:, servers].any(axis=1)
            start, end = (np.maximum(now, each[:, servers]).mean(axis=1) for each in (free[:-1], free[1:]))
            columns = start, np.ceil(end), busy[:, servers].mean(axis=1), reads, writes
            tables.append(records(TRAFFIC, len(channels), *(column[used] for column in columns)))
            channels.append(Channel(name, rank, sum(1 / memory.servers[number].ticks_per_byte for number in servers)))
    return channels, np.concatenate(tables)
