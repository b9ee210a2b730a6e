"""The values of a run: GM's bytes before it, and the verdict on its outputs after it."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np

from npusim.checks.broadcasts import CheckedMemory
from npusim.checks.coverage import LastWriters
from npusim.checks.numerics import Expected, Mismatch, compare, not_finite, tolerance_of
from npusim.checks.provenance import Provenance
from npusim.checks.tally import Tally
from npusim.engine.device import Device
from npusim.engine.events import Observer
from npusim.errors import Finding, fault
from npusim.isa.dtypes import Array, numpy_dtype, pack_fp4, unpack_fp4, widen
from npusim.lang.contracts import checked_call
from npusim.lang.driver import kernel_code
from npusim.lang.gm_layout import laid_out
from npusim.observe.values import Memory, Values, unwritten
from npusim.program.plan import LaunchPlan
from npusim.run.binding import Binding

_SCALE, _SCORES = ".scale", ".scores"  # in the result of `Kernel.reference`, they follow the name of an output
# A float32 reference decides only where its own error cannot: for wide tolerances, and errors far below them.
_LEAST_FLOAT32_TOLERANCE, _CLEAR_SHARE_OF_LIMIT = 1e-3, 0.5


def one_blas_thread() -> AbstractContextManager[Any]:
    """Tiles are too small to gain from threads, and their number could change the order of a sum."""
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[Any] = threadpool_limits(1, "blas")
    return limits


def fill_gm(device: Device, binding: Binding, plan: LaunchPlan, inputs: Mapping[str, Array]) -> None:
    """Gives each of a launch's tensors its bytes, unless the device has them already."""
    device.gm.update(plan.host.own_gm(inputs))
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
    return workspace + len(plan.programs) * sum(plan.buffers.sizes().values())


