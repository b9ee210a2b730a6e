"""Writes tracks in the Chrome trace-event format, as JSON, which Perfetto opens."""

import gzip
import json
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from npusim.isa.dtypes import Array
from npusim.report.tracks import CHIP_PID, Kind, Thread, Tracks

_SLICES_AT_ONCE = 4096
_compact = partial(json.dumps, separators=(",", ":"))


def write_perfetto(tracks: Tracks, path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(text.encode() for text in _document(tracks))


def write_compressed(tracks: Tracks, path: Path) -> None:
    """It stores no name and no timestamp, so that equal runs give equal bytes."""
    with path.open("wb") as raw, gzip.GzipFile("", "wb", compresslevel=3, fileobj=raw, mtime=0) as file:
        file.writelines(text.encode() for text in _document(tracks))


def _document(tracks: Tracks) -> Iterator[str]:
    """In pieces, since a trace can be large. Each event but the first starts with a comma."""
    names = [_naming("process", f'"pid":{pid}', name, pid) for pid, name in tracks.processes.items()]
    names += [_naming("thread", _place(thread), thread.name, thread.tid) for thread in tracks.threads]
    yield '{"displayTimeUnit":"ns","traceEvents":[' + "".join(names)[1:]
    heads = np.array([_head(kind) for kind in tracks.kinds], object)
    for thread in tracks.threads:
        yield from _slices(tracks, thread, heads)
    quoted = cache(_compact)
    for number, flow in enumerate(tracks.flows(), 1):
        ends = ("set", '"s"', flow.sender, flow.start), ("take", '"f","bp":"e"', flow.receiver, flow.end)
        for verb, phase, thread, at in ends:
            # A flow binds to a slice, so each of its ends gets one of no length.
            where = f'"cat":"flag",{_place(thread)},"ts":{at / 1000}'
            yield (
                f',\n{{"ph":"X","name":{quoted(f"{verb} {flow.name}")},{where},"dur":0}}'
                f',\n{{"ph":{phase},"name":{quoted(flow.name)},{where},"id":{number}}}'
            )
    for name, points in tracks.counters():
        counter, _, series = map(_compact, name.rpartition(" "))  # Perfetto joins the two again
        head = f',\n{{"ph":"C","name":{counter},"pid":{CHIP_PID},"ts":'
        yield "".join([f'{head}{at / 1000},"args":{{{series}:{value}}}}}' for at, value in points])
    yield "\n]}\n"


def _slices(tracks: Tracks, thread: Thread, heads: Array) -> Iterator[str]:
    """Formatting numbers is what takes time, so each distinct one is formatted once, and numpy puts them in order."""
    kinds, numbers, starts, ends = tracks.slices(thread)
    place = _place(thread)
    columns = (
        heads[kinds],
        _texts(numbers, lambda number: f',"number":{number}' * (number >= 0) + f'}},{place},"ts":'),
        _texts(starts // 1000, str),
        _fractions()[starts % 1000],
        _texts(ends - starts, lambda length: f',"dur":{length / 1000}}}'),
    )
    pieces = np.column_stack(columns)
    for first in range(0, len(pieces), _SLICES_AT_ONCE):
        yield "".join(pieces[first : first + _SLICES_AT_ONCE].ravel().tolist())


def _texts(values: Array, text: Callable[[int], str]) -> Array:
    distinct, places = np.unique(values, return_inverse=True)
    return np.asarray(np.array([text(value) for value in distinct.tolist()], object)[places])


@cache
def _fractions() -> Array:
    return np.array([f".{thousandths:03}" for thousandths in range(1000)], object)


def _place(thread: Thread) -> str:
    return f'"pid":{thread.pid},"tid":{thread.tid}'


def _naming(what: str, place: str, name: str, order: int) -> str:
    return (
        f',\n{{"ph":"M","name":"{what}_name",{place},"args":{{"name":{_compact(name)}}}}}'
        f',\n{{"ph":"M","name":"{what}_sort_index",{place},"args":{{"sort_index":{order}}}}}'
    )


def _head(kind: Kind) -> str:
    """The fields that all slices of a kind share, with `args` left open."""
    return ",\n" + _compact({"ph": "X", "name": kind.name, "cat": kind.category, "args": kind.arguments})[:-2]
