"""flash_attention on an Ascend chip. It selects the implementation of the config's schedule, and delegates to it."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Annotated, Any, Literal, Protocol, Self, get_args

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from npusim.lang import Chip, ConfigError, Input, Launch, Section

from ..paging import Shapes
from .catlass.schedule import CatlassSchedule
from .catlass.style import Catlass
from .direct.style import Direct, DirectSchedule
from .lite.style import Lite, LiteSchedule
from .problem import Problem
from .pto.schedule import PtoSchedule
from .pto.style import Pto


class Style(Protocol):
    """The host code of one schedule, for one problem. The last three methods work as those of `Kernel` do."""

    upstream: str  # the library whose kernel it follows

    def check(self, given: Shapes) -> None:
        """Raises ConfigError if the schedule cannot run the problem with the tensors that the user gives."""

    def fitted(self, chip: Chip) -> Section:
        """The schedule's keys, with the defaults that depend on the chip filled in."""

    def extensions(self) -> list[str]:
        """The features of this run that the upstream kernel does not have."""

    def launch(self, launch: Launch) -> None: ...
    def schedule_space(self, chip: Chip) -> Mapping[str, Sequence[Any]]: ...
    def instruction_estimate(self) -> int: ...


# Each schedule's keys, and its implementation. A new schedule needs a folder and an entry here.
_STYLES: dict[type[Section], Callable[[Problem, Any], Style]] = {
    CatlassSchedule: Catlass,
    DirectSchedule: Direct,
    PtoSchedule: Pto,
    LiteSchedule: Lite,
}
# By the value of `style`. A config selects the direct schedule with the key `handoff` of style catlass.
_SCHEDULES = {get_args(s.model_fields["style"].annotation)[0]: s for s in _STYLES if s is not DirectSchedule}
_Schedule: Any = reduce(or_, _SCHEDULES.values())
_StyleName: Any = Literal[*_SCHEDULES]

_NARROW_TYPES = {"8": "fp8", "4m3": "fp8", "4": "fp4", "2m1": "fp4"}
_NO_FP4 = "no Ascend schedule reads or writes fp4"
_UNSUPPORTED_TYPES = {
    ("dtype", "fp8"): "no Ascend schedule multiplies in fp8; use fp16 or bf16, with kv_dtype: fp8 for the cache",
    ("dtype", "fp4"): f"{_NO_FP4}; use fp16 or bf16",
    ("kv_dtype", "fp4"): f"{_NO_FP4}; use int8 or fp8",
    ("out_dtype", "fp8"): "no Ascend schedule writes fp8; use fp16, bf16 or fp32",
    ("out_dtype", "fp4"): f"{_NO_FP4}; use fp16, bf16 or fp32",
}


class _StyleKey(Section):
    style: _StyleName


def _schedule_of(keys: Any) -> Section:
    """Finds the style first, so that an error mentions only the keys of that style."""
    if not isinstance(keys, Mapping):
        return keys if type(keys) in _STYLES else CatlassSchedule.model_validate(keys)
    is_lite = keys and keys.keys() <= LiteSchedule.model_fields.keys()
    style = _StyleKey(style=keys.get("style", "lite" if is_lite else "catlass")).style
    allowed = _SCHEDULES[style].model_fields
    for key, value in keys.items():
        owners = [name for name, schedule in _SCHEDULES.items() if key in schedule.model_fields]
        if owners and key not in allowed:
            problem = f"is a key of style {' or '.join(owners)}; style {style} has {', '.join(allowed)}"
            raise ConfigError(problem, key=(key,), value=value)
    schedule = _SCHEDULES[style].model_validate(keys)
    return DirectSchedule.model_validate(keys) if dict(schedule).get("handoff") == "direct" else schedule


class FlashAttention(Problem):
    """Attention with grouped heads and ragged batches, under any mask and cache layout."""

    dtype: Literal["fp16", "bf16"] = "fp16"
    kv_dtype: Literal["fp16", "bf16", "int8", "fp8"] | None = Field(None, description="dtype (default), int8 or fp8")
    out_dtype: Literal["fp16", "bf16", "fp32"] | None = Field(None, description="By default dtype")
    schedule: Annotated[_Schedule, BeforeValidator(_schedule_of)] = Field(default_factory=CatlassSchedule)

    @property
    def _style(self) -> Style:
        return _STYLES[type(self.schedule)](self, self.schedule)

    @field_validator("dtype", "kv_dtype", "out_dtype", mode="before")
    @classmethod
    def _check_type(cls, value: Any, info: ValidationInfo) -> Any:
        narrow = re.search(r"(?:fp|float)([48])|e(4m3|2m1)", str(value).lower())  # under any of their names
        if narrow and (why := _UNSUPPORTED_TYPES.get((str(info.field_name), _NARROW_TYPES[narrow[1] or narrow[2]]))):
            raise ConfigError(why, value=value)
        return value

    @model_validator(mode="after")
    def _check_style(self) -> Self:
        self._style.check({})
        return self

    def fitted(self, chip: Chip) -> Self:
        """A config that gives no key of `schedule` gets the style that was written for its chip."""
        is_lite = (
            chip.has_vector_functions and self.schedule == CatlassSchedule() and not self.schedule.model_fields_set
        )
        style = Lite(self, LiteSchedule()) if is_lite else self._style
        return self.model_copy(update={"schedule": style.fitted(chip)})

    def inputs(self, given: Shapes) -> dict[str, Input]:
        self._style.check(given)
        return super().inputs(given)

    def launch(self, launch: Launch) -> None:
        self._style.launch(launch)

    def schedule_space(self, chip: Chip) -> Mapping[str, Sequence[Any]]:
        return self._style.schedule_space(chip)

    def instruction_estimate(self) -> int:
        return self._style.instruction_estimate()

    def validation(self, chip: Chip) -> str:
        if features := ", ".join(self._style.extensions()):
            return f"not compared with silicon; the schedule is our extension of {self._style.upstream}'s to {features}"
        return super().validation(chip)
