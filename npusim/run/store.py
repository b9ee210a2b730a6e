"""Saves a run in a folder, and loads it. Saving replaces only files that an earlier run wrote."""

import json
import os
import zipfile
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from npusim.errors import ConfigError
from npusim.files import Content, write_files
from npusim.isa.dtypes import Array
from npusim.observe.trace import Channel, Label, Lane, Sighting, Trace
from npusim.run.summary import FORMAT, Run
from npusim.run.summary_check import check_summary
from npusim.run.tensor_files import read_npz

SUMMARY = "summary.json"
MANIFEST = ".npusim-files.json"  # lists the files that the run wrote, so that no other file is ever replaced
# An old run's files are removed in this order. So if the process is killed on the way, what is left does not load as a
# run, and the manifest still lists it.
RUN_FILES = (
    SUMMARY,
    "outputs.npz",
    "tables.npz",
    "trace.npz",
    "trace.json",
    "timeline.png",
    "op_summary.csv",
    "PipeUtilization.csv",
    MANIFEST,
)

Writer = Callable[[Path], object]
Json = TypeVar("Json", list[Any], dict[str, Any])


def check_destination(folder: Path) -> list[str]:
    """Refuses a folder that cannot hold a run. Returns the files of the earlier run in it, which saving replaces."""
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir() or not os.access(existing, os.W_OK | os.X_OK):
        raise ConfigError(f"cannot hold a run: {existing} is not a folder that can be written", place=str(folder))
    ours = _manifest(folder)
    foreign = [name for name in RUN_FILES if os.path.lexists(folder / name) and name not in ours]
    if foreign and not ours and (MANIFEST in foreign or "npusim_version" in _json_in(folder / SUMMARY, dict)):
        problem = f"holds a damaged run: {MANIFEST}, which lists its files, is missing or unreadable"
        raise ConfigError(f"{problem}; choose another folder, or delete {', '.join(foreign)}", place=str(folder))
    if foreign:
        problem = f"has {', '.join(foreign)}, which no run of npusim wrote; choose another folder, or move that away"
        raise ConfigError(problem, place=str(folder))
    return [name for name in RUN_FILES if name in ours and os.path.lexists(folder / name)]


def _manifest(folder: Path) -> list[str]:
    """The files that the earlier run wrote. A damaged summary.json counts, but not one that another program wrote."""
    summary = _json_in(folder / SUMMARY, dict)
    is_foreign = bool(summary) and not {"npusim_version", "tile_instructions"} & set(summary)
    listed = _json_in(folder / MANIFEST, list)
    names = (name for name in RUN_FILES if name in listed and not (folder / name).is_dir())
    return [name for name in names if not (name == SUMMARY and is_foreign)]


def _json_in(path: Path, kind: type[Json]) -> Json:
    """Returns an empty list or dict if the file does not hold one."""
    try:
        data = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError):
        return kind()
    return data if isinstance(data, kind) else kind()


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
        "channels": trace.channels,
        "sightings": trace.sightings,
    }
    encoded = np.frombuffer(json.dumps(header).encode(), np.uint8)
    tables = {"spans": trace.spans, "flows": trace.flows, "path": trace.path, "traffic": trace.traffic}
    _write_npz(path, {"header": encoded, **tables})


def _read_trace(arrays: Mapping[str, Array]) -> Trace:
    header = json.loads(arrays["header"].tobytes())
    lanes, labels = [Lane(*lane) for lane in header["lanes"]], [Label(*label) for label in header["labels"]]
    trace = Trace(header["ticks_per_us"], header["end_tick"], lanes, labels, arrays["spans"], arrays["flows"])
    if "traffic" in arrays:
        channels, sightings = [Channel(*c) for c in header["channels"]], [Sighting(*s) for s in header["sightings"]]
        trace = replace(trace, channels=channels, traffic=arrays["traffic"], sightings=sightings)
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
        check_summary(summary)
        listed, arrays = _manifest(folder), {}
        for name in ("outputs.npz", "tables.npz", "trace.npz"):
            if name in listed or (not listed and (folder / name).exists()):
                arrays[name] = read_npz(folder / name)
        trace = _read_trace(arrays[name]) if name in arrays else None
    except ConfigError:
        raise
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        EOFError,
        RuntimeError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        problem = f"is missing or damaged ({type(error).__name__}: {error}); run the config again to replace it"
        raise ConfigError(problem, place=str(folder / name)) from None
    return Run(summary, arrays.get("outputs.npz", {}), arrays.get("tables.npz", {}), trace)
