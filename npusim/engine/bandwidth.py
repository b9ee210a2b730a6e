"""Bandwidth that transfers share. A server is told of a transfer when it starts, and answers when it will end."""

from collections import deque
from dataclasses import dataclass, field
from math import exp

from npusim.engine.moments import Link


@dataclass(slots=True)
class Server:
    """Serves transfers first come, first served."""

    ticks_per_byte: float
    cause: str
    free: int = 0
    busy_ticks: int = 0

    def reserve(self, now: int, nbytes: float, link: Link = None) -> int:
        start, service = self.free if self.free > now else now, int(nbytes * self.ticks_per_byte) + 1
        self.free = start + service
        self.busy_ticks += service
        if link:
            self.free = link(self.free, start, self.cause)
        return self.free

    def reset_clock(self) -> None:
        self.free = 0


@dataclass(slots=True)
class Hbm(Server):
    """DRAM loses time when it turns between reading and writing, so a write costs more while reads are under way."""

    write_cost: float = 1
    reading_until: int = 0

    def read(self, now: int, nbytes: float, link: Link) -> int:
        self.reading_until = self.reserve(now, nbytes, link)
        return self.reading_until

    def write(self, now: int, nbytes: float, link: Link) -> int:
        return self.reserve(now, nbytes * self.write_cost if self.reading_until > now else nbytes, link)

    def reset_clock(self) -> None:
        self.free = self.reading_until = 0


@dataclass(slots=True)
class FairServer(Server):
    """Serves the requests of all transfers round-robin, so that a short transfer overtakes long ones.

    An end time cannot be changed once it is given out. So what a transfer gains is paid by those that come later.
    """

    booked: deque[int] = field(default_factory=deque)  # when each transfer would end if they went one by one

    def reserve(self, now: int, nbytes: float, link: Link = None) -> int:
        booked, service, start = self.booked, int(nbytes * self.ticks_per_byte) + 1, self.free
        if start <= now:
            booked.clear()
            start = now
        else:
            while booked[0] <= now:
                booked.popleft()
        self.free = in_order = start + service
        self.busy_ticks += service
        booked.append(in_order)
        round_robin = now + service * len(booked)
        if link:
            self.free = in_order = link(in_order, start, self.cause)
            return link(round_robin, now, self.cause) if round_robin < in_order else in_order
        return round_robin if round_robin < in_order else in_order


@dataclass(slots=True)
class LoadedServer(FairServer):
    """Also tracks its load: the share of the recent past for which it has been asked to work."""

    window_ticks: float = 1
    _load: float = 0
    _load_tick: int = 0

    def load_before(self, now: int, nbytes: float) -> float:
        """Counts a transfer in a moving average, and returns the load that this transfer meets, from 0 to 1."""
        load = self._load * exp((self._load_tick - now) / self.window_ticks)
        self._load, self._load_tick = load + nbytes * self.ticks_per_byte / self.window_ticks, now
        return load if load < 1 else 1

    def reset_clock(self) -> None:
        self.free = self._load = self._load_tick = 0
