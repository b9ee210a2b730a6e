"""The values of a run: GM's bytes before it, and the verdict on its outputs after it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from npusim.checks.numerics import TOLERANCE, compare, not_finite
from npusim.engine.values import Memory, Values, unwritten
from npusim.errors import Finding, fault
from npusim.isa.dtypes import Array, numpy_dtype, widen
from npusim.lang import Launch
from npusim.lang.driver import kernel_code
from npusim.lang.layout import laid_out
from npusim.run.binding import Binding


def one_blas_thread() -> AbstractContextManager[Any]:
    """Tiles are too small to gain from threads, and their number could change the order of a sum."""
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[Any] = threadpool_limits(1, "blas")
    return limits


class Data:
    def __init__(self, binding: Binding, launch: Launch, progress: Callable[[str, None], None]) -> None:
        self._binding = binding
        progress("making inputs", None)
        inputs = {name: binding.value(name) for name in binding.inputs}
        self._before = {name: inputs[name].copy() for name in binding.outputs if name in inputs}
        self._reference: Mapping[str, Array] = {}
        with kernel_code():
            if binding.config.simulation.check:  # now, since the kernel may write over its inputs
                progress("computing the reference", None)
                self._reference = self._checked(binding.config.kernel.reference(_read_only(inputs)))
            for name, make in launch._constants.items():
                tile = launch.tensors[name]
                inputs[name] = np.array(make(), numpy_dtype(tile.dtype), order="C").reshape(tile.shape)
        for name, tensor in binding.inputs.items():
            if tensor.layout != "row" and name in binding.outputs:
                raise fault("illegal", f"{name} has layout {tensor.layout!r}; one that is updated in place must be row")
            inputs[name] = laid_out(inputs[name], tensor.layout)
        self._gm = {
            name: inputs[name].reshape(-1).view(np.uint8) if name in inputs else unwritten(tile.region.nbytes)
            for name, tile in launch.tensors.items()
        }
        self.values = Values(Memory(self._gm, launch._buffers.peaks()))

    @staticmethod
    def scratch_bytes(binding: Binding, launch: Launch) -> int:
        """What the values take besides the inputs and outputs."""
        declared = {*binding.inputs, *binding.outputs}
        workspace = sum(tile.region.nbytes for name, tile in launch.tensors.items() if name not in declared)
        return workspace + 2 * launch.chip.cube_cores * sum(launch._buffers.peaks().values())

    def _checked(self, reference: Mapping[str, Array]) -> dict[str, Array]:
        shapes = {name: output.shape for name, output in self._binding.outputs.items()}
        for name, array in reference.items():
            if np.shape(array) != shapes.get(name):
                raise fault(
                    "illegal",
                    f"the reference has {name} of shape {np.shape(array)}; the outputs are {shapes}",
                )
        return {name: np.array(array) for name, array in reference.items()}  # copied, in case one is an input

    def _stored(self, name: str) -> Array:
        output = self._binding.outputs[name]
        return self._gm[name].view(numpy_dtype(output.dtype)).reshape(output.shape)

    def outputs(self) -> dict[str, Array]:
        """bf16 and fp8, which numpy lacks, come back exactly as float32."""
        return {
            name: widen(self._stored(name)) if output.dtype in ("bf16", "fp8") else self._stored(name)
            for name, output in self._binding.outputs.items()
        }

    def verdict(self, outputs: Mapping[str, Array]) -> tuple[dict[str, Any], list[Finding]]:
        """The summary's `numerics`, whose `passed` is null if there was nothing to compare with."""
        numerics: dict[str, Any] = {"passed": None, "outputs": {}, "expected": {}}
        findings: list[Finding] = []
        for name, output in self._binding.outputs.items():
            stored, before = outputs[name], self._before.get(name)
            tolerance = TOLERANCE.get(output.dtype, 0.0) if output.tolerance is None else output.tolerance
            found = not_finite(name, output.dtype, stored, before)
            mismatches = []
            for key, against, wanted in (
                ("outputs", "the float64 reference", self._reference),
                ("expected", "inputs.expected", self._binding.expected),
            ):
                if name in wanted:
                    numerics[key][name], more = compare(name, stored, wanted[name], before, tolerance, against)
                    mismatches += more
            findings += found or mismatches
        if findings or numerics["outputs"] or numerics["expected"]:
            numerics["passed"] = not findings
        return numerics, findings


def _read_only(arrays: Mapping[str, Array]) -> dict[str, Array]:
    views = {name: array.view() for name, array in arrays.items()}
    for view in views.values():
        view.flags.writeable = False
    return views
