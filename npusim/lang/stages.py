"""Stages: functions that are recorded once for each set of arguments, and then replayed."""

import functools
import inspect
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ParamSpec

from npusim.engine.ops import Recording
from npusim.errors import KernelFault, fault
from npusim.isa.register import Index, Register
from npusim.lang.core import Core
from npusim.lang.recorder import Draft

P = ParamSpec("P")


@dataclass(slots=True)
class _Recorded:
    recording: Recording
    bounds: list[tuple[int, int, int]]  # (slot, lowest, highest) that keep every GM access in its tensor
    scalars: int


def stage(label: str | None = None, numbered_by: str = "") -> Callable[[Callable[P, None]], Callable[P, None]]:
    """Makes a function or method with a `core` parameter a stage, shown as `label` or by its own name.

    It runs once for each distinct set of arguments, which must be hashable, so all that its instructions
    depend on must be among them. Parameters annotated `Index` come last and do not count: they only
    address GM, and are filled in at each call. The timeline prints the one named by `numbered_by`.
    """
    if callable(label):
        raise TypeError('write @stage() or @stage("label"), with the parentheses')

    def decorate(function: Callable[P, None]) -> Callable[P, None]:
        signature = inspect.signature(function)
        names = list(signature.parameters)
        at_core, at_indices = _layout(function, signature)
        variadic = any(each.kind is each.VAR_POSITIONAL for each in signature.parameters.values())
        least_arguments = len(names) - variadic
        if numbered_by and numbered_by not in names[at_indices:]:
            raise TypeError(f"stage {function.__name__} has no Index parameter named {numbered_by!r}")
        number_slot = names.index(numbered_by) - at_indices if numbered_by else None
        shown = label or function.__name__
        plain: Any = function

        @functools.wraps(function)
        def call(*args: Any, **keywords: Any) -> None:
            if keywords or len(args) < least_arguments:
                bound = signature.bind(*args, **keywords)
                bound.apply_defaults()
                args = bound.args
            core: Core = args[at_core]
            recorder = core._recorder
            if recorder.in_stage:
                with core.labelled(shown):
                    return plain(*args)  # type: ignore[no-any-return]
            key = (function, len(args), args[:at_core], args[at_core + 1 : at_indices])
            recorded = recorder.memos.stages.get(key) or recorder.memos.stages.keep(
                key, _record(core, plain, shown, number_slot, args[:at_indices], len(args) - at_indices)
            )
            try:
                registers: Any = tuple(map(operator.index, args[at_indices:]))  # numpy's integers would wrap round
            except TypeError:
                raise fault("illegal", f"an Index must be a whole number; got {args[at_indices:]}") from None
            for slot, lowest, highest in recorded.bounds:
                if not lowest <= registers[slot] <= highest:
                    name = names[min(at_indices + slot, len(names) - 1)]
                    raise _out_of_bounds(recorded.recording, name, slot, registers[slot])
            if recorded.scalars:
                registers = [*registers, *[None] * recorded.scalars]
            if recorder.draft.ops:
                recorder.close_draft()
            return recorder.call(recorded.recording, registers)

        return call

    return decorate


def _layout(function: Callable[..., None], signature: inspect.Signature) -> tuple[int, int]:
    """The position of `core`, and that of the first Index parameter."""
    parameters = list(signature.parameters.values())
    names = [each.name for each in parameters]
    is_index = [each.annotation == Index or str(each.annotation).split(".")[-1] == "Index" for each in parameters]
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
    if inspect.isgeneratorfunction(function):
        raise TypeError(f"stage {function.__name__} cannot yield; only a core's program does")
    return names.index("core"), at_indices


def _record(
    core: Core, function: Any, label: str, number_slot: int | None, fixed: tuple[Any, ...], indices: int
) -> _Recorded:
    recorder = core._recorder
    outer, draft = recorder.draft, Draft(indices)
    recorder.draft, recorder.in_stage, recorder.number_slot = draft, True, number_slot
    with core.labelled(label):
        function(*fixed, *map(Register, range(indices)))
    recorder.draft, recorder.in_stage, recorder.number_slot = outer, False, None
    bounds: dict[int, tuple[int, int, int]] = {}
    for op in draft.ops:
        if op.instruction and op.instruction.gm:
            for slot, _, lowest, highest in op.instruction.gm.tile.terms:
                _, low, high = bounds.get(slot, (slot, lowest, highest))
                bounds[slot] = slot, max(low, lowest), min(high, highest)
    return _Recorded(Recording(draft.ops), list(bounds.values()), len(draft.registers) - indices)


def _out_of_bounds(recording: Recording, name: str, slot: int, value: int) -> KernelFault:
    op, tile, term = next(
        (op, op.instruction.gm.tile, term)
        for op in recording.ops
        if op.instruction and op.instruction.gm
        for term in op.instruction.gm.tile.terms
        if term.slot == slot and not term.lowest <= value <= term.highest
    )
    problem = f"with {name} = {value}, {tile} leaves its tensor; {name} can be {term.lowest} to {term.highest}"
    return fault("out_of_bounds", problem, op.location("", buffer=f"GM {tile.region.name}"))
