"""Matches the user's tensors with those that the kernel declares, and draws the rest from the seed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import accumulate
from math import prod
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from npusim.errors import ConfigError, choices
from npusim.isa.dtypes import FLOATS, LARGEST, Array, narrow, numpy_dtype
from npusim.lang import Input, Output, Table
from npusim.lang.contracts import checked_call
from npusim.lang.driver import kernel_code
from npusim.run.config import Config
from npusim.run.tensor_files import NOT_IN_NUMPY, Given, read_tensors

_ELEMENTS_AT_ONCE = 2**16


class Passed(NamedTuple):
    """A tensor that an earlier kernel of the run has left in GM."""

    tensor: Input | Output  # as that kernel declares it
    allocation: str
    value: Callable[[], Array]
    given: bool  # whether it began as the user's data
    writer: str = ""  # the kernel that wrote it last
    source: str = ""  # its name in `from`


@dataclass(frozen=True)
class Binding:
    """A kernel's tensors. Nothing large is made until `value` is called."""

    config: Config
    inputs: Mapping[str, Input]
    outputs: Mapping[str, Output]
    given: Mapping[str, Given]
    expected: Mapping[str, Array]
    passed: Mapping[str, Passed] = field(default_factory=dict)
    prefix: str = ""  # of the tensors' names, in a run of several kernels

    def allocation(self, name: str) -> str:
        """A tensor's name on the device."""
        return self.passed[name].allocation if name in self.passed else self.prefix + name

    @property
    def generated(self) -> list[str]:
        wanted = self.inputs if self.config.simulation.numerics else self._table_names
        return [name for name in wanted if name not in self.given and name not in self.passed]

    @property
    def _table_names(self) -> list[str]:
        return [name for name, tensor in self.inputs.items() if isinstance(tensor, Table)]

    def value(self, name: str) -> Array:
        """A contiguous array of the kernel's type. It is the user's own only where the run cannot change it."""
        tensor = self.inputs[name]
        if name in self.given:
            return _converted(self.given[name], tensor, copy=name in self.outputs or isinstance(tensor, Table))
        if name in self.passed:
            array = self.passed[name].value().reshape(tensor.shape)
            return array.copy() if name in self.outputs else array
        # A stream for each name, so that leaving one tensor out does not change another.
        rng = np.random.default_rng([self.config.inputs.seed, *(self.prefix + name).encode()])
        if tensor.draw:
            with kernel_code():
                return np.array(tensor.draw(rng, tensor.shape), numpy_dtype(tensor.dtype), order="C").reshape(
                    tensor.shape
                )
        if tensor.dtype == "bool":
            return rng.random(tensor.shape) < 0.5
        if tensor.dtype not in FLOATS:
            return rng.integers(-127, 128, tensor.shape, numpy_dtype(tensor.dtype))
        flat = np.empty(prod(tensor.shape), numpy_dtype(tensor.dtype))
        for first in range(0, flat.size, _ELEMENTS_AT_ONCE):
            part = flat[first : first + _ELEMENTS_AT_ONCE]
            part[:] = narrow(rng.standard_normal(part.size, np.float32), tensor.dtype)
        return flat.reshape(tensor.shape)

    def tables(self) -> dict[str, Array]:
        tables = {name: self.value(name) for name in self._table_names}
        try:
            with kernel_code():
                self.config.only_kernel.check_tables(tables, self.inputs)
        except ConfigError as error:
            if error.key and (given := self.given.get(str(error.key[0]))):
                entry = ConfigError(error.problem, key=error.key, value=error.value)
                raise given.error(f"has a bad entry: {entry}") from None
            if error.key and (passed := self.passed.get(str(error.key[0]))):
                raise ConfigError(
                    f"has a bad entry: {error}", key=("from", error.key[0]), value=passed.source
                ) from None
            raise
        return tables


def bind(config: Config, arrays: Mapping[str, Any]) -> Binding:
    given = given_tensors(config, arrays)
    return bind_tensors(config, given, read_tensors(config.inputs.expected, ("inputs", "expected")), {})


def given_tensors(config: Config, arrays: Mapping[str, Any]) -> dict[str, Given]:
    """`arrays` come from Python, and take the place of files of the same name."""
    given = read_tensors(config.inputs.files, ("inputs", "files"))
    return given | {name: _from_python(str(name), array) for name, array in arrays.items()}


def bind_tensors(
    config: Config,
    given: Mapping[str, Given],
    expected: Mapping[str, Given],
    passed: Mapping[str, Passed],
    prefix: str = "",
) -> Binding:
    kernel, passed_shapes = config.only_kernel, {name: each.tensor.shape for name, each in passed.items()}
    with kernel_code():
        shapes = passed_shapes | {name: each.array.shape for name, each in given.items() if each.array is not None}
        inputs = checked_call(kernel.inputs, shapes)
        if optional := given.keys() - shapes.keys() - inputs.keys():  # raw files, for inputs that exist only if given
            inputs = checked_call(kernel.inputs, shapes | dict.fromkeys(optional, ()))
    given = _read(given, inputs, "input")
    with kernel_code():  # again, now that raw files have shapes too
        shapes = passed_shapes | {name: np.shape(each.array) for name, each in given.items()}  # type: ignore[arg-type]
        inputs = checked_call(kernel.inputs, shapes)
        outputs = checked_call(kernel.outputs, inputs)
    for name, each in given.items():
        if name in passed:
            raise each.error(f"is also taken from {passed[name].source}; give one or the other")
        _check(each, inputs[name])
        if partner := next((other for other in inputs[name].requires if other not in shapes), None):
            raise each.error(f"is given without {prefix}{partner}, which it depends on; give both")
    for name, tensor in passed.items():
        if problem := _problem_of_passing(name, passed, inputs, outputs, shapes):
            raise ConfigError(problem, key=("from", name), value=tensor.source)
    golden = {name: _check(each, outputs[name]) for name, each in _read(expected, outputs, "output").items()}
    return Binding(config, inputs, outputs, given, golden, passed, prefix)


