"""What an entry of the instruction table holds, and how it is bound to operands."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from npusim.errors import Location, fault
from npusim.isa.dtypes import ITEM_BYTES
from npusim.isa.register import Slot
from npusim.isa.tile import Tile
from npusim.isa.views import View, as_stored, through_views

Operand = Tile | Slot | float
# A rule of the chip. It gets an instruction's operands, and says how they break it, if they do.
ChipRule = Callable[..., str | None]


class Role(NamedTuple):
    """What an instruction does with one operand. An update both reads and writes it."""

    use: Literal["write", "update", "read", "result", "number", "option"]
    spaces: tuple[str, ...] = ()  # where a tile may be
    aligned: bool = True  # whether each row of the tile must start on a block


RESULT = Role("result")  # a Slot, whose value the effect returns; several come as a sequence
NUMBER = Role("number")  # a constant or a Slot
OPTION = Role("option")  # a constant that selects the behaviour, such as a shift


def writes(*spaces: str, aligned: bool = True) -> Role:
    return Role("write", spaces, aligned)


def updates(*spaces: str) -> Role:
    return Role("update", spaces)


def reads(*spaces: str, aligned: bool = True) -> Role:
    return Role("read", spaces, aligned)


@dataclass(slots=True, eq=False)
class Instruction:
    """A definition with its operands. `effect` gets the destination tiles and then the sources, as arrays."""

    name: str
    effect: Callable[..., Any]
    destinations: tuple[Tile | Slot, ...]
    sources: tuple[Operand, ...]
    reads_destinations: bool
    definition: "Definition"
    operands: tuple[Any, ...]  # as they were given, with Views and options
    gm: Tile | None  # the operand that is in GM
    broken_rules: tuple[str, ...]

    @property
    def writes_gm(self) -> bool:
        return self.gm in self.destinations

    @property
    def plain(self) -> bool:
        """Whether its operands are all tiles of `npusim.lang`, with no mask."""
        return not any(isinstance(each, View) for each in self.operands)


class Definition(NamedTuple):
    """One entry of an instruction table. Its operands are the destinations, then the sources, then the options."""

    name: str  # in traces and findings
    cost_class: str  # a chip family has one cost rule for each class
    roles: tuple[Role, ...]
    effect: Callable[..., Any]
    types: Collection[tuple[str, ...]] = ()  # each legal combination of the tiles' types; empty: any
    check: Callable[..., None] | None = None  # gets the name and the operands, and faults if their shapes do not fit
    saturates: bool = False  # whether the effect takes the keyword `saturate`
    call: str = ""  # in messages about operands, if the kernel calls it by another name
    rules: tuple[ChipRule, ...] = ()
    lenient: bool = False  # a broken rule is only a warning, because kernels were written before it was checked
    atomic: str = ""  # how a move combines with what GM holds
    by_data: bool = False  # the data decides which of its operands' bytes it touches, and whether it faults

    def bind(self, operands: Sequence[Any], saturate: bool = False) -> Instruction:
        """Faults unless the operands are legal. `saturate` is the chip's clamping mode."""
        call = self.call or self.name
        tiles, aligned, destinations, sources, options = (list[Any]() for _ in range(5))
        for role, operand in zip(self.roles, operands, strict=True):
            if role.spaces:
                tiles.append(checked_tile(call, operand, role.spaces))
                if role.aligned and operand.region.layout.block_bytes > 1 and type(operand) is Tile:
                    aligned.append(operand)
            if role is NUMBER:
                sources.append(_number(call, operand))
            else:
                (options if role is OPTION else sources if role.use == "read" else destinations).append(operand)
        if self.types and tuple(tile.dtype for tile in tiles) not in self.types:
            _refuse_types(call, self.types, tiles)
        if self.check:
            self.check(call, *operands)
        for tile in aligned:
            _require_aligned(call, tile)
        effect = partial(self.effect, saturate=True) if saturate and self.saturates else self.effect
        if options:
            effect = partial(_with_options, effect, options)
        if has_views := any(type(tile) is not Tile for tile in tiles):
            written = [each for each in destinations if isinstance(each, Tile)]
            effect = through_views(effect, [*written, *sources], len(written))
            destinations, sources = [*map(as_stored, destinations)], [*map(as_stored, sources)]
        broken = tuple(f"{call}: {problem}" for rule in self.rules if (problem := rule(*operands)))
        if broken and (has_views or not self.lenient):
            raise fault("rule", f"{broken[0]}; got {', '.join(map(repr, tiles))}")
        updates = any(role.use == "update" for role in self.roles)
        gm = next((as_stored(tile) for tile in tiles if tile.region.space == "GM"), None)
        return Instruction(self.name, effect, (*destinations,), (*sources,), updates, self, (*operands,), gm, broken)


