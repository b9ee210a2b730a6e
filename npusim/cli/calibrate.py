"""`calibrate`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from npusim.cli.files import require_writable, write_file
from npusim.cli.progress import progress_bar
from npusim.errors import ConfigError, KernelFault
from npusim.report.text import printable
from npusim.run.chips import preset


def calibrate(
    out: Annotated[Path, typer.Option("--out", "-o", metavar="CHIP.yaml", help="The hardware file to write.")],
    measurements: Annotated[
        Path | None,
        typer.Argument(help="A CSV of configs and times, or msprof's op_summary. By default the published fit rows."),
    ] = None,
    configs: Annotated[
        list[str] | None,
        typer.Option("--config", metavar="[OP=]FILE", help="What an op_summary timed, in all rows or those of OP."),
    ] = None,
) -> None:
    """Fit a chip's constants to measured times."""
    from npusim.explore import calibration
    from npusim.explore.measurements import read_measurements
    from npusim.explore.points import published

    if out.suffix.lower() not in (".yaml", ".yml"):
        raise ConfigError("must end in .yaml or .yml", value=str(out), place="--out")
    require_writable(out)
    if measurements:
        chip, points, ignored = read_measurements(measurements, configs or ())
        ranges, source = calibration.widened(chip), printable(measurements.name)
        if ignored:
            print(printable(f"Columns not used: {', '.join(ignored)}"))
    elif configs:
        raise ConfigError("needs a file of measurements", value=configs[0], place="--config")
    else:
        chip, ranges, source = preset("ascend-910b2"), calibration.RANGES, "the published fit rows"
        points = [each.point() for each in published() if each.series.use == "fit" and not each.series.on_gpu]
    try:
        with progress_bar() as progress, contextlib.redirect_stdout(sys.stderr):
            fit = calibration.calibrate(chip, points, ranges, progress)
    except KernelFault as error:
        print(f"error: a kernel is faulty: {printable(error)}", file=sys.stderr)
        raise typer.Exit(1) from None
    write_file(out, fit.as_yaml(printable(out.stem)[:100], source).encode())

    print(f"{'Constant':<32}{'Before':>9}{'Fitted':>9}")
    for key, value in fit.constants.items():
        limit = "  at the end of its range" * (key in fit.at_limit)
        print(f"{key:<32}{calibration.constant(chip, key):>9g}{value:>9g}{limit}")
    print(f"\nPoints: {len(points)}. Mean error in time: {fit.error.before:.1%} before, {fit.error.after:.1%} after.")
    if len(points) < len(fit.constants):
        print("With fewer points than constants, the fit matches these runs but does not measure each constant.")
    print(printable(f"Wrote {out}. Use it with: hardware: {out}"))
