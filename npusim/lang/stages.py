"""Stages: functions that are recorded once for each set of arguments, and then replayed."""

import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ParamSpec

from npusim.errors import KernelFault, fault
from npusim.isa.register import Index, Register
from npusim.isa.tile import Term, Tile
from npusim.lang.core import Core, negative_zeros, uses_zero
from npusim.lang.scalar import plain_number
from npusim.lang.stale_stages import MakeDraft, Watch
from npusim.program.ops import Op, Recording
from npusim.program.recorder import Draft

P = ParamSpec("P")


@dataclass(slots=True)
class _Recorded:
    recording: Recording
    bounds: list[tuple[int, int, int]]  # (slot, lowest, highest) that keep every GM access in its tensor
    scalars: list[Any]  # what the registers after the indices start as
    watch: Watch | None


def stage(label: str | None = None, numbered_by: str = "") -> Callable[[Callable[P, None]], Callable[P, None]]:
    """Makes a function or method with a `core` parameter a stage, shown as `label` or by its own name.

    It runs once for each distinct set of arguments, so they must be hashable and hold all that its instructions
    depend on. Parameters annotated `Index`, or with a NamedTuple of `Index` fields, come last and do not count:
    they only address GM, and are filled in at each call. The timeline prints the one that `numbered_by` names.
    """
    if callable(label):
        raise TypeError('write @stage() or @stage("label"), with the parentheses')

    def decorate(function: Callable[P, None]) -> Callable[P, None]:
        signature = inspect.signature(function)
        at_core, at_indices, groups = _layout(function, signature)
        parameters = list(signature.parameters.values())
        least_arguments = sum(each.kind is not each.VAR_POSITIONAL for each in parameters)
        pairs = zip(parameters[at_indices:], groups, strict=True)
        names = [name for each, group in pairs for name in (group._fields if group else [each.name])]
        if numbered_by and numbered_by not in names:
            raise TypeError(f"stage {function.__name__} has no Index parameter or field named {numbered_by!r}")
        number_slot = names.index(numbered_by) if numbered_by else None
        grouped = [(place, group) for place, group in enumerate(groups) if group][::-1]
        shown = label or function.__name__
        plain: Any = function

        @functools.wraps(function)
        def call(*args: Any, **keywords: Any) -> None:
            if keywords or len(args) < least_arguments:
                bound = signature.bind(*args, **keywords)
                bound.apply_defaults()
                args = bound.args
            core: Core = args[at_core]
            builder = core._builder
            if builder.in_stage:
                with core.labelled(shown):
                    return plain(*args)  # type: ignore[no-any-return]
            indices = args[at_indices:]
            for place, group in grouped:
                if not isinstance(fields := indices[place], group):
                    raise fault("illegal", f"{shown} takes a {group.__name__}; got {fields!r}")
                indices = fields if len(indices) == 1 else (*indices[:place], *fields, *indices[place + 1 :])
            key = (function, len(args), args[:at_core], args[at_core + 1 : at_indices])
            stages = builder.memos.stages
            recorded = stages.get(key) or stages.get(signed_key := (key, negative_zeros(args[:at_indices])))
            if recorded is None:
                make_draft = functools.partial(_draft, plain, shown, number_slot, groups, len(indices))
                recorded = _record(core, plain, make_draft, args[:at_indices], len(indices))
                stages.keep(signed_key if uses_zero(recorded.recording.ops) else key, recorded)
            elif recorded.watch:
                recorded.watch.replayed(core, args[:at_indices])
            try:
                registers: Any = tuple(map(operator.index, indices))  # numpy's integers would overflow
            except TypeError:
                raise fault("illegal", f"an Index must be a whole number; got {indices}") from None
            for slot, lowest, highest in recorded.bounds:
                if not lowest <= registers[slot] <= highest:
                    raise _out_of_bounds(recorded.recording, names[min(slot, len(names) - 1)], slot, registers[slot])
            if recorded.scalars:
                registers = [*registers, *recorded.scalars]
            if builder.draft.ops:
                builder.close_draft()
            return builder.call(recorded.recording, registers)

        return call

    return decorate


