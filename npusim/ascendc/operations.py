"""Makes the ops of one call in a kernel. The instruction table expands most calls; flags and scalar ones are here."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from npusim.checks.footprint import local_accesses
from npusim.errors import fault
from npusim.isa import native
from npusim.isa.register import Slot
from npusim.isa.tile import Tile
from npusim.program import signals
from npusim.program.builder import Builder
from npusim.program.ops import Op, Site
from npusim.program.signals import SCALAR

_PIPES = SCALAR, "V", "M", "MTE1", "MTE2", "MTE3", "ALL", "FIX"  # by pipe_t

Fields = Mapping[str, Any]
NewSlot = Callable[[], Slot]  # gives a register for a result


def ops_of(builder: Builder, site: Site, call: str, fields: Fields, new_slot: NewSlot) -> list[Op]:
    """A flag or a barrier of a pipe that this kind of core does not have gives no ops."""
    match call:
        case "set_flag" | "wait_flag":
            pipes = _PIPES[fields["source"] % 8], _PIPES[fields["destination"] % 8]
            return _flag(builder, site, call.removesuffix("_flag"), *pipes, fields["id"])
        case "barrier":
            return _barrier(builder, site, _PIPES[fields["pipe"] % 8])
        case "next_block":
            return _barrier(builder, site, "ALL")
        case "cross_set":
            return _cross_set(builder, site, fields["id"], _PIPES[fields["pipe"] % 8], fields["mode"])
        case "cross_wait":
            return [builder.cross_wait(site, fields["id"])]
        case "load_local":
            return [builder.run(site, "read_scalar", new_slot(), _bits(fields["src"]))]
        case "store_local":
            return [builder.run(site, "write_scalar", _bits(fields["dst"]), fields["bits"])]
        case "load_gm":
            return [builder.run(site, _gm_key("read_scalar", fields), new_slot(), _bits(fields["src"]))]
        case "store_gm":
            return [builder.run(site, _gm_key("write_scalar", fields), _bits(fields["dst"]), fields["bits"])]
        case "clean_cache" if "line" in fields:
            return [builder.run(site, "clean line", _bits(fields["line"]))]
        case "clean_cache":
            return [builder.run(site, "clean cache")]
        case "system_cycle":
            return [builder.op(site, "delay", SCALAR, builder.kind.flag_issue_ticks)]
        case "trans_data_to_5hd":  # its two lists come as 16 fields each
            lists = {side: [fields[f"{side}_{n // 4}{'abcd'[n % 4]}"] for n in range(16)] for side in ("dst", "src")}
            fields = {name: each for name, each in fields.items() if not name[4:5].isdigit()} | lists
    return [_instruction(builder, site, each) for each in native.expand(call, fields, new_slot)]


def synchronised(builder: Builder, ops: list[Op]) -> list[Op]:
    """With what the vendor's compiler can insert on a vector core. It does so only where it finds a dependency."""
    result = []
    for op in ops:
        if op.instruction and op.pipe == "V":
            result += _barrier(builder, op.site, "V")
        elif op.instruction and op.pipe == SCALAR and any(local_accesses(op)):
            result += _barrier(builder, op.site, "ALL")
        result.append(op)
    return result


def _instruction(builder: Builder, site: Site, call: native.Call) -> Op:
    if not call.unit_flag:
        return builder.run(site, call.key, *call.operands)
    with_flag = builder.mmad if call.key.startswith("mmad") else builder.fixpipe
    return with_flag(site, call.unit_flag, call.key, *call.operands)


def _flag(builder: Builder, site: Site, action: str, source: str, destination: str, flag_id: int) -> list[Op]:
    if source == destination:
        return _barrier(builder, site, source) if action == "wait" else []
    if source in builder.kind.flag_pipes and destination in builder.kind.flag_pipes:
        return [builder.flag(site, action, f"{source}_{destination}", flag_id)]
    return []


def _barrier(builder: Builder, site: Site, pipe: str) -> list[Op]:
    pipes = builder.kind.pipes
    if pipe != "ALL":
        return [builder.barrier(site, pipe)] if pipe in pipes else []
    return [
        *(builder.op(site, "set", each, 0, signals.drained(each)) for each in pipes),
        *(builder.op(site, "wait", SCALAR, 0, signals.drained(each)) for each in pipes),
        builder.op(site, "delay", SCALAR, builder.kind.flag_issue_ticks),
    ]


def _cross_set(builder: Builder, site: Site, flag_id: int, pipe: str, mode: int) -> list[Op]:
    if pipe not in (SCALAR, "ALL"):
        return [builder.cross_set(site, flag_id, pipe, mode)]
    send = builder.cross_set(site, flag_id, "MTE3", mode)
    send.pipe = SCALAR
    return [*_barrier(builder, site, pipe), send]


def _gm_key(call: str, fields: Fields) -> str:
    return f"{call} uncached" if fields["past_cache"] else f"{call} GM"


def _bits(pointer: Tile) -> Tile:
    """The first element, as an integer of its size, so that each bit gets to the kernel and back as it is."""
    size = pointer.item_bytes
    dtype = "int64" if size == 8 else f"uint{8 * size}"
    if not pointer.size:
        problem = f"this element is at byte {pointer.offset} of {pointer.space}, which ends at {pointer.region.nbytes}"
        raise fault("out_of_bounds", problem)
    return replace(pointer[0:1], dtype=dtype)
