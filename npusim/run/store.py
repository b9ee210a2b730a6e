"""Saves a run in a folder, and loads it. Saving replaces only files that an earlier run wrote."""

import json
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from npusim.errors import ConfigError
from npusim.files import Content, write_files
from npusim.isa.dtypes import Array
from npusim.observe.trace import Label, Lane, Trace
from npusim.run.execution import Run
from npusim.run.summary import FORMAT
from npusim.run.tensor_files import read_npz

SUMMARY = "summary.json"
MANIFEST = ".npusim-files.json"  # lists the files that the run wrote, so that no other file is ever replaced
RUN_FILES = (
    SUMMARY,
    MANIFEST,
    "outputs.npz",
    "tables.npz",
    "trace.npz",
    "trace.json",
    "timeline.png",
    "op_summary.csv",
    "PipeUtilization.csv",
)

Writer = Callable[[Path], object]


def check_destination(folder: Path) -> list[str]:
    """Refuses a folder that cannot hold a run. Returns the files of the earlier run in it, which saving replaces."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise ConfigError(f"cannot hold a run: {existing} is not a folder that can be written", place=str(folder))
    ours = _manifest(folder)
    foreign = [name for name in RUN_FILES if os.path.lexists(folder / name) and name not in ours]
    if foreign:
        problem = f"has {', '.join(foreign)}, which no run of npusim wrote; choose another folder, or move that away"
        raise ConfigError(problem, place=str(folder))
    return [name for name in RUN_FILES if name in ours and os.path.lexists(folder / name)]


def _manifest(folder: Path) -> list[str]:
    """The files that the earlier run wrote. A summary.json that another program wrote since is left out."""
    try:
        names = json.loads((folder / MANIFEST).read_bytes())
        if (folder / SUMMARY).exists() and "npusim_version" not in json.loads((folder / SUMMARY).read_bytes()):
            names.remove(SUMMARY)
    except (OSError, ValueError, TypeError, AttributeError):
        return []
    return [name for name in names if not (folder / name).is_dir()] if isinstance(names, list) else []


def save(run: Run, folder: Path, drawings: Mapping[str, Writer]) -> None:
    """`drawings` write the files that are made from the trace and the summary."""
    files: dict[str, Content] = dict(drawings)
    if run.outputs:
        files["outputs.npz"] = lambda path: _write_npz(path, run.outputs)
    if run.tables:
        files["tables.npz"] = lambda path: _write_npz(path, run.tables)
    if trace := run.trace:
        files["trace.npz"] = lambda path: _write_trace(path, trace)
    files[SUMMARY] = f"{json.dumps(run.summary, indent=2)}\n".encode()
    manifest = f"{json.dumps([MANIFEST, *files])}\n".encode()
    write_files(folder, {MANIFEST: manifest, **files}, replacing=check_destination(folder), place=str(folder))


def _write_npz(path: Path, arrays: Mapping[str, Array]) -> None:
    """Unlike numpy's savez, this accepts any names and stores no timestamp, so equal runs give equal bytes."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)


def _write_trace(path: Path, trace: Trace) -> None:
    header = {
        "ticks_per_us": trace.ticks_per_us,
        "end_tick": trace.end_tick,
        "lanes": trace.lanes,
        "labels": trace.labels,
        "causes": trace.causes,
    }
    encoded = np.frombuffer(json.dumps(header).encode(), np.uint8)
    _write_npz(path, {"header": encoded, "spans": trace.spans, "flows": trace.flows, "path": trace.path})


def _read_trace(arrays: Mapping[str, Array]) -> Trace:
    header = json.loads(arrays["header"].tobytes())
    lanes, labels = [Lane(*lane) for lane in header["lanes"]], [Label(*label) for label in header["labels"]]
    trace = Trace(header["ticks_per_us"], header["end_tick"], lanes, labels, arrays["spans"], arrays["flows"])
    return replace(trace, causes=header["causes"], path=arrays["path"]) if "path" in arrays else trace


def load(folder: Path) -> Run:
    if not os.path.isfile(folder / SUMMARY):
        raise ConfigError(f"is not a saved run: it has no {SUMMARY}. `npusim run --out` writes one", place=str(folder))
    name = SUMMARY
    try:
        summary: dict[str, Any] = json.loads((folder / SUMMARY).read_bytes())
        if summary["format"] != FORMAT:
            problem = f"this npusim reads format {FORMAT}"
            raise ConfigError(problem, key=("format",), value=summary["format"], place=str(folder / SUMMARY))
        if missing := {"npusim_version", "status", "time_us", "cycles", "findings", "config"} - set(summary):
            raise KeyError(min(missing))
        listed, arrays = _manifest(folder), {}
        for name in ("outputs.npz", "tables.npz", "trace.npz"):
            if name in listed or (not listed and (folder / name).exists()):
                arrays[name] = read_npz(folder / name)
        trace = _read_trace(arrays[name]) if name in arrays else None
    except ConfigError:
        raise
    except (OSError, ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        problem = f"is missing or damaged ({type(error).__name__}: {error})"
        raise ConfigError(problem, place=str(folder / name)) from None
    return Run(summary, arrays.get("outputs.npz", {}), arrays.get("tables.npz", {}), trace)