def _is_index(annotation: Any) -> bool:
    """Under `from __future__ import annotations`, an annotation is text, or a ForwardRef that holds the text."""
    return annotation == Index or str(getattr(annotation, "__forward_arg__", annotation)).split(".")[-1] == "Index"


def _index_group(annotation: Any, function: Callable[..., None]) -> Any:
    """The annotation's class if that is a NamedTuple of Index fields, and otherwise None."""
    group = function.__globals__.get(annotation) if isinstance(annotation, str) else annotation
    fields = getattr(group, "__annotations__", {}) if hasattr(group, "_fields") else {}
    return group if fields and all(map(_is_index, fields.values())) else None


def _layout(function: Callable[..., None], signature: inspect.Signature) -> tuple[int, int, list[Any]]:
    """The position of `core`, that of the first Index parameter, and the NamedTuple of each from there, or None."""
    parameters = list(signature.parameters.values())
    names = [each.name for each in parameters]
    groups = [None if p.kind is p.VAR_POSITIONAL else _index_group(p.annotation, function) for p in parameters]
    is_index = [bool(group) or _is_index(each.annotation) for each, group in zip(parameters, groups, strict=True)]
    at_indices = is_index.index(True) if any(is_index) else len(parameters)
    by_position = all(
        each.kind not in (each.KEYWORD_ONLY, each.VAR_KEYWORD) and (index or each.kind is not each.VAR_POSITIONAL)
        for each, index in zip(parameters, is_index, strict=True)
    )
    if "core" not in names or not all(is_index[at_indices:]) or not by_position:
        raise TypeError(
            f"stage {function.__name__} needs a parameter named core, its Index parameters last, "
            "none that is keyword-only, and *args only for Index"
        )
    if inspect.isgeneratorfunction(inspect.unwrap(function)):
        raise TypeError(f"stage {function.__name__} cannot yield; only a core's program does")
    return names.index("core"), at_indices, groups[at_indices:]


def _draft(
    function: Any,
    label: str,
    number_slot: int | None,
    groups: list[Any],
    indices: int,
    core: Core,
    fixed: tuple[Any, ...],
) -> Draft:
    """Runs the stage's function, and returns what it issued."""
    builder, fixed = core._builder, tuple(map(plain_number, fixed))  # equal arguments must give equal ops
    outer, draft = builder.draft, Draft(indices)
    builder.draft, builder.in_stage, builder.number_slot = draft, True, number_slot
    arguments: list[Any] = list(map(Register, range(indices)))
    for place, group in enumerate(groups):
        if group:
            fields = slice(place, place + len(group._fields))
            arguments[fields] = [group(*arguments[fields])]
    with core.labelled(label):
        function(*fixed, *arguments)
    builder.draft, builder.in_stage, builder.number_slot = outer, False, None
    return draft


def _record(core: Core, function: Any, make_draft: MakeDraft, fixed: tuple[Any, ...], indices: int) -> _Recorded:
    draft = make_draft(core, fixed)
    watch = core._stale_stages and Watch(core._stale_stages, function, draft, make_draft)
    bounds: dict[int, tuple[int, int, int]] = {}
    for _, _, (slot, _, lowest, highest) in _terms(draft.ops):
        _, low, high = bounds.get(slot, (slot, lowest, highest))
        bounds[slot] = slot, max(low, lowest), min(high, highest)
    return _Recorded(Recording(draft.ops), list(bounds.values()), draft.registers[indices:], watch)


def _terms(ops: list[Op]) -> Iterator[tuple[Op, Tile, Term]]:
    """Each use of an Index in an address."""
    for op in ops:
        if op.instruction and op.instruction.gm:
            for tile in filter(None, (op.instruction.gm, op.cost.gm and op.cost.gm.second)):
                yield from ((op, tile, term) for term in tile.terms)


def _out_of_bounds(recording: Recording, name: str, slot: int, value: int) -> KernelFault:
    op, tile, term = next(
        (op, tile, term)
        for op, tile, term in _terms(recording.ops)
        if term.slot == slot and not term.lowest <= value <= term.highest
    )
    problem = f"with {name} = {value}, {tile} leaves its tensor; {name} can be {term.lowest} to {term.highest}"
    return fault("out_of_bounds", problem, op.location("", buffer=f"GM {tile.region.name}"))
