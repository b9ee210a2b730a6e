"""The command `calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from npusim.cli.progress import progress_bar
from npusim.errors import ConfigError
from npusim.files import require_writable, write_file
from npusim.report.text import columns, printable
from npusim.run.bundled import expanded
from npusim.run.chips import preset
from npusim.targets import DEFAULT_FAMILY


def calibrate(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="CHIP.yaml", help="The hardware file to write.")],
    measurements: Annotated[
        Path | None,
        typer.Argument(help="A CSV of configs and times, or a profile. By default the published fit rows."),
    ] = None,
    configs: Annotated[
        list[str] | None,
        typer.Option("--config", metavar="[OP=]FILE", help="The config of all rows of a profile, or of OP's rows."),
    ] = None,
    shapes: Annotated[
        list[str] | None,
        typer.Option("--shape", metavar="SHAPES", help="Use only the rows with these Input Shapes."),
    ] = None,
) -> None:
    """Fit a chip's constants to measured times."""
    from npusim.explore import calibration
    from npusim.explore.measurements import read_measurements
    from npusim.explore.points import published
    from npusim.explore.prediction import constant

    if out.suffix.lower() not in (".yaml", ".yml"):
        raise ConfigError("must end in .yaml or .yml", value=str(out), place="--out")
    require_writable(out)
    if measurements:
        chip, points, notes = read_measurements(expanded(measurements), configs or (), shapes or ())
        ranges, source = calibration.widened(chip), printable(measurements.name)
        for note in notes:
            print(printable(note))
    elif given := configs or shapes:
        raise ConfigError("needs a file of measurements", value=given[0], place="--config" if configs else "--shape")
    else:
        chip, source = preset(DEFAULT_FAMILY.reference_preset), "the published fit rows"
        ranges = dict(DEFAULT_FAMILY.fitted_ranges)
        fit_rows = (each for each in published() if each.series.use == "fit")
        points = [each.point() for each in fit_rows if each.series.family == chip.family]
    with progress_bar() as progress:
        fit = calibration.calibrate(chip, points, ranges, progress)
    write_file(out, fit.as_yaml(printable(out.stem)[:100], source).encode())

    rows = [["Constant", "Before", "Fitted", ""]]
    for key, value in fit.constants.items():
        note = "at the end of its range" if key in fit.at_limit else ""
        rows.append([key, f"{constant(chip, key):g}", f"{value:g}", note])
    print(columns("<>><", *rows))
    print(f"\nPoints: {len(points)}. Mean error in time: {fit.error.before:.1%} before, {fit.error.after:.1%} after.")
    if len(points) < len(fit.constants):
        print("With fewer points than constants, the fit matches these runs but does not measure each constant.")
    print(printable(f"Wrote {out}. Use it with: hardware: {out}"))
