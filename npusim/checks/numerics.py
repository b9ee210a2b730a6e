"""Compares outputs with what they should be."""

from typing import Any

import numpy as np

from npusim.errors import Finding, Location
from npusim.isa.dtypes import Array, widen

TOLERANCE = {"fp16": 0.002, "bf16": 0.01, "fp32": 1e-4}
# The RMS of a large output would hide a few wrong elements, so each is also held to this many
# tolerances of the largest expected value.
_ELEMENT_TOLERANCES = 4
_CHUNK_ELEMENTS = 2**15
_FP16_SPACING = 2.0**-24  # near zero, where a relative bound means nothing


def _first(wrong: Array, name: str) -> str:
    return f"{name}{[int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape)]}"


def _same(one: Array, other: Array) -> Array:
    same: Array = (one == other) | (np.isnan(one) & np.isnan(other))
    return same


def _at(name: str) -> tuple[Location, ...]:
    return (Location(buffer=f"GM {name}"),)


def not_finite(values: Array, before: Array | None, wanted: Array | None) -> Array | None:
    """Where the kernel left NaN or infinity in an output, if anywhere. Minus infinity can be a right answer."""
    if values.dtype.kind != "f" or (np.isfinite(values.max()) and np.isfinite(values.min())):
        return None
    wrong = ~np.isfinite(values) & ~(np.isneginf(values) & (True if wanted is None else wanted == -np.inf))
    if before is not None:
        wrong &= ~_same(values, widen(before))
    return wrong if wrong.any() else None


def compare(
    name: str, actual: Array, expected: Array, before: Array | None, tolerance: float, against: str
) -> tuple[dict[str, Any], list[Finding]]:
    """The errors of one output. Of one updated in place, only what should change counts; the rest must not."""
    findings = []
    updated = None
    if before is not None:
        changed = ~_same(expected, before)
        # A new value can equal the old one by chance, so the neighbours of changed elements count too.
        updated = changed | np.roll(changed, 1, axis=-1) | np.roll(changed, -1, axis=-1)
        if (strayed := ~updated & ~_same(actual, before)).any():
            problem = f"{strayed.sum()} elements changed that should not; the first is {_first(strayed, name)}"
            findings.append(Finding("mismatch", problem, _at(name)))
        updated = updated.reshape(-1)
    moved = before is not None and not tolerance  # bytes that are only moved may be any, NaN included
    count, error_squares, squares, sizes, largest, max_error, worst = 0, 0.0, 0.0, 0, 0.0, 0.0, 0
    flat_actual, flat_expected = actual.reshape(-1), expected.reshape(-1)
    for first in range(0, actual.size, _CHUNK_ELEMENTS):  # whole float64 copies would be the peak of a run's memory
        chunk = slice(first, first + _CHUNK_ELEMENTS)
        ours, theirs = flat_actual[chunk].astype(np.float64), flat_expected[chunk].astype(np.float64)
        errors = np.where(_same(ours, theirs) if moved else ours == theirs, 0, np.abs(ours - theirs))
        if updated is not None:
            errors[~updated[chunk]], theirs = 0, theirs[updated[chunk]]
        if not (np.isnan(max_error) or errors.max() <= max_error):
            max_error, worst = float(errors.max()), first + int(errors.argmax())
        finite = theirs[np.isfinite(theirs)]
        count, sizes, largest = count + theirs.size, sizes + finite.size, max(largest, np.abs(finite).max(initial=0))
        error_squares, squares = error_squares + float(errors @ errors), squares + float(finite @ finite)
    rms_error, rms = float(np.sqrt(error_squares / max(count, 1))), float(np.sqrt(squares / max(sizes, 1)))
    floor = _FP16_SPACING if actual.dtype == np.float16 else 0
    largest_allowed = _ELEMENT_TOLERANCES * tolerance * largest + floor
    relative = rms_error / rms if rms else rms_error
    if not (rms_error <= tolerance * rms + floor and max_error <= largest_allowed):
        where = [int(i) for i in np.unravel_index(worst, actual.shape)]
        problem = (
            f"{name} differs from {against}: the RMS error is {relative:.3%} (limit {tolerance:.3%}), and "
            f"{name}{where} is {float(flat_actual[worst]):.6g} for {float(flat_expected[worst]):.6g} "
            f"(within {largest_allowed:.3g} passes)"
        )
        findings.append(Finding("mismatch", problem, _at(name)))
    figures = {"max_abs_error": max_error, "rms_error": rms_error, "relative_rms_error": relative}
    stored = {key: value if np.isfinite(value) else None for key, value in figures.items()}  # JSON has no NaN
    return {"passed": not findings, **stored, "tolerance": tolerance}, findings
