"""Writes tracks in Perfetto's own format, which is much smaller than JSON and opens sooner."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos

from npusim.report.tracks import CHIP_PID, Kind, Thread, Tracks

_Event, _Packet, _Track = protos.TrackEvent, protos.TracePacket, protos.TrackDescriptor
_SEQUENCE, _ROOT = 1, 2**40


def write_pftrace(tracks: Tracks, path: Path) -> None:
    """The file is a list of packets, so it is written in parts. A track's id is its pid or tid."""
    with path.open("wb") as file:
        file.writelines(part.SerializeToString() for part in _parts(tracks))


def _parts(tracks: Tracks) -> Iterator[Any]:
    part = protos.Trace()
    strings = _packet(part, sequence_flags=_Packet.SEQ_INCREMENTAL_STATE_CLEARED).interned_data
    beginnings = _beginnings(tracks.kinds, strings)
    # Perfetto sorts processes as it likes, so the cores are plain tracks below one that keeps their order.
    _packet(part, track_descriptor=_Track(uuid=_ROOT, name="npusim", child_ordering=_Track.EXPLICIT))
    for pid, name in tracks.processes.items():
        track = _Track(uuid=pid, parent_uuid=_ROOT, name=name, sibling_order_rank=pid, child_ordering=_Track.EXPLICIT)
        _packet(part, track_descriptor=track)
    for thread in tracks.threads:
        track = _Track(uuid=thread.tid, parent_uuid=thread.pid, name=thread.name, sibling_order_rank=thread.tid)
        _packet(part, track_descriptor=track)
    yield part
    yield from (_slices(tracks, thread, beginnings) for thread in tracks.threads)
    yield _flows(tracks)
    for uuid, (name, points) in enumerate(tracks.counters(), tracks.threads[-1].tid + 1):
        part = protos.Trace()
        track = _Track(uuid=uuid, parent_uuid=CHIP_PID, name=name, counter={}, sibling_order_rank=uuid)
        _packet(part, track_descriptor=track)
        for at, value in points:
            event = _Event(type=_Event.TYPE_COUNTER, track_uuid=uuid, double_counter_value=value)
            _packet(part, timestamp=at, track_event=event)
        yield part


def _packet(part: Any, **fields: Any) -> Any:
    return part.packet.add(trusted_packet_sequence_id=_SEQUENCE, **fields)


def _beginnings(kinds: list[Kind], strings: Any) -> list[Any]:
    """For each kind, the packet that begins a slice. It names its strings by number, and `strings` gets their text."""
    numbers: dict[tuple[str, str], int] = {}
    unused = count(1)

    def interned(table: str, text: str) -> int:
        if (table, text) not in numbers:
            numbers[table, text] = number = next(unused)
            data = text.encode(errors="backslashreplace")
            getattr(strings, table).add(
                iid=number, **{"str": data} if table.endswith("values") else {"name": data.decode()}
            )
        return numbers[table, text]

    packets = []
    for name, category, arguments in kinds:
        event = _Event(type=_Event.TYPE_SLICE_BEGIN, name_iid=interned("event_names", name))
        event.category_iids.append(interned("event_categories", category))
        for key, value in arguments.items():
            argument = event.debug_annotations.add(name_iid=interned("debug_annotation_names", key))
            if isinstance(value, str):
                argument.string_value_iid = interned("debug_annotation_string_values", value)
            else:
                argument.int_value = value
        flags = _Packet.SEQ_NEEDS_INCREMENTAL_STATE
        packets.append(_Packet(trusted_packet_sequence_id=_SEQUENCE, sequence_flags=flags, track_event=event))
    return packets


def _slices(tracks: Tracks, thread: Thread, beginnings: list[Any]) -> Any:
    part, event = protos.Trace(), _Event(type=_Event.TYPE_SLICE_END, track_uuid=thread.tid)
    ending, add = _Packet(trusted_packet_sequence_id=_SEQUENCE, track_event=event), part.packet.add
    for kind, number, start, end in zip(*(column.tolist() for column in tracks.slices(thread)), strict=True):
        (packet := add()).CopyFrom(beginnings[kind])
        packet.timestamp, packet.track_event.track_uuid = start, thread.tid
        if number >= 0:
            packet.track_event.debug_annotations.add(name="number", int_value=number)
        (packet := add()).CopyFrom(ending)
        packet.timestamp = end
    return part


def _flows(tracks: Tracks) -> Any:
    part = protos.Trace()
    for number, flow in enumerate(tracks.flows(), 1):
        ends = ("set", flow.sender, flow.start, "flow_ids"), ("take", flow.receiver, flow.end, "terminating_flow_ids")
        for verb, thread, at, role in ends:
            name = f"{verb} {flow.name}".encode(errors="backslashreplace").decode()
            event = _Event(
                type=_Event.TYPE_INSTANT, track_uuid=thread.tid, name=name, categories=["flag"], **{role: [number]}
            )
            _packet(part, timestamp=at, track_event=event)
    return part
