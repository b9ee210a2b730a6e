"""Values that a stage does not know while it is recorded."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NoReturn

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
class Slot:
    """An operand that is a number in one of a call's registers. Make it with `slot`, so that equal ones are one."""

    number: int


slot = cache(Slot)


class Held:
    """A register of one call. A later call can have it in a register of its own, before it has a value."""

    def __init__(self, registers: list[Any], number: int) -> None:
        self._registers, self._number = registers, number


def value_of(register: Any) -> Any:
    """A register's number, or None if the instruction that computes it has not been applied."""
    return register._registers[register._number] if isinstance(register, Held) else register
