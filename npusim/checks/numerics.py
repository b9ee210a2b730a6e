"""Compares outputs with what they should be."""

from typing import Any

import numpy as np

from npusim.errors import Finding, Location
from npusim.isa.dtypes import Array, widen

TOLERANCE = {"fp16": 0.002, "bf16": 0.01, "fp32": 1e-4}
# The RMS of a large output would hide a few wrong elements, so each is also held to this many
# tolerances of the largest expected value.
_ELEMENT_TOLERANCES = 4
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
    updated = np.broadcast_to(True, actual.shape)
    if before is not None:
        changed = ~_same(expected, before)
        # A new value can equal the old one by chance, so the neighbours of changed elements count too.
        updated = changed | np.roll(changed, 1, axis=-1) | np.roll(changed, -1, axis=-1)
        if (strayed := ~updated & ~_same(actual, before)).any():
            problem = f"{strayed.sum()} elements changed that should not; the first is {_first(strayed, name)}"
            findings.append(Finding("mismatch", problem, _at(name)))
    ours, theirs = actual[updated].astype(np.float64), expected[updated].astype(np.float64)
    moved = before is not None and not tolerance  # bytes that are only moved may be any, NaN included
    errors = np.where(_same(ours, theirs) if moved else ours == theirs, 0, np.abs(ours - theirs))
    sizes = np.abs(theirs[np.isfinite(theirs)])
    rms_error, rms = _rms(errors), _rms(sizes)
    max_error = float(errors.max(initial=0))
    floor = _FP16_SPACING if actual.dtype == np.float16 else 0
    largest_allowed = _ELEMENT_TOLERANCES * tolerance * sizes.max(initial=0) + floor
    relative = rms_error / rms if rms else rms_error
    if not (rms_error <= tolerance * rms + floor and max_error <= largest_allowed):
        worst = int(errors.argmax())
        where = [int(i) for i in np.unravel_index(np.flatnonzero(updated)[worst], actual.shape)]
        problem = (
            f"{name} differs from {against}: the RMS error is {relative:.3%} (limit {tolerance:.3%}), and "
            f"{name}{where} is {ours[worst]:.6g} for {theirs[worst]:.6g} (within {largest_allowed:.3g} passes)"
        )
        findings.append(Finding("mismatch", problem, _at(name)))
    figures = {"max_abs_error": max_error, "rms_error": rms_error, "relative_rms_error": relative}
    finite = {key: value if np.isfinite(value) else None for key, value in figures.items()}  # JSON has no NaN
    return {"passed": not findings, **finite, "tolerance": tolerance}, findings


def _rms(values: Array) -> float:
    return float(np.sqrt(values @ values / values.size)) if values.size else 0.0
