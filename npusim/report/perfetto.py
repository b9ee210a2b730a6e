"""Writes a trace in the Chrome trace-event format, which ui.perfetto.dev opens."""

import json
from collections.abc import Iterator
from pathlib import Path, PurePath

import numpy as np

from npusim.isa.dtypes import Array
from npusim.observe.trace import Label, Trace


def write_perfetto(trace: Trace, path: Path) -> None:
    """A process for each core and a thread for each pipe. Streamed, since a trace can be large."""
    with path.open("w", encoding="ascii") as file:
        file.write('{"displayTimeUnit":"ns","traceEvents":[')
        file.writelines(f"{',' if i else ''}\n{event}" for i, event in enumerate(_events(trace)))
        file.write("\n]}\n")


def _events(trace: Trace) -> Iterator[str]:
    def nanoseconds(ticks: Array) -> list[int]:
        """Both ends of a span are rounded alike, so that neighbours never overlap."""
        return list(np.rint(ticks * (1000 / trace.ticks_per_us)).astype(np.int64).tolist())

    by_rank = sorted(trace.lanes, key=lambda lane: lane.rank)
    pids = {core: pid for pid, core in enumerate(dict.fromkeys(lane.core for lane in by_rank), 1)}
    tracks = [f'"pid":{pids[lane.core]},"tid":{tid}' for tid, lane in enumerate(trace.lanes, len(pids) + 1)]
    for core, pid in pids.items():
        yield from _naming("process", f'"pid":{pid}', core, pid)
    for index, lane in enumerate(trace.lanes):
        yield from _naming("thread", tracks[index], lane.pipe, index)
    heads = [_head(label) for label in trace.labels]
    for index, track in enumerate(tracks):
        spans = trace.lane_spans(index)
        columns = (
            spans["label"].tolist(),
            spans["number"].tolist(),
            nanoseconds(spans["start"]),
            nanoseconds(spans["end"]),
        )
        for label, number, start, end in zip(*columns, strict=True):
            numbered = f',"number":{number}' if number >= 0 else ""
            yield f'{{"ph":"X",{track},"ts":{start / 1000},"dur":{(end - start) / 1000},{heads[label]}{numbered}}}}}'
    flows = trace.flows
    ends = (
        flows[["from_lane", "to_lane", "label"]].tolist(),
        nanoseconds(flows["start"]),
        nanoseconds(flows["end"]),
    )
    for number, ((sender, receiver, label), start, end) in enumerate(zip(*ends, strict=True), 1):
        name = trace.labels[label].name
        for verb, phase, lane, at in (("set", '"s"', sender, start), ("take", '"f","bp":"e"', receiver, end)):
            # A flow binds to a slice, so each of its ends gets one of no length.
            where = f'"cat":"flag",{tracks[lane]},"ts":{at / 1000}'
            yield f'{{"ph":"X","name":{json.dumps(f"{verb} {name}")},{where},"dur":0}}'
            yield f'{{"ph":{phase},"name":{json.dumps(name)},{where},"id":{number}}}'


def _naming(what: str, track: str, name: str, order: int) -> Iterator[str]:
    yield f'{{"ph":"M","name":"{what}_name",{track},"args":{{"name":{json.dumps(name)}}}}}'
    yield f'{{"ph":"M","name":"{what}_sort_index",{track},"args":{{"sort_index":{order}}}}}'


def _head(label: Label) -> str:
    """The fields that all spans of a label share, with `args` left open."""
    name = f"{label.stage} {label.name}".strip() if label.kind == "run" else f"{label.kind}: {label.name}"
    args = {"stage": label.stage, "source": f"{PurePath(label.file).name}:{label.line}"}
    return json.dumps({"name": name, "cat": label.kind, "args": args}, separators=(",", ":"))[1:-2]
