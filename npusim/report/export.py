"""Writes a run's trace for Perfetto, in the format that the file's name asks for."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from npusim.errors import ConfigError
from npusim.files import write_file
from npusim.observe.trace import Trace
from npusim.report import perfetto
from npusim.report.text import size
from npusim.report.tracks import Tracks

_LARGE_BYTES = 200e6

_log = logging.getLogger(__name__)
_log.addHandler(logging.NullHandler())  # the library prints nothing; the command line adds its own handler


def export(
    trace: Trace,
    summary: dict[str, Any],
    path: Path,
    cores: Sequence[int] | None,
    from_us: float | None,
    to_us: float | None,
) -> None:
    name = path.name.lower()
    if name.endswith(".pftrace"):
        from npusim.report.pftrace import write_pftrace as write
    elif name.endswith((".json", ".json.gz")):
        write = perfetto.write_compressed if name.endswith(".gz") else perfetto.write_perfetto
    else:
        raise ConfigError("must end in .json, .json.gz or .pftrace", place=str(path))
    write_file(path, partial(write, Tracks(trace, summary, cores, from_us, to_us)))


def write_trace_json(trace: Trace, summary: dict[str, Any], path: Path) -> None:
    """The file in a saved run."""
    perfetto.write_perfetto(Tracks(trace, summary), path)
    if (nbytes := path.stat().st_size) > _LARGE_BYTES:
        _log.warning(
            "trace.json takes %s, which a browser opens slowly or not at all. `npusim export DIR -o FILE.pftrace` "
            "writes a smaller file, and can keep only some --cores or a window of time. simulation.trace_json: false "
            "leaves trace.json out.",
            size(nbytes),
        )
