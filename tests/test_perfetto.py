"""`npusim export` and `npusim view`."""

import gzip
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection
from itertools import pairwise
from threading import Thread

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as protos
from support import command, config

import npusim
from npusim.report import export, viewer

RUN = config({"type": "flash_attention", "q_len": 128, "kv_len": 1024, "heads": 2}, {"cube_cores": 2}, numerics=False)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    npusim.simulate(RUN).save(folder := tmp_path_factory.mktemp("runs") / "a")
    return folder


def exported(saved, path, *options):
    assert command("export", saved, "-o", path, *options).status == 0
    return path.read_bytes()


def events_of(data):
    return json.loads(data)["traceEvents"]


def test_each_instruction_carries_its_operands_and_the_counters_hold_all_bytes(saved):
    events, memory = events_of((saved / "trace.json").read_bytes()), npusim.load(saved).summary["memory"]
    runs = [event["args"] for event in events if event.get("cat") == "run"]
    assert all({"bytes", "shape", "buffers", "source"} <= set(run) for run in runs)
    assert sum(run["bytes"] for run in runs if "<- GM" in run["buffers"]) == memory["gm_read_bytes"]
    mmad = next(event["args"] for event in events if event["name"] == "QK mmad")
    assert mmad["shape"] == "fp32[128, 128] <- fp16[128, 128], fp16[128, 128]" and mmad["bytes"] == 128 * 128 * 4
    points = [(event["ts"], event["args"]["GB/s"]) for event in events if event["name"] == "HBM read"]
    nbytes = sum((later - at) * rate * 1e3 for (at, rate), (later, _) in pairwise(points))
    assert nbytes == pytest.approx(memory["hbm_read_bytes"], rel=0.01)


def test_the_three_formats_hold_the_same_slices(saved, tmp_path):
    text = exported(saved, tmp_path / "a.json")
    assert text == (saved / "trace.json").read_bytes() == gzip.decompress(exported(saved, tmp_path / "a.JSON.gz"))
    packets = protos.Trace.FromString(exported(saved, tmp_path / "a.pftrace")).packet
    names = {each.iid: each.name for each in packets[0].interned_data.event_names}
    begun = Counter(
        (names.get(each.track_event.name_iid) or each.track_event.name, each.timestamp)
        for each in packets
        if each.track_event.type in (protos.TrackEvent.TYPE_SLICE_BEGIN, protos.TrackEvent.TYPE_INSTANT)
    )
    assert begun == Counter((each["name"], round(each["ts"] * 1000)) for each in events_of(text) if each["ph"] == "X")


def test_an_export_keeps_the_cores_and_the_window_that_are_asked_for(saved, tmp_path):
    events = events_of(exported(saved, tmp_path / "a.json", "--cores", 1, "--from-us", 8, "--to-us", 11))
    processes = [event["args"]["name"] for event in events if event["name"] == "process_name"]
    assert processes == ["chip", "cube1", "vector1.0", "vector1.1"]
    timed = [event for event in events if "ts" in event]
    assert min(each["ts"] for each in timed) == 8
    assert max(each["ts"] + each.get("dur", 0) for each in timed) == pytest.approx(11)
    assert set(Counter(event["id"] for event in events if "id" in event).values()) == {2}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "a.gz"], "must end in .json, .json.gz or .pftrace"),
        (["--cores", "7"], "core groups that were traced: 0 to 1"),
        (["--from-us", "1e6"], "is no part of this run"),
    ],
)
def test_refusals(arguments, message, saved, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, _, err = command("export", saved, "-o", "a.json", *arguments)
    assert (status, os.listdir()) == (2, []) and message in err


def test_trace_json_can_be_left_out_and_a_large_one_gets_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_LARGE_BYTES", 1000)
    small = "run", "add", "--set", "kernel.length=4096", "--set", "kernel.schedule.cores=1", "--out", tmp_path
    assert "`npusim export" in command(*small).err
    assert command(*small, "--set", "simulation.trace_json=false").err == ""
    assert "trace.npz" in os.listdir(tmp_path) and "trace.json" not in os.listdir(tmp_path)


def test_without_the_interface_view_says_how_to_open_the_trace(saved, monkeypatch):
    monkeypatch.setattr(viewer, "find_spec", lambda name: None)
    status, _, err = command("view", saved)
    assert status == 2 and "[view]" in err and f"npusim export {saved} -o trace.pftrace" in err


def test_a_port_that_is_in_use_is_refused(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(viewer, "perfetto_folder", lambda: tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as ours:
        assert "cannot be used" in command("view", saved, "--no-browser", "--port", ours.getsockname()[1]).err


def test_the_server_gives_out_the_interface_and_the_trace_alone(tmp_path):
    (interface := tmp_path / "interface").mkdir()
    for path in (interface / "index.html", tmp_path / "trace", tmp_path / "other"):
        path.write_text(path.name)

    def get(path, **headers):
        with closing(HTTPConnection(*server.server_address)) as connection:
            connection.request("GET", path, headers=headers)
            reply = connection.getresponse()
            return reply.read().decode() if reply.status == 200 else reply.status

    with viewer.Viewer(interface, tmp_path / "trace", 0) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        assert server.server_address[0] == "127.0.0.1"
        assert [get("/"), get("/trace.pftrace"), get("/../other")] == ["index.html", "trace", 404]
        assert get("/trace.pftrace", Host="example.invalid") == 403
        server.shutdown()


QUERY = """async sql => {
    const result = await app.trace.engine.query(sql), rows = [];
    for (const row = result.iter({}); row.valid(); row.next()) rows.push(String(row.get(result.columns()[0])));
    return rows;
}"""


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which("chromium") and viewer.perfetto_folder()), reason="needs chromium and the extra `view`"
)
def test_view_in_a_browser(saved):
    playwright = pytest.importorskip("playwright.sync_api")
    arguments = [sys.executable, "-m", "npusim", "view", str(saved), "--no-browser"]
    with (
        subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server,
        playwright.sync_playwright() as driver,
    ):
        try:
            url, elsewhere = server.stdout.readline().split()[-1], []
            no_network = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
            page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=[no_network]).new_page()
            ours = url.partition("#")[0]
            page.route(lambda each: not each.startswith(ours), lambda route: (elsewhere.append(route), route.abort()))
            page.goto(url)
            page.get_by_text("vector1.1").first.wait_for(timeout=120_000)
            assert page.evaluate(QUERY, "select name from stats where value > 0 and severity != 'info'") == []
            instructions = page.evaluate(QUERY, "select count(*) as n from slice where category = 'run'")
            assert instructions == [str(npusim.load(saved).summary["tile_instructions"])]
            assert "HBM read GB/s" in page.evaluate(QUERY, "select name from counter_track")
            shapes = "select distinct extract_arg(arg_set_id, 'debug.shape') as shape from slice where name = 'QK mmad'"
            assert page.evaluate(QUERY, shapes) == ["fp32[128, 128] <- fp16[128, 128], fp16[128, 128]"]
            assert elsewhere == []
        finally:
            server.send_signal(signal.SIGINT)
    assert server.returncode == 130
