"""Values that a stage does not know while it is recorded."""

from dataclasses import dataclass
from numbers import Number
from typing import ClassVar, NoReturn

from npusim.errors import fault


@dataclass(frozen=True, slots=True, eq=False)
class Register:
    """`scale * argument + shift`, for the stage's `slot`-th Index argument. It can only index GM."""

    slot: int
    scale: int = 1
    shift: int = 0
    space: ClassVar[str] = "GM"

    def __add__(self, other: int) -> "Register":
        return type(self)(self.slot, self.scale, self.shift + self._constant(other))

    def __sub__(self, other: int) -> "Register":
        return self + -self._constant(other)

    def __mul__(self, other: int) -> "Register":
        if self._constant(other) < 1:
            self._unknown()
        return type(self)(self.slot, self.scale * other, self.shift * other)

    def _constant(self, other: object) -> int:
        return other if isinstance(other, int) else self._unknown()

    def _unknown(self, other: object = None) -> NoReturn:
        raise fault(
            "illegal",
            "an Index argument is not known while its stage is recorded. It can index a GM tensor, with a "
            "constant added, or multiplied by a positive constant; compute anything else before the call, or "
            "annotate the argument as int",
        )

    __hash__ = object.__hash__
    __radd__ = __add__
    __rmul__ = __mul__
    __bool__ = __index__ = __eq__ = __lt__ = __le__ = __gt__ = __ge__ = _unknown
    __mod__ = __floordiv__ = __rsub__ = __neg__ = _unknown


Index = int | Register


@dataclass(frozen=True, slots=True, eq=False)
class Scalar:
    """A number that the scalar unit read or computed. It is held in register `slot` of the recording `owner`."""

    slot: int
    owner: object

    def _unknown(self, *others: object, **keywords: object) -> NoReturn:
        raise fault(
            "illegal",
            "a Scalar has no value in Python, so a program cannot branch on it, compare it, convert it, index with it "
            "or compute with it. Pass it to an instruction, such as muls, duplicate or divide_scalar; compute with "
            "vector instructions before read_scalar; or, if it comes from an input, declare that input as a Table "
            "and read launch.tables",
        )

    def __eq__(self, other: object) -> bool:
        """It is known not to be a tile or None, so a list of operands can be searched."""
        if isinstance(other, Number | Scalar):
            self._unknown()
        return NotImplemented

    __hash__ = object.__hash__
    __bool__ = __lt__ = __le__ = __gt__ = __ge__ = _unknown
    __index__ = __int__ = __float__ = __round__ = __trunc__ = __floor__ = __ceil__ = __array__ = _unknown
    __neg__ = __pos__ = __abs__ = __invert__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _unknown
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __rpow__ = _unknown
    __and__ = __rand__ = __or__ = __ror__ = __xor__ = __rxor__ = __divmod__ = __rdivmod__ = _unknown
    __lshift__ = __rlshift__ = __rshift__ = __rrshift__ = _unknown
