"""The commands that show a saved run's trace: `plot`, `export` and `view`."""

import shlex
import tempfile
import webbrowser
from pathlib import Path
from threading import Thread
from typing import Annotated

import typer

from npusim import api
from npusim.cli.options import require_picture_path, write_picture
from npusim.errors import ConfigError
from npusim.report.text import printable

Folder = Annotated[Path, typer.Argument(metavar="DIR", help="A run that `npusim run --out` saved.")]
Cores = Annotated[str | None, typer.Option(metavar="0,1", help="Core groups to include; by default all.")]
FromUs = Annotated[float | None, typer.Option(help="The start of the time window.")]
ToUs = Annotated[float | None, typer.Option(help="The end of the time window.")]


def plot(
    folder: Folder,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="A .png, .svg or .pdf file.")],
    cores: Annotated[str | None, typer.Option(metavar="0,1", help="Core groups to show; by default the first.")] = None,
    from_us: FromUs = None,
    to_us: ToUs = None,
    critical_path: Annotated[bool, typer.Option("--critical-path", help="Highlight the critical path.")] = False,
    buffers: Annotated[
        bool, typer.Option("--buffers", help="Draw each buffer's allocations, and no timeline.")
    ] = False,
) -> None:
    """Draw the timeline of a saved run, or a map of its buffers."""
    require_picture_path(out)
    groups = _groups(cores)
    if buffers and (critical_path or (cores, from_us, to_us) != (None, None, None)):
        raise ConfigError(
            "draws no timeline, so it takes no --cores, --from-us, --to-us or --critical-path", place="--buffers"
        )
    result = api.load(folder)
    if buffers:
        write_picture(result.plot_buffers(), out)
    else:
        write_picture(result.plot_timeline(groups, from_us=from_us, to_us=to_us, critical_path=critical_path), out)
    print(printable(f"Wrote {out}"))


def export(
    folder: Folder,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="FILE", help="A .json, .json.gz or .pftrace file.")],
    cores: Cores = None,
    from_us: FromUs = None,
    to_us: ToUs = None,
) -> None:
    """Write the trace of a saved run for Perfetto."""
    api.load(folder).export_trace(out, _groups(cores), from_us=from_us, to_us=to_us)
    print(printable(f"Wrote {out}. Open it at https://ui.perfetto.dev"))


def view(
    folder: Folder,
    cores: Cores = None,
    from_us: FromUs = None,
    to_us: ToUs = None,
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="By default any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the address in your browser.")] = True,
) -> None:
    """Open a saved run in Perfetto. It is served to this computer alone, until Ctrl-C."""
    from npusim.report.viewer import Viewer, perfetto_folder

    result = api.load(folder)
    if not (interface := perfetto_folder()):
        raise ConfigError(
            "Perfetto's interface is not installed. Install the extra `view`, as in `pip install '.[view]'`. Or run "
            f"`npusim export {shlex.quote(str(folder))} -o trace.pftrace`, and open that file at https://ui.perfetto.dev"
        )
    with tempfile.TemporaryDirectory(prefix="npusim-") as scratch:
        try:
            viewer = Viewer(interface, Path(scratch, "trace.pftrace"), port)
        except OSError as error:
            raise ConfigError(f"cannot be used: {error.strerror}", value=port, place="--port") from None
        with viewer:
            result.export_trace(viewer.trace, _groups(cores), from_us=from_us, to_us=to_us)
            print(f"Perfetto is at {viewer.url}\nPress Ctrl-C to stop.", flush=True)
            if browser:  # on a thread, since some browsers do not return until they are closed
                Thread(target=webbrowser.open, args=[viewer.url], daemon=True).start()
            viewer.serve_forever()


def _groups(cores: str | None) -> list[int] | None:
    try:
        return None if cores is None else [int(core) for core in cores.split(",")]
    except ValueError:
        raise ConfigError("must be core group numbers, as in 0,1", value=cores, place="--cores") from None