class Data:
    def __init__(
        self, binding: Binding, plan: LaunchPlan, device: Device, progress: Callable[[str, None], None], tally: Tally
    ) -> None:
        self._binding, self._plan = binding, plan
        progress("making inputs", None)
        inputs = {name: binding.value(name) for name in binding.inputs}
        self._before = {name: inputs[name].copy() for name in binding.outputs if name in inputs}
        self._progress, self._reference = progress, dict[str, Expected]()
        self._inputs: Mapping[str, Array] | None = None  # kept while the reference is only in float32
        if binding.config.simulation.check:  # now, since the kernel may update an input in place
            tolerances = (tolerance_of(each.dtype, each.tolerance) for each in binding.outputs.values())
            quick = "precision" in inspect.signature(binding.config.only_kernel.reference).parameters
            if quick and min(tolerances, default=0) >= _LEAST_FLOAT32_TOLERANCE:
                self._inputs = inputs | self._before
            self._compute_reference(inputs, **{"precision": np.float32} if self._inputs else {})
        fill_gm(device, binding, plan, inputs)
        self._gm = {
            name: device.gm[tile.region.allocation][: tile.region.nbytes] for name, tile in plan.tensors.items()
        }
        sizes, checked = plan.buffers.sizes(), binding.config.simulation.hazards
        self.values = Values(CheckedMemory(device.gm, sizes, tally.add) if checked else Memory(device.gm, sizes))

    def _compute_reference(self, inputs: Mapping[str, Array], **options: Any) -> None:
        self._progress("computing the reference", None)
        self._reference.clear()
        with kernel_code():
            reference = checked_call(self._binding.config.only_kernel.reference, _read_only(inputs), **options)
            self._reference = self._checked(reference, inputs)

    def _checked(self, reference: Mapping[str, Array], inputs: Mapping[str, Array]) -> dict[str, Expected]:
        def own(array: Array) -> Array:
            """The run can change an input."""
            return np.array(array, copy=any(np.may_share_memory(array, each) for each in inputs.values()) or None)

        shapes = {name: output.shape for name, output in self._binding.outputs.items()}
        about_outputs = {name + suffix for name in shapes if name in reference for suffix in (_SCALE, _SCORES)}
        checked = {}
        for name, array in reference.items():
            if name not in shapes and name in about_outputs:
                continue
            if np.shape(array) != shapes.get(name):
                raise fault("illegal", f"the reference has {name} of shape {np.shape(array)}; the outputs are {shapes}")
            scale, scores = reference.get(name + _SCALE), reference.get(name + _SCORES)
            checked[name] = Expected(
                "the float64 reference",
                own(array),
                None if name + _SCALE not in reference else _broadcast_scale(name, scale, shapes[name], own),
                scores=None if scores is None else _checked_scores(name, np.asarray(scores), np.asarray(array)),
            )
        return checked

    def stored(self) -> dict[str, Array]:
        """The outputs in their own types, as a later kernel takes them."""
        self.values.finish()
        return {
            name: (
                unpack_fp4(self._gm[name]) if each.dtype == "fp4" else self._gm[name].view(numpy_dtype(each.dtype))
            ).reshape(each.shape)
            for name, each in self._binding.outputs.items()
        }

    def outputs(self) -> dict[str, Array]:
        """bf16, fp8 and fp4, which numpy lacks, come back exactly as float32."""
        declared = self._binding.outputs
        return {
            name: widen(each) if declared[name].dtype in ("bf16", "fp8") else each
            for name, each in self.stored().items()
        }

    def compare(self) -> None:
        """Call it before `outputs`: it frees the reference's scales, which are as large as those."""
        self._compared = self._comparisons(stored := self.stored())
        if self._inputs and not all(_clearly_right(*each) for each in self._compared.values()):
            inputs, self._inputs = self._inputs, None
            self._compute_reference(inputs, precision=np.float64)
            self._compared = self._comparisons(stored)
        self._reference = {name: each._replace(scale=None) for name, each in self._reference.items()}

    def verdict(
        self,
        outputs: Mapping[str, Array],
        gaps: Mapping[str, Finding],
        trace_back: Callable[[], Provenance],
        run_again: Callable[[Observer], None],
    ) -> tuple[dict[str, Any], list[Finding]]:
        """After `compare`: the summary's `numerics`, whose `passed` is null if there was nothing to compare with.

        An output that is not finite, or has `gaps` that were never written, is not also called a mismatch.
        `trace_back` and `run_again` repeat the launch, so they are called only to explain a finding.
        """
        numerics: dict[str, Any] = {"passed": None, "outputs": {}, "expected": {}}
        findings: list[Finding] = []
        warnings: list[Finding] = []
        mismatched: list[tuple[str, Mismatch]] = []
        check = self._binding.config.simulation.check
        for name, output in self._binding.outputs.items():
            values, before = outputs[name], self._before.get(name)
            tolerance = tolerance_of(output.dtype, output.tolerance)
            mismatches, wanted = [], None
            for key, expected in self._expected(name).items():
                wanted = expected.values
                numerics[key][name], more = self._compared[name, key]
                mismatches += more
            if name in self._reference:
                numerics["outputs"][name]["reference"] = "float32" if self._inputs else "float64"
            moved = before is not None and not tolerance and wanted is not None and not mismatches
            wrong = None if moved else not_finite(values, before, wanted)
            # Unwritten bytes read as -1 in an integer type, but a cast makes them 0.
            doubtful = values.dtype.kind in "ib" and (mismatches or wanted is None) and (check or (values == -1).any())
            causes = trace_back().findings(self._plan.tensors[name], wrong) if wrong is not None or doubtful else []
            findings += [gaps[name], *causes] if name in gaps else causes
            if name not in gaps and not causes:
                mismatched += [(name, each) for each in mismatches]
            if (
                check
                and wanted is None
                and not causes
                and (odd := not_finite(values, before, np.zeros(()))) is not None
            ):
                # Only a reference could say whether minus infinity is meant.
                found = trace_back().findings(self._plan.tensors[name], odd)
                warnings += [replace(each, severity="warning") for each in found]
        if mismatched:
            findings += self._with_writers(mismatched, run_again)
        if findings or numerics["outputs"] or numerics["expected"]:
            numerics["passed"] = not findings
        return numerics, findings + warnings

    def _comparisons(
        self, outputs: Mapping[str, Array]
    ) -> dict[tuple[str, str], tuple[dict[str, Any], list[Mismatch]]]:
        return {
            (name, key): compare(
                name,
                outputs[name],
                expected,
                each.dtype,
                tolerance_of(each.dtype, each.tolerance),
                self._before.get(name),
            )
            for name, each in self._binding.outputs.items()
            for key, expected in self._expected(name).items()
        }

    def _expected(self, name: str) -> dict[str, Expected]:
        """What an output is compared with, by its key in the summary. The user's values get the reference's rule."""
        found = {"outputs": self._reference[name]} if name in self._reference else {}
        if name not in self._binding.expected:
            return found
        own = Expected("inputs.expected", self._binding.expected[name], rounded=True)
        if reference := found.get("outputs"):
            own = own._replace(scale=reference.scale, scores=reference.scores)
        return {"expected": own, **found}

    def _with_writers(
        self, mismatched: list[tuple[str, Mismatch]], run_again: Callable[[Observer], None]
    ) -> list[Finding]:
        places = []
        for name, mismatch in mismatched:
            tile = self._plan.tensors[name]
            element = mismatch.element // 2 if self._binding.outputs[name].dtype == "fp4" else mismatch.element
            places.append((name, element * tile.item_bytes, tile.item_bytes))
        run_again(writers := LastWriters(place[:2] for place in places))
        return [
            Finding("mismatch", mismatch.message, (writers.location(*place),))
            for (_, mismatch), place in zip(mismatched, places, strict=True)
        ]


def _checked_scores(name: str, scores: Array, positions: Array) -> Array:
    fits = scores.ndim == positions.ndim > 0 and scores.shape[:-1] == positions.shape[:-1] and scores.size
    if not fits or positions.dtype.kind != "i" or scores.dtype.kind != "f":
        problem = (
            f"the reference's {name} must be integers, and {name}{_SCORES} floats that differ only in the last axis"
        )
        raise fault("illegal", f"{problem}; got {positions.dtype}{positions.shape} and {scores.dtype}{scores.shape}")
    return scores


def _clearly_right(figures: Mapping[str, Any], mismatches: list[Mismatch]) -> bool:
    return not (
        mismatches
        or None in figures.values()
        or figures["worst_row_share_of_limit"] > _CLEAR_SHARE_OF_LIMIT
        or figures["relative_rms_error"] > _CLEAR_SHARE_OF_LIMIT * figures["relative_rms_limit"]
    )


def _broadcast_scale(name: str, scale: Any, shape: tuple[int, ...], own: Callable[[Array], Array]) -> Array:
    try:
        return np.broadcast_to(own(np.asarray(scale, np.float32)), shape)
    except (TypeError, ValueError):
        problem = f"the reference's {name}{_SCALE} must be numbers that broadcast to the shape of {name}, {shape}"
        raise fault("illegal", f"{problem}; got {getattr(scale, 'shape', scale)!r}") from None


def _read_only(arrays: Mapping[str, Array]) -> dict[str, Array]:
    views = {name: array.view() for name, array in arrays.items()}
    for view in views.values():
        view.flags.writeable = False
    return views
