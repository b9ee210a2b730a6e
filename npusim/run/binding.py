"""Matches the user's tensors with those that the kernel declares, and draws the rest from the seed."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from npusim.errors import ConfigError, choices
from npusim.isa.dtypes import FLOATS, LARGEST, Array, narrow, numpy_dtype
from npusim.lang import Input, Output, Table
from npusim.lang.contracts import checked_call
from npusim.lang.driver import kernel_code
from npusim.run.config import Config
from npusim.run.tensor_files import NOT_IN_NUMPY, Given, read_tensors

_ELEMENTS_AT_ONCE = 2**16


@dataclass(frozen=True)
class Binding:
    """A kernel's tensors. Nothing large is made until `value` is called."""

    config: Config
    inputs: Mapping[str, Input]
    outputs: Mapping[str, Output]
    given: Mapping[str, Given]
    expected: Mapping[str, Array]

    @property
    def generated(self) -> list[str]:
        wanted = self.inputs if self.config.simulation.numerics else self._table_names
        return [name for name in wanted if name not in self.given]

    @property
    def _table_names(self) -> list[str]:
        return [name for name, tensor in self.inputs.items() if isinstance(tensor, Table)]

    def value(self, name: str) -> Array:
        """A contiguous array of the kernel's type. It is the user's own only where the run cannot change it."""
        tensor = self.inputs[name]
        if name in self.given:
            return _converted(self.given[name], tensor, copy=name in self.outputs or isinstance(tensor, Table))
        # A stream for each name, so that leaving one tensor out does not change another.
        rng = np.random.default_rng([self.config.inputs.seed, *name.encode()])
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
                self.config.kernel.check_tables(tables, self.inputs)
        except ConfigError as error:
            if error.key and (given := self.given.get(str(error.key[0]))):
                entry = ConfigError(error.problem, key=error.key, value=error.value)
                raise given.error(f"has a bad entry: {entry}") from None
            raise
        return tables


def bind(config: Config, arrays: Mapping[str, Any]) -> Binding:
    """`arrays` come from Python, and take the place of files of the same name."""
    kernel = config.kernel
    given = read_tensors(config.inputs.files, ("inputs", "files"))
    given |= {name: _from_python(str(name), array) for name, array in arrays.items()}
    with kernel_code():
        shapes = {name: each.array.shape for name, each in given.items() if each.array is not None}
        inputs = checked_call(kernel.inputs, shapes)
        if optional := given.keys() - shapes.keys() - inputs.keys():  # raw files, for inputs that exist only if given
            inputs = checked_call(kernel.inputs, shapes | dict.fromkeys(optional, ()))
    given = _read(given, inputs, "input")
    with kernel_code():  # again, now that raw files have shapes too
        inputs = checked_call(kernel.inputs, {name: np.shape(each.array) for name, each in given.items()})  # type: ignore[arg-type]
        outputs = checked_call(kernel.outputs, inputs)
    for name, each in given.items():
        _check(each, inputs[name])
        for partner in inputs[name].requires:
            if partner not in given:
                raise each.error(f"is given without {partner}, which it depends on; give both")
    expected = _read(read_tensors(config.inputs.expected, ("inputs", "expected")), outputs, "output")
    return Binding(
        config, inputs, outputs, given, {name: _check(each, outputs[name]) for name, each in expected.items()}
    )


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
        read[name] = Given(name, each.key, array, each.file)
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