def _refuse_types(call: str, legal: Collection[tuple[str, ...]], tiles: Sequence[Tile]) -> None:
    """Starts from the last source, so that the message says what the destination can be for these sources."""
    if len(legal) > 1 and all(len(set(types)) == 1 for types in legal):
        matching = len({tile.dtype for tile in tiles}) == 1
        require(matching, call, "the types must match (only cast and fixpipe convert)", *tiles)
    for place, tile in reversed(list(enumerate(tiles))):
        allowed = dict.fromkeys(types[place] for types in legal)
        require(tile.dtype in allowed, call, f"the type must be {' or '.join(allowed)}", tile)
        legal = [types for types in legal if types[place] == tile.dtype]


def same_types(dtypes: Collection[str], tiles: int) -> list[tuple[str, ...]]:
    """For `Definition.types`: all the tiles have one type, which is any of `dtypes`."""
    return [(dtype,) * tiles for dtype in dtypes]


ANY_COPY = same_types(ITEM_BYTES, 2)


def require(condition: object, name: str, problem: str, *tiles: Tile) -> None:
    """Faults unless an instruction's operands meet a condition."""
    if not condition:
        raise fault("illegal", f"{name}: {problem}; got {', '.join(map(repr, tiles))}")


def require_axes(name: str, *tiles: Tile) -> None:
    for tile in tiles:
        require(tile.shape, name, "an operand needs an axis; slice it as [i : i + 1]", tile)


def require_vectors(name: str, *tiles: Tile) -> None:
    for tile in tiles:
        require(len(tile.shape) == 1 and tile.contiguous, name, "this operand is a vector with no gaps", tile)


def same_shapes(name: str, dst: Tile, src: Tile, *options: Any) -> None:
    require(dst.shape == src.shape, name, "the shapes must match", dst, src)


def whole_number(*operands: Any) -> str | None:
    """A rule: a constant has the type of the tile before it."""
    for tile, value in pairwise(operands):
        if isinstance(value, float | np.floating) and "int" in getattr(tile, "dtype", "") and not value.is_integer():
            return f"the value must be of the type {tile.dtype}, and {value} is not a whole number"
    return None


def _with_options(effect: Callable[..., Any], options: Sequence[Any], *arrays: Any) -> Any:
    return effect(*arrays, *options)


def _number(name: str, value: Any) -> Slot | float:
    if not isinstance(value, Slot | int | float | np.number):
        raise fault("illegal", f"{name}: the scalar operand must be a number or a Scalar; got {value!r}")
    if isinstance(value, int | np.integer) and abs(int(value)) < 2**64:  # a register holds it exactly
        return int(value)
    return value if isinstance(value, Slot) else float(value)


def checked_tile(name: str, tile: Any, spaces: Sequence[str]) -> Tile:
    if not isinstance(tile, Tile):
        raise fault("illegal", f"{name}: an operand must be a tile in {' or '.join(spaces)}; got {tile!r}")
    if tile.region.space not in spaces:
        require(False, name, f"this operand must be in {' or '.join(spaces)}", tile)
    return tile


def _require_aligned(name: str, tile: Tile) -> None:
    block_bytes = tile.region.layout.block_bytes
    pitches = [step for n, step in zip(tile.shape[:-1], tile.strides, strict=False) if n > 1]
    if tile.offset % block_bytes or any(pitch % block_bytes for pitch in pitches):
        rows = f" with row pitch {pitches}; both must be multiples" if pitches else "; that must be a multiple"
        at = Location(
            buffer=f"{tile.space} {tile.region.name}", byte_range=(tile.offset, tile.offset + tile.span_bytes)
        )
        advice = ". For some lanes of a block, use mask=" * (tile.space == "UB" and name != "copy" and not pitches)
        raise fault("misaligned", f"{name}: {tile} starts at byte {tile.offset}{rows} of {block_bytes}{advice}", at)
    if tile.shape and tile.shape[-1] > 1 and tile.strides[-1] != tile.item_bytes:
        require(False, name, "the elements of a row must be adjacent", tile)
