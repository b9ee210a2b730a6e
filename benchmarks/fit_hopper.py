"""Fits the H100 preset's constants to the published `fit` rows, and prints them. See docs/hopper.md.

Whole runs of the long rows take too long for a fit, so one SM's share of each stands for it.
"""

from functools import cache
from math import ceil, log

import numpy as np
from scipy.optimize import least_squares

import npusim
from npusim.explore.points import Published, published
from npusim.explore.prediction import Predictor
from npusim.run.chips import preset
from npusim.run.config import Config
from npusim.targets.hopper.target import Hopper

GPU = preset("h100-sxm")
LAUNCH_RANGES = {key: Hopper.fitted_ranges[key] for key in ("launch_us", "cta_start_cycles")}
SM_RANGES = {key: limits for key, limits in Hopper.fitted_ranges.items() if key not in LAUNCH_RANGES}
_LONG_US = 60
_NCU_WEIGHT = 1.5  # the only rows whose clock is known


@cache
def pass_us(row: Published) -> float:
    """The second kernel's time, which the SM's constants hardly change."""
    if not row.row.pass_bytes:
        return 0
    return GPU.launch_us + GPU.cta_start_cycles / GPU.clock_mhz + sum(row.row.pass_bytes) / GPU.hbm_gb_per_s / 1e3


def by_one_sm(row: Published, constants: dict[str, float]) -> float:
    """One SM runs a head or a few. Its neighbours would share their keys with it, so it gets ample bandwidth."""
    keys, batch = row.keys, max(1, 1536 // row.keys["q_len"])
    packed = keys.get("schedule.style") == "fa3" and keys["kv_layout"] == "paged"
    heads = keys["heads"] // keys["kv_heads"] if packed else 1
    source = row.source({"batch": batch, "heads": heads, "kv_heads": 1})
    own = source["hardware"] if isinstance(source["hardware"], dict) else {"base": source["hardware"]}
    share = {"sms": 1, "hbm_gb_per_s": 4 * GPU.hbm_gb_per_s / GPU.sms}
    source["hardware"] = constants | own | share
    source["simulation"] = {"numerics": False, "hazards": False, "trace": False}
    config = Config(**source)
    run = npusim.simulate(config).summary
    waves = run["tasks"] / (batch * heads) * keys["batch"] * keys["heads"] / GPU.sms
    # Equal items end with a whole wave. Unequal ones leave a tail, which is short if the longest go first.
    waves = ceil(waves) if keys["mask"] == "none" else waves + (0.15 if config.kernel.schedule.style == "fa3" else 0.9)
    start_us = GPU.launch_us + GPU.cta_start_cycles / GPU.clock_mhz
    return start_us + (run["time_us"] - start_us) / run["tasks"] * waves + pass_us(row)


def whole(row: Published, constants: dict[str, float]) -> float:
    return Predictor(constants)(row.point().runs).time_us


def fit(ranges, rows, predict, fixed) -> dict[str, float]:
    low, high = np.array(list(ranges.values()), float).T

    def constants(x):  # x runs from 1 to 2, so that a relative step is never 0
        return dict(zip(ranges, (low + (x - 1) * (high - low)).tolist(), strict=True))

    def residuals(x):
        errors = [log(predict(row, fixed | constants(x)) / row.row.time_us) for row in rows]
        return [
            each * (_NCU_WEIGHT if row.series.group == "fa3-ncu" else 1) for each, row in zip(errors, rows, strict=True)
        ]

    start = 1 + (np.array([getattr(GPU, key) for key in ranges]) - low) / (high - low)
    found = least_squares(residuals, start, bounds=(1, 2), diff_step=0.03, max_nfev=4, loss="soft_l1", f_scale=0.1)
    fitted = {key: float(f"{value:.3g}") for key, value in constants(found.x).items()}
    print(f"{len(rows)} rows, mean error {np.abs(found.fun).mean():.1%}: {fitted}", flush=True)
    return fitted


if __name__ == "__main__":
    fit_rows = [row for row in published() if row.series.on_gpu and row.series.use == "fit"]
    long = [row for row in fit_rows if row.row.time_us > _LONG_US and 256 < row.keys["q_len"] <= 8192]
    short = [row for row in fit_rows if row.row.time_us < 25 or row.keys["q_len"] == 64]
    fit(LAUNCH_RANGES, short, whole, fit(SM_RANGES, long, by_one_sm, {}))
