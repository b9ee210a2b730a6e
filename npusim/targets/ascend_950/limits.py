"""What a vector function must fit into: the register files, and the depth of hardware loops."""

from collections import Counter
from collections.abc import Iterator

from npusim.errors import fault
from npusim.isa.functions.function import (
    Body,
    Function,
    Loop,
    Statement,
    VectorRegister,
    depth_of,
    length_of,
    statements,
)
from npusim.isa.functions.operations import PREDICATE

_REGISTERS = {"vector registers": 32, "predicates": 8}
_STAGING_REGISTERS = 4  # for unaligned loads, and as many for unaligned stores
_LOOP_DEPTH = 4
_MAX_OPERATIONS = 2**17  # ours: the scheduler places each one


def check_limits(function: Function) -> None:
    def refuse(problem: str, *at: Statement) -> None:
        raise fault("overflow", f"vector function {function.name} {problem}", *(each.location() for each in at))

    if (depth := depth_of(function.body)) > _LOOP_DEPTH:
        refuse(f"has loops {depth} deep; hardware loops are at most {_LOOP_DEPTH} deep")
    if (length := length_of(function.body)) > _MAX_OPERATIONS:
        refuse(f"runs {length} operations; the simulator takes at most {_MAX_OPERATIONS}, so split it")
    for statement, live in _live_after(function.body, set()):
        counts = Counter("predicates" if each.dtype == PREDICATE else "vector registers" for each in live)
        for kind, count in counts.items():
            if count > (most := _REGISTERS[kind]):
                refuse(f"keeps {count} {kind} live, and there are {most}; the chip would spill them", statement)
    for loop in (item for item in function.body if isinstance(item, Loop)):
        for name in ("load_unaligned", "store_unaligned"):
            streams = [each for each in statements(loop.body) if each.name == name]
            if len(streams) > _STAGING_REGISTERS:
                refuse(f"has {len(streams)} of {name} in one loop; at most {_STAGING_REGISTERS} fit", streams[-1])


def _live_after(body: Body, live: set[VectorRegister]) -> Iterator[tuple[Statement, set[VectorRegister]]]:
    """Walks backwards, and updates `live`. A second walk through a loop adds what its next trip reads."""
    for item in reversed(body):
        if isinstance(item, Loop):
            for _ in range(min(item.trips, 2)):
                yield from _live_after(item.body, live)
        else:
            yield item, live | set(item.results)
            live.difference_update(item.results)
            live.update(item.reads)
