"""Fits an Ascend family's constants to its published `fit` rows, and prints them: fit_family.py FAMILY."""

import sys

from published_errors import fit_points

from npusim.explore.calibration import calibrate
from npusim.run.chips import preset
from npusim.targets import FAMILIES

if __name__ == "__main__":
    family = FAMILIES[sys.argv[1]]
    points = [point for group in fit_points(family.name).values() for point in group]
    fit = calibrate(preset(family.reference_preset), points, family.fitted_ranges)
    for key, value in fit.constants.items():
        print(f"{key}: {value:g}" + "  # at the end of its range" * (key in fit.at_limit))
    print(f"Mean error in time: {fit.error.before:.1%} before, {fit.error.after:.1%} after")
