"""The values of a run: GM's bytes before it, and the verdict on its outputs after it."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np

from npusim.checks.numerics import TOLERANCE, compare, not_finite
from npusim.checks.provenance import Provenance
from npusim.engine.device import Device
from npusim.errors import Finding, fault
from npusim.isa.dtypes import Array, numpy_dtype, pack_fp4, unpack_fp4, widen
from npusim.lang.contracts import checked_call
from npusim.lang.driver import kernel_code
from npusim.lang.gm_layout import laid_out
from npusim.observe.values import Memory, Values, unwritten
from npusim.program.plan import LaunchPlan
from npusim.run.binding import Binding
from npusim.targets import target_of


def one_blas_thread() -> AbstractContextManager[Any]:
    """Tiles are too small to gain from threads, and their number could change the order of a sum."""
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[Any] = threadpool_limits(1, "blas")
    return limits


def fill_gm(device: Device, binding: Binding, plan: LaunchPlan, inputs: Mapping[str, Array]) -> None:
    """Gives each of a launch's tensors its bytes, unless the device has them already."""
    filled = {}
    for name, tensor in binding.inputs.items():
        if tensor.layout != "row" and name in binding.outputs:
            raise fault("illegal", f"{name} has layout {tensor.layout!r}; one that is updated in place must be row")
        filled[name] = pack_fp4(inputs[name]) if tensor.dtype == "fp4" else laid_out(inputs[name], tensor.layout)
    with kernel_code():
        for name, make in plan.constants.items():
            tile = plan.tensors[name]
            filled[name] = np.array(make(), numpy_dtype(tile.dtype), order="C").reshape(tile.shape)
    for name, tile in plan.tensors.items():
        if (region := tile.region).allocation not in device.gm:
            given = name in filled
            device.gm[region.allocation] = (
                filled[name].reshape(-1).view(np.uint8) if given else unwritten(region.nbytes)
            )


def scratch_bytes(binding: Binding, plan: LaunchPlan) -> int:
    """What the values take besides the inputs and outputs."""
    declared = {*binding.inputs, *binding.outputs}
    workspace = sum(tile.region.nbytes for name, tile in plan.tensors.items() if name not in declared)
    return workspace + 2 * target_of(binding.config.hardware).groups * plan.ranks * sum(plan.buffers.peaks().values())


class Data:
    def __init__(
        self, binding: Binding, plan: LaunchPlan, device: Device, progress: Callable[[str, None], None]
    ) -> None:
        self._binding, self._plan = binding, plan
        progress("making inputs", None)
        inputs = {name: binding.value(name) for name in binding.inputs}
        self._before = {name: inputs[name].copy() for name in binding.outputs if name in inputs}
        self._reference: Mapping[str, Array] = {}
        if binding.config.simulation.check:  # now, since the kernel may update an input in place
            progress("computing the reference", None)
            with kernel_code():
                self._reference = self._checked(checked_call(binding.config.kernel.reference, _read_only(inputs)))
        fill_gm(device, binding, plan, inputs)
        self._gm = {name: device.gm[tile.region.allocation] for name, tile in plan.tensors.items()}
        self.values = Values(Memory(device.gm, plan.buffers.peaks()))

    def _checked(self, reference: Mapping[str, Array]) -> dict[str, Array]:
        shapes = {name: output.shape for name, output in self._binding.outputs.items()}
        for name, array in reference.items():
            if np.shape(array) != shapes.get(name):
                raise fault(
                    "illegal",
                    f"the reference has {name} of shape {np.shape(array)}; the outputs are {shapes}",
                )
        return {name: np.array(array) for name, array in reference.items()}  # copied, in case one is an input

    def outputs(self) -> dict[str, Array]:
        """bf16, fp8 and fp4, which numpy lacks, come back exactly as float32."""
        self.values.finish()
        outputs = {}
        for name, output in self._binding.outputs.items():
            if output.dtype == "fp4":
                outputs[name] = unpack_fp4(self._gm[name]).reshape(output.shape)
                continue
            stored = self._gm[name].view(numpy_dtype(output.dtype)).reshape(output.shape)
            outputs[name] = widen(stored) if output.dtype in ("bf16", "fp8") else stored
        return outputs

    def verdict(
        self, outputs: Mapping[str, Array], gaps: Mapping[str, Finding], trace_back: Callable[[], Provenance]
    ) -> tuple[dict[str, Any], list[Finding]]:
        """The summary's `numerics`, whose `passed` is null if there was nothing to compare with.

        An output that is not finite, or has `gaps` that were never written, is not also called a mismatch.
        """
        numerics: dict[str, Any] = {"passed": None, "outputs": {}, "expected": {}}
        findings: list[Finding] = []
        warnings: list[Finding] = []
        check = self._binding.config.simulation.check
        for name, output in self._binding.outputs.items():
            values, before = outputs[name], self._before.get(name)
            tolerance = TOLERANCE.get(output.dtype, 0.0) if output.tolerance is None else output.tolerance
            mismatches, wanted = [], None
            for key, against, golden in (
                ("expected", "inputs.expected", self._binding.expected),
                ("outputs", "the float64 reference", self._reference),
            ):
                if name in golden:
                    wanted = golden[name]
                    numerics[key][name], more = compare(name, values, wanted, before, tolerance, against)
                    mismatches += more
            moved = before is not None and not tolerance and wanted is not None and not mismatches
            wrong = None if moved else not_finite(values, before, wanted)
            # Unwritten bytes read as -1 in an integer type, but a cast makes them 0.
            doubtful = values.dtype.kind in "ib" and (mismatches or wanted is None) and (check or (values == -1).any())
            causes = trace_back().findings(self._plan.tensors[name], wrong) if wrong is not None or doubtful else []
            findings += [gaps[name], *causes] if name in gaps else causes or mismatches
            if (
                check
                and wanted is None
                and not causes
                and (odd := not_finite(values, before, np.zeros(()))) is not None
            ):
                # Only a reference could say whether minus infinity is meant.
                found = trace_back().findings(self._plan.tensors[name], odd)
                warnings += [replace(each, severity="warning") for each in found]
        if findings or numerics["outputs"] or numerics["expected"]:
            numerics["passed"] = not findings
        return numerics, findings + warnings


def _read_only(arrays: Mapping[str, Array]) -> dict[str, Array]:
    views = {name: array.view() for name, array in arrays.items()}
    for view in views.values():
        view.flags.writeable = False
    return views
