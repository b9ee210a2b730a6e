"""Compares outputs with what they should be: as a whole, and each row and element against its own scale."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from npusim.checks.rows import Rows
from npusim.isa.dtypes import Array, widen

_TOLERANCE = {"fp16": 0.002, "bf16": 0.01, "fp32": 1e-4}
# The errors of a right answer vary more among rows than among outputs, and most among elements.
_ROW_TOLERANCES, _ELEMENT_TOLERANCES = 2, 8
# The bits of each type's fraction, and the distance between its values near zero. Hardware may flush fp32's and
# bf16's subnormal values to zero, so their distance is that of the smallest normal value.
_SPACING = {
    "fp16": (10, 2.0**-24),
    "bf16": (7, 2.0**-126),
    "fp32": (23, 2.0**-126),
    "fp8": (3, 2.0**-9),
    "fp4": (1, 0.5),
}
_EXPONENT_BITS = np.uint64(0x7FF << 52)  # of float64


class Expected(NamedTuple):
    """What an output is compared with."""

    source: str  # as a message names it
    values: Array
    scale: Array | None = None  # of each element, if the kernel gives it; otherwise, the RMS of the element's row
    rounded: bool = False  # whether the values may have been rounded to the output's type
    scores: Array | None = None  # if the values are ranked positions on the last axis: the score of each position


class Mismatch(NamedTuple):
    message: str
    element: int  # the flat index of the element that the message names


class _Row(NamedTuple):
    share_of_limit: float
    label: str
    element: int  # the flat index of its worst element
    element_limit: float


def _first(wrong: Array, name: str) -> str:
    return f"{name}{[int(i) for i in np.unravel_index(wrong.argmax(), wrong.shape)]}"


def _same(one: Array, other: Array) -> Array:
    same: Array = (one == other) | (np.isnan(one) & np.isnan(other))
    return same


def not_finite(values: Array, before: Array | None, wanted: Array | None) -> Array | None:
    """Where the kernel left NaN or infinity in an output, if anywhere. Minus infinity can be a right answer."""
    if values.dtype.kind != "f" or (np.isfinite(values.max()) and np.isfinite(values.min())):
        return None
    wrong = ~np.isfinite(values) & ~(np.isneginf(values) & (True if wanted is None else wanted == -np.inf))
    if before is not None:
        wrong &= ~_same(values, widen(before))
    return wrong if wrong.any() else None


def tolerance_of(dtype: str, declared: float | None) -> float:
    return _TOLERANCE.get(dtype, 0.0) if declared is None else declared


def compare(
    name: str, actual: Array, expected: Expected, dtype: str, tolerance: float, before: Array | None = None
) -> tuple[dict[str, Any], list[Mismatch]]:
    """The errors of one output. Of one updated in place, only what should change counts; the rest must not."""
    if (scores := expected.scores) is not None:
        source = f"{expected.source} in the scores of its entries (nan is an entry that is invalid or repeated)"
        by_score = Expected(source, _scores_at(expected.values, scores), expected.scale)
        return compare(name, _scores_at(actual, scores), by_score, "fp32", tolerance)
    mismatches, counted = [], None
    if before is not None:
        changed, written = ~_same(expected.values, before), ~_same(actual, before)
        # An expected value can equal the old one by chance, so the neighbours of changed elements may change too.
        axis = -1 if actual.ndim else None
        strayed = written & ~(changed | np.roll(changed, 1, axis) | np.roll(changed, -1, axis))
        if strayed.any():
            problem = f"{strayed.sum()} elements changed that should not; the first is {_first(strayed, name)}"
            mismatches.append(Mismatch(problem, int(strayed.argmax())))
        counted = ((changed | written) & ~strayed).reshape(-1)
    errors = _Errors(actual, expected, dtype, tolerance, counted)
    rms_error, rms, scale, rounding = np.sqrt(errors.squares / max(errors.count, 1)).tolist()
    limit, worst = max(tolerance * rms, rounding), errors.worst_row
    if expected.scale is not None:  # errors of this scale average out only over many rows; one row may have twice it
        limit = max(limit, max(tolerance * scale, rounding) * (1 + max(errors.rows, 1) ** -0.5))
    relative, relative_limit = (rms_error / rms, limit / rms) if rms else (rms_error, tolerance)
    if not rms_error <= limit or errors.wrong_rows:
        where = [int(i) for i in np.unravel_index(worst.element, actual.shape)]
        problem = (
            f"{name} differs from {expected.source}: the RMS error is {relative:.3%} (limit {relative_limit:.3%}), and "
            f"{errors.wrong_rows} of {errors.rows} rows are over their own limits. The worst row is "
            f"{name}{worst.label}, where {name}{where} is {float(actual[*where]):.6g} for "
            f"{float(expected.values[*where]):.6g} (the limit for that element alone is {worst.element_limit:.3g})"
        )
        mismatches.append(Mismatch(problem, worst.element))
    figures = {
        "max_abs_error": errors.largest,
        "rms_error": rms_error,
        "relative_rms_error": relative,
        "tolerance": tolerance,
        "relative_rms_limit": relative_limit,
        "worst_row_share_of_limit": worst.share_of_limit,
    }
    stored = {key: value if np.isfinite(value) else None for key, value in figures.items()}  # JSON has no NaN
    return {"passed": not mismatches, **stored, "worst_row": worst.label, "wrong_rows": errors.wrong_rows}, mismatches


def _scores_at(positions: Array, scores: Array) -> Array:
    """Position -1, the padding, has minus infinity. One that is out of range, or repeats an earlier one, has NaN."""
    order, repeated = np.argsort(positions, kind="stable"), np.zeros(positions.shape, bool)
    np.put_along_axis(repeated, order[..., 1:], np.diff(np.take_along_axis(positions, order, -1)) == 0, -1)
    valid = (positions >= 0) & (positions < scores.shape[-1]) & ~repeated
    found = np.take_along_axis(scores, np.where(valid, positions, 0), -1)
    return np.where(positions == -1, -np.inf, np.where(valid, found, np.nan))


@dataclass
class _Errors:
    """The errors of an output, measured a few rows at a time. `counted` selects elements of the flat output."""

    actual: Array
    expected: Expected
    dtype: str
    tolerance: float
    counted: Array | None

    def __post_init__(self) -> None:
        self.count = self.rows = self.wrong_rows = 0
        self.squares = np.zeros(4)  # sums for the errors, the expected values, the given scales and the rounding
        self.largest, self.worst_row = 0.0, _Row(0.0, "", 0, 0.0)
        self._rows = Rows(self.actual.shape)
        for bounds in self._rows.chunks():
            if self.counted is None or self.counted[bounds[0] : bounds[-1]].any():
                self._add(bounds)

    def _add(self, bounds: Array) -> None:
        chunk, starts, lengths = slice(bounds[0], bounds[-1]), bounds[:-1] - bounds[0], np.diff(bounds)
        ours, theirs = _float64(self.actual, chunk), _float64(self.expected.values, chunk)
        counted = np.ones(ours.size, bool) if self.counted is None else self.counted[chunk]
        moved = self.counted is not None and not self.tolerance  # bytes that are only moved may be any, NaN included
        errors = np.where(~counted | (_same(ours, theirs) if moved else ours == theirs), 0, np.abs(ours - theirs))
        sizes, rounding = _magnitudes(theirs, counted), np.zeros(ours.size)
        if self.tolerance:
            rounding = self._rounding(sizes) * counted
        counts = np.add.reduceat(counted, starts, dtype=int)

        def row_rms(values: Array) -> Array:
            return np.asarray(np.sqrt(np.add.reduceat(values * values, starts) / np.maximum(counts, 1)))

        if self.expected.scale is None:
            scales = row_rms(sizes).repeat(lengths)
        else:
            scales = _magnitudes(_float64(self.expected.scale, chunk), counted)
        # The tolerance of an integer output bounds how many of its elements may be rounded the other way.
        self.squares += [
            errors @ errors,
            sizes @ sizes,
            scales @ scales,
            rounding @ rounding * (self.dtype in _SPACING),
        ]
        self.count, self.rows = self.count + int(counts.sum()), self.rows + int(np.count_nonzero(counts))
        self.largest = float(np.maximum(self.largest, errors.max()))

        allowed = self.tolerance * np.maximum(scales, sizes)
        limits = _ELEMENT_TOLERANCES * allowed + rounding
        of_elements = _shares(errors, limits)
        of_rows = row_rms(_shares(errors, _ROW_TOLERANCES * allowed + rounding))
        of_rows = np.maximum(of_rows, np.maximum.reduceat(of_elements, starts))
        self.wrong_rows += int((of_rows > 1).sum())
        if of_rows[row := int(of_rows.argmax())] > self.worst_row.share_of_limit or not self.worst_row.label:
            at = int(starts[row] + of_elements[starts[row] : starts[row] + lengths[row]].argmax())
            element = int(bounds[0] + at)
            label = self._rows.label(bounds[row], bounds[row + 1], element)
            self.worst_row = _Row(float(of_rows[row]), label, element, float(limits[at]))

    def _rounding(self, sizes: Array) -> Array:
        """The error that rounding to the output's type can cause by itself."""
        if self.dtype not in _SPACING:
            return np.ones(sizes.size)
        bits, least = _SPACING[self.dtype]
        powers_of_two = (sizes.view(np.uint64) & _EXPONENT_BITS).view(np.float64)
        spacing: Array = np.maximum(powers_of_two * 2.0**-bits, least)
        return spacing if self.expected.rounded else spacing / 2


def _float64(array: Array, chunk: slice) -> Array:
    """A part of the flat array. `flat` is slower than `reshape`, but does not copy a whole transposed array."""
    return (array.reshape(-1) if array.flags.c_contiguous else array.flat)[chunk].astype(np.float64)


def _magnitudes(values: Array, counted: Array) -> Array:
    return np.where(counted & np.isfinite(values), np.abs(values), 0)


def _shares(errors: Array, limits: Array) -> Array:
    """Each error divided by its limit. NaN is over any limit, and no error is over a limit of 0."""
    shares = np.divide(errors, limits, out=np.zeros(errors.size), where=errors != 0)
    return np.where(np.isnan(shares), np.inf, shares)
