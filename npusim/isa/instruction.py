"""What the engine needs to know about any instruction."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from npusim.errors import Location, fault
from npusim.hardware import GmPort
from npusim.isa.register import Scalar
from npusim.isa.tile import BLOCK_BYTES, Tile

# Time is whole ticks, so that adding costs in any order gives the same sum.
TICKS_PER_CYCLE = 64

Operand = Tile | Scalar | float


def ticks(cycles: float) -> int:
    return round(cycles * TICKS_PER_CYCLE)


@dataclass(slots=True, eq=False)
class GmAccess:
    """An instruction's traffic to global memory. Its time is known only when it runs."""

    tile: Tile
    write: bool
    port: GmPort
    row_bytes: int  # a layout conversion works row by row, even where rows are adjacent; 0: no such limit


@dataclass(slots=True, eq=False)
class Instruction:
    """One tile instruction. `effect` gets `dst` and then the `sources`, with tiles as numpy views.

    It occupies its pipe for `busy_ticks` and is complete `latency_ticks` later.
    """

    name: str
    pipe: str
    effect: Callable[..., object]
    dst: Tile | Scalar
    sources: tuple[Operand, ...]
    busy_ticks: int = 0
    latency_ticks: int = 0
    gm: GmAccess | None = None
    reads_dst: bool = False
    hardware_instructions: int = 1
    unit: str = ""  # one that the pipes of a core group share, first come, first served, and that it holds while busy


def require(condition: object, name: str, problem: str, *tiles: Tile) -> None:
    """Faults unless an instruction's operands meet a condition."""
    if not condition:
        raise fault("illegal", f"{name}: {problem}; got {', '.join(map(repr, tiles))}")


def require_tile(name: str, tile: Tile, space: str, dtypes: Collection[str] | None = None) -> None:
    if not isinstance(tile, Tile):
        raise fault("illegal", f"{name}: an operand must be a tile in {space}; got {tile!r}")
    if tile.region.space != space:
        require(False, name, f"this operand must be in {space}", tile)
    if dtypes is not None and tile.dtype not in dtypes:
        require(False, name, f"the type must be {' or '.join(dtypes)}", tile)


def require_aligned(name: str, tile: Tile) -> None:
    """Each row of a tile in a core's buffer starts on a 32-byte block."""
    if tile.region.space == "GM":
        return
    pitches = [step for n, step in zip(tile.shape[:-1], tile.strides, strict=False) if n > 1]
    if tile.offset % BLOCK_BYTES or any(pitch % BLOCK_BYTES for pitch in pitches):
        rows = f" with row pitch {pitches}; both must be multiples" if pitches else "; that must be a multiple"
        raise fault(
            "misaligned",
            f"{name}: {tile} starts at byte {tile.offset}{rows} of {BLOCK_BYTES}",
            Location(
                buffer=f"{tile.space} {tile.region.name}", byte_range=(tile.offset, tile.offset + tile.span_bytes)
            ),
        )
    if tile.shape and tile.shape[-1] > 1 and tile.strides[-1] != tile.item_bytes:
        require(False, name, "the elements of a row must be adjacent", tile)
