"""Double or multiple buffering, built on plain flags."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from npusim.isa.tile import Tile
from npusim.lang.core import Core


@dataclass(frozen=True, eq=False)
class Ring:
    """Slots `tiles[0]`, `tiles[1]`, ... that one pipe fills and another drains.

    Slot s uses flag id `first_id + s` in both directions. The "free" flags, `consumer_producer`, must be
    set before the first fill: see `Core.flags_free`.
    """

    tiles: Tile
    producer: str
    consumer: str
    first_id: int = 0

    @contextmanager
    def filling(self, core: Core, slot: int) -> Iterator[Tile]:
        """Waits until the slot is free, and afterwards marks it filled."""
        core.wait_flag(f"{self.consumer}_{self.producer}", self.first_id + slot)
        yield self.tiles[slot]
        core.set_flag(f"{self.producer}_{self.consumer}", self.first_id + slot)

    @contextmanager
    def draining(self, core: Core, slot: int) -> Iterator[Tile]:
        """Waits until the slot is filled, and afterwards marks it free."""
        core.wait_flag(f"{self.producer}_{self.consumer}", self.first_id + slot)
        yield self.tiles[slot]
        core.set_flag(f"{self.consumer}_{self.producer}", self.first_id + slot)