def _problem_of_passing(
    name: str,
    passed: Mapping[str, Passed],
    inputs: Mapping[str, Input],
    outputs: Mapping[str, Output],
    supplied: Mapping[str, Any],
) -> str | None:
    if name not in inputs:
        return f"{name} is not an input of this kernel; {choices(name, inputs)}"
    have, want = passed[name].tensor, inputs[name]
    if have.dtype != want.dtype:
        return f"has type {have.dtype}; the kernel needs {want.dtype}"
    if (layout := getattr(have, "layout", "row")) != want.layout:
        return f"has the layout {layout} in GM; the kernel needs {want.layout}"
    if (arrangement := getattr(have, "arrangement", Input.arrangement)) != want.arrangement:
        return f"is arranged as {arrangement}; the kernel needs {want.arrangement}"
    if have.shape != want.shape and not (layout == "row" and _differ_by_joined_axes(have.shape, want.shape)):
        return f"has shape {list(have.shape)}; the kernel needs {list(want.shape)}"
    if passed[name].given and (partner := next((other for other in want.requires if other not in supplied), None)):
        return f"is your own data, so {partner}, which it depends on, cannot be generated; give it too"
    twins = [other for other in passed if other != name and passed[other].allocation == passed[name].allocation]
    if twins and name in outputs:
        return f"is updated in place, so it cannot also be this kernel's {twins[0]}"
    return None


def _differ_by_joined_axes(one: tuple[int, ...], other: tuple[int, ...]) -> bool:
    """As [8, 4, 64] and [8, 256] do, but not [8, 256] and [256, 8]."""
    edges, other_edges = ({1, *accumulate(shape, mul)} for shape in (one, other))
    return prod(one) == prod(other) and (edges <= other_edges or other_edges <= edges)


def _from_python(name: str, array: Any) -> Given:
    unread = Given(name, ("inputs",), None)
    try:
        if hasattr(array, "detach"):  # torch, whose bf16 and fp8 numpy cannot take
            array = array.detach()
            array = (array.float() if str(array.dtype).startswith(("torch.bfloat", "torch.float8")) else array).numpy()
        return Given(name, unread.key, np.asarray(array))
    except (TypeError, ValueError, RuntimeError) as error:
        raise unread.error(f"must be a numpy array or a torch tensor on the CPU: {error}") from None


def _read(tensors: Mapping[str, Given], declared: Mapping[str, Input | Output], role: str) -> dict[str, Given]:
    read = {}
    for name, each in tensors.items():
        if name not in declared:
            raise each.error(f"is not an {role} of this kernel; {choices(name, declared)}")
        array = each.read(declared[name].shape, declared[name].dtype)
        if array.dtype.name in ("void16", "void8") and not array.dtype.names:  # how numpy saves bf16 and fp8
            guess = NOT_IN_NUMPY[array.itemsize]
            if guess == "fp8" != declared[name].dtype:  # of which there are several kinds
                raise each.error("has a one-byte type that its file does not name; if it is E4M3FN, say dtype: fp8")
            array = array.view(numpy_dtype(guess))
        read[name] = replace(each, array=array)
    return read


def _check(given: Given, tensor: Input | Output) -> Array:
    array = given.array
    assert array is not None
    if array.shape != tensor.shape:
        raw = given.file and given.file.path.lower().endswith(".bin")
        hint = f". It was read as raw {array.dtype}; {{path, dtype, shape}} says otherwise" if raw else ""
        raise given.error(f"has shape {list(array.shape)}; the kernel needs {list(tensor.shape)}{hint}")
    if tensor.dtype in FLOATS and array.dtype.kind != "f" and "float" not in array.dtype.name:
        raise given.error(f"has type {array.dtype}; it must be a float type, and is rounded to {tensor.dtype}")
    if tensor.dtype == "bool":
        if array.dtype.kind not in "biu":
            raise given.error(f"has type {array.dtype}; it must be bool, or integers that are 0 or 1")
    elif tensor.dtype not in FLOATS and array.dtype.kind not in "iu":
        raise given.error(f"has type {array.dtype}; it must be an integer type that fits {tensor.dtype}")
    return array


def _converted(given: Given, tensor: Input, copy: bool) -> Array:
    array = given.array
    assert array is not None
    if array.dtype == bool:
        array = array.view(np.uint8) != 0  # a raw file may have any byte for true
    converted = np.array(array, numpy_dtype(tensor.dtype), order="C", copy=copy or None)
    if converted.dtype != array.dtype:
        lost = ~np.isfinite(converted) & np.isfinite(array) if tensor.dtype in FLOATS else converted != array
        if tensor.dtype == "fp4":  # which saturates, and has no NaN
            lost = ~(np.abs(array.astype(np.float32)) <= LARGEST["fp4"])
        if lost.any():
            where = [int(i) for i in np.unravel_index(lost.argmax(), lost.shape)]
            raise given.error(f"has {array[*where]} at {where}, which is out of range for {tensor.dtype}")
    return converted
