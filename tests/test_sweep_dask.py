"""Against a real scheduler and workers, each a process that the test starts on loopback."""

import json
import os
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import command
from test_sweep import launches, moody, table, until  # noqa: F401

from npusim.explore import cluster

pytest.importorskip("distributed")
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("moody")]

LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


@pytest.fixture
def dask(tmp_path):
    """The scheduler gives up on a task as soon as a worker dies with it."""
    settings = {"DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES": "0", "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
    with ExitStack() as stack:

        def start(*arguments):
            line = [sys.executable, "-m", "dask", *arguments, *LOOPBACK]
            process = stack.enter_context(subprocess.Popen(line, env=os.environ | settings, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        file = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", file)
        until(lambda: file.exists() and file.read_text().strip().endswith("}"))
        address = json.loads(file.read_text())["address"]
        assert address.startswith("tcp://127.0.0.1:")
        yield SimpleNamespace(
            address=address,
            scheduler=scheduler,
            add_worker=lambda nanny="--no-nanny": start("worker", address, "--nthreads", "1", nanny),
        )


def test_one_job_two_jobs_and_dask_give_the_same_rows(dask):
    workers = dask.add_worker(), dask.add_worker()
    attention = {"type": "flash_attention", "q_len": 1, "heads": 4}
    points = [{"kernel": attention | {"kv_len": keys}} for keys in (128, [900, 40], -1)]
    points += [{"kernel": {"type": "moody.py:Moody", "mood": mood}} for mood in ("dies", "hangs", "fine")]
    Path("p.jsonl").write_text("\n".join(map(json.dumps, points)))
    Path("chip.yaml").write_text("hardware: ascend-910b2")
    for out, *flags in (("one", "--jobs", 1), ("two", "--jobs", 2), ("dask", "--dask", dask.address)):
        assert command("sweep", "chip.yaml", "--points", "p.jsonl", "--out", out, *flags).status == 0
    assert table("one") == table("two") == table("dask")
    assert [row["status"] for row in table("dask")] == ["ok", "ok", "invalid", "crashed", "fault", "ok"]
    assert [worker.poll() for worker in workers] == [None, None]


def test_a_worker_under_a_nanny_can_run_a_point(dask):
    """That is Dask's default, and such a worker is a daemon process."""
    dask.add_worker("--nanny")
    done = command("sweep", "moody.yaml", "--vary", "kernel.cycles=1", "--out", "out", "--dask", dask.address)
    assert "1 point: 1 ok" in done.out


def test_a_cluster_that_loses_its_workers_or_its_scheduler(dask, monkeypatch):
    def sweep(moods):
        return command("sweep", "moody.yaml", "--vary", f"kernel.mood={moods}", "--out", "out", "--dask", dask.address)

    def kill_during_the_slow_point(process):
        before = len(launches())
        until(lambda: any(mood == "slow" for _, mood, _ in launches()[before:]))
        process.send_signal(signal.SIGKILL)

    with ThreadPoolExecutor() as background:
        background.submit(kill_during_the_slow_point, dask.add_worker())
        assert sweep("slow").status == 1
        assert [(row["status"], row["reason"][:20]) for row in table()] == [("crashed", "its Dask worker died")]

        with monkeypatch.context() as patch:
            patch.setattr(cluster, "NO_WORKERS_SECONDS", 0)
            assert "has had no workers" in sweep("fine").err

        dask.add_worker()
        assert sweep("fine").status == 0
        monkeypatch.setattr(cluster, "CONNECT_SECONDS", 1)
        background.submit(kill_during_the_slow_point, dask.scheduler)
        lost = sweep("fine,slow")
    Path("go").touch()
    assert lost.status == 2 and "the connection to the scheduler was lost" in lost.err
    assert [row["status"] for row in table()] == ["ok"]


def test_an_address_with_no_scheduler(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unheard.getsockname()[1]}"
        done = command("sweep", "moody.yaml", "--vary", "kernel.cycles=1", "--out", "out", "--dask", address)
    assert done.status == 2 and "no Dask scheduler answers there" in done.err and not Path("out").exists()
