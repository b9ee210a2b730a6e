"""The model's validated error on a kernel, against which a simulated gain is weighed."""

from statistics import fmean
from typing import NamedTuple

from npusim.explore.points import published
from npusim.explore.validation import LONG_US, validate
from npusim.run.config import Config
from npusim.run.standing import validation_of

_MOST_INSTRUCTIONS = 300_000  # of a row, so that this takes a few seconds


class Margin(NamedTuple):
    mean_error: float  # absolute, as a share of the measured time
    rows: int
    schedule: str  # of the timed kernels: the "same" as the simulated one, or "related"


def margin(config: Config, time_us: float) -> Margin | None:
    """Measured now, so that it follows the presets, on published rows to which no constant was fitted."""
    schedule = "same" if "same schedule" in validation_of(config) else "related"
    rows = [
        each
        for each in published()
        if (each.keys["type"], each.series.use, each.series.schedule) == (config.kernel.type, "check", schedule)
        and not each.series.repeats_fit_rows
        and sum(run.kernel.instruction_estimate() for _, run in each.point().runs) <= _MOST_INSTRUCTIONS
    ]
    if schedule == "related":  # a vendor's operator has a large fixed cost, so short and long ones err differently
        rows = [each for each in rows if (each.row.time_us > LONG_US) == (time_us > LONG_US)] or rows
    if not rows:
        return None
    return Margin(fmean(abs(point["error_percent"]) for point in validate(rows)["points"]) / 100, len(rows), schedule)
