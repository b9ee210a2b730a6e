"""Numbers that a core reads or computes while it runs."""

import math
import operator
from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np
from greenlet import getcurrent

from npusim.errors import fault
from npusim.isa.register import Held, Slot, value_of
from npusim.lang.sources import caller
from npusim.program.builder import Builder
from npusim.program.ops import Request, ValuesNeeded
from npusim.program.signals import SCALAR, drained


def _with_value(function: Any) -> Callable[..., Any]:
    return lambda self, *others: function(self._value(), *(plain_number(each) for each in others))


def _reflected(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, other: function(other, self._value())


def plain_number(number: Any) -> Any:
    """A Scalar's value. Waiting for it ends the draft, so a call must do this before it puts anything in a register."""
    return number._value() if isinstance(number, Scalar) else number


class Scalar(Held):
    """A number in a register of the scalar unit. An instruction can take it as it is.

    In Python it acts as an int or a float. Using it so stops the program until the simulation has computed it.
    """

    def __init__(self, builder: Builder, known: float | None = None, on_vector_pipe: bool = False) -> None:
        self._on_vector_pipe = on_vector_pipe  # then the scalar unit must wait for that pipe before it has the number
        self._builder, self._draft, self._in_stage = builder, builder.draft, builder.in_stage
        self._slot = self._draft.new_slot(known)
        super().__init__(self._draft.registers, self._slot.number)

    def _operand(self, builder: Builder) -> Slot:
        """Where the instructions that are being issued find it."""
        self._fetch()
        if builder.draft is self._draft:
            return self._slot
        self._require_alive()
        if builder is not self._builder:
            raise fault("illegal", "a Scalar is a register of the core that read it; other cores cannot use it")
        return builder.draft.new_slot(self)

    def _fetch(self) -> None:
        if self._on_vector_pipe:
            builder, site, done = self._builder, caller(), drained("V")
            builder.draft.ops += [builder.op(site, "set", "V", 0, done), builder.op(site, "wait", SCALAR, 0, done)]
            self._on_vector_pipe = False

    def _require_alive(self) -> None:
        if self._in_stage:
            raise fault("illegal", "a Scalar that a stage reads lasts only until the end of that stage")

    def _value(self) -> Any:
        if self._builder.in_stage and self._in_stage:
            raise fault(
                "illegal",
                "a stage is recorded once and then replayed, so it cannot branch on a Scalar that it reads, "
                "convert it, index with it or compute with it. Read the Scalar before the stage, and pass "
                "int(scalar) as an argument",
            )
        self._require_alive()
        if value_of(self) is None or self._on_vector_pipe:
            if self._builder.in_stage:
                raise fault("illegal", "a stage cannot wait for the value of a Scalar; pass it int(scalar) instead")
            driver = getcurrent().parent
            if driver is None:
                raise fault("illegal", "a Scalar has a value only while its core's program runs")
            self._fetch()
            driver.switch(Request("read", self._builder.op(caller(), "wait", SCALAR, 0)))
            if value_of(self) is None:
                raise ValuesNeeded
        return value_of(self)

    def __eq__(self, other: object) -> bool:
        """It is known not to be a tile or None, so a list of operands can be searched."""
        return bool(self._value() == plain_number(other)) if isinstance(other, Number | Scalar) else NotImplemented

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(self._value(), dtype)

    def __repr__(self) -> str:
        value = value_of(self)
        return "Scalar(not computed yet)" if value is None else f"Scalar({value})"

    def __hash__(self) -> int:
        return id(self) if self._in_stage else hash(self._value())

    def __format__(self, spec: str) -> str:
        return format(self._value(), spec) if spec else repr(self)

    def __int__(self) -> int:
        if not math.isfinite(value := self._value()):
            raise fault("illegal", f"this Scalar is {value}, which is no integer. Unwritten memory reads as nan")
        return int(value)

    def __index__(self) -> int:
        if not isinstance(value := self._value(), int):
            advice = (
                'Use int(scalar), or for the index of a reduction, read it from view(..., dtype="uint32" or "uint16")'
            )
            raise fault("illegal", f"an index must be an integer, and this Scalar is the float {value:g}. {advice}")
        return value

    __bool__, __float__ = map(_with_value, (bool, float))
    __round__, __trunc__, __floor__, __ceil__ = map(_with_value, (round, math.trunc, math.floor, math.ceil))
    __neg__, __pos__, __abs__, __invert__ = map(_with_value, (operator.neg, operator.pos, abs, operator.invert))
    __lt__, __le__, __gt__, __ge__ = map(_with_value, (operator.lt, operator.le, operator.gt, operator.ge))
    __add__, __radd__ = _with_value(operator.add), _reflected(operator.add)
    __sub__, __rsub__ = _with_value(operator.sub), _reflected(operator.sub)
    __mul__, __rmul__ = _with_value(operator.mul), _reflected(operator.mul)
    __truediv__, __rtruediv__ = _with_value(operator.truediv), _reflected(operator.truediv)
    __floordiv__, __rfloordiv__ = _with_value(operator.floordiv), _reflected(operator.floordiv)
    __mod__, __rmod__ = _with_value(operator.mod), _reflected(operator.mod)
    __pow__, __rpow__ = _with_value(operator.pow), _reflected(operator.pow)
    __lshift__, __rlshift__ = _with_value(operator.lshift), _reflected(operator.lshift)
    __rshift__, __rrshift__ = _with_value(operator.rshift), _reflected(operator.rshift)
    __xor__, __rxor__ = _with_value(operator.xor), _reflected(operator.xor)
    __and__, __rand__ = _with_value(operator.and_), _reflected(operator.and_)
    __or__, __ror__ = _with_value(operator.or_), _reflected(operator.or_)
    __divmod__, __rdivmod__ = _with_value(divmod), _reflected(divmod)
