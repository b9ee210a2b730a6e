"""Values that a stage does not know while it is recorded."""

from dataclasses import dataclass
from typing import NoReturn

from npusim.errors import fault


@dataclass(frozen=True, slots=True, eq=False)
class Register:
    """`scale * argument + shift`, for the stage's `slot`-th Index argument. It can only index GM."""

    slot: int
    scale: int = 1
    shift: int = 0

    def __add__(self, other: int) -> "Register":
        return Register(self.slot, self.scale, self.shift + self._constant(other))

    def __sub__(self, other: int) -> "Register":
        return self + -self._constant(other)

    def __mul__(self, other: int) -> "Register":
        if self._constant(other) < 1:
            self._unknown()
        return Register(self.slot, self.scale * other, self.shift * other)

    def _constant(self, other: object) -> int:
        return other if isinstance(other, int) else self._unknown()

    def _unknown(self, other: object = None) -> NoReturn:
        raise fault(
            "illegal",
            "an Index argument is not known while its stage is recorded. It can index a GM tensor, with a "
            "constant added or a positive one multiplied in; work out anything else before the call, or "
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
