"""Simulates configs in processes of their own, so that one that dies takes nothing else with it.

A worker is this module, run as a program. It reads a resolved config a line, and answers each with an Outcome.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, Literal, NamedTuple

from npusim import api
from npusim.errors import ConfigError
from npusim.run.config import Config
from npusim.version import __version__

Plain = dict[str, Any]

_FIGURES = ("time_us", "cycles", "estimated", "tflops", "peak_fraction", "tasks", "tile_instructions", "validation")
_TRAFFIC = ("hbm_read_bytes", "hbm_write_bytes", "l2_hit_ratio")


class Outcome(NamedTuple):
    status: Literal["ok", "fault", "invalid", "crashed"]
    reason: str
    figures: Plain


Outcomes = Generator[tuple[str, Outcome], None, None]


def resolved(config: Config) -> Plain:
    """Plain data that runs as the config does, in any folder."""
    return config.model_dump(mode="json", exclude={"kernel"}) | {"kernel": config.kernel.model_dump(mode="json")}


def outcome_of(config: Plain) -> Outcome:
    try:
        result = api.run_config(config)
    except ConfigError as error:
        return Outcome("invalid", str(error), {})
    except Exception as error:
        return Outcome("crashed", f"{type(error).__name__}: {error}", {})
    summary = result.summary
    figures = {name: summary[name] for name in _FIGURES} | (summary["ratios"] or {})
    if result.time_us is not None:
        figures |= {name: summary["memory"][name] for name in _TRAFFIC}
    figures["numerics_passed"] = (summary["numerics"] or {}).get("passed")
    errors = (f"{finding.kind}: {finding.message}" for finding in result.findings if finding.severity == "error")
    return Outcome(summary["status"], next(errors, summary["sampling"] or ""), figures)


class Worker:
    """Its process starts with the first config, and again after one has killed it."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False
        self._starting = threading.Lock()

    def run(self, config: Plain) -> Outcome:
        with self._starting:
            if self._stopped:
                return Outcome("crashed", "stopped", {})
            if self._process is None:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"},
                    start_new_session=True,  # Ctrl-C is for the parent to handle
                )
            process = self._process
        assert process.stdin and process.stdout
        with suppress(OSError, ValueError):
            process.stdin.write(json.dumps(config).encode() + b"\n")
            process.stdin.flush()
            return Outcome(*json.loads(process.stdout.readline()))
        self._process, code = None, _closed(process)
        how = f"exit status {code}" if code >= 0 else f"signal {-code}, {signal.strsignal(-code)}"
        return Outcome("crashed", f"its worker died ({how})", {})

    def stop(self) -> None:
        with self._starting:
            self._stopped = True
            if process := self._process:
                process.kill()
                _closed(process)


def _closed(process: "subprocess.Popen[bytes]") -> int:
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()
    return process.wait()


class Pool:
    """Workers on this computer, by default one for each CPU core. Leaving its `with` block stops them."""

    def __init__(self, jobs: int | None = None) -> None:
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._workers = [Worker() for _ in range(jobs or usable or 1)]
        self._threads = ThreadPoolExecutor(len(self._workers))
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *error: object) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        for worker in self._workers:
            worker.stop()

    def run(self, configs: Mapping[str, Plain]) -> Outcomes:
        """Each config's name and outcome, as they finish."""
        names = {self._threads.submit(self._on_idle_worker, config): name for name, config in configs.items()}
        for future in as_completed(names):
            yield names[future], future.result()

    def _on_idle_worker(self, config: Plain) -> Outcome:
        worker = self._idle.get()
        try:
            return worker.run(config)
        finally:
            self._idle.put(worker)


def run_alone(config: Plain, version: str) -> Outcome:
    """A cluster's task. In a process of its own it cannot harm the cluster's worker, nor wait for its GIL."""
    if version != __version__:
        return Outcome("crashed", f"its worker has npusim {__version__}, and this is {version}", {})
    worker = Worker()
    try:
        return worker.run(config)
    finally:
        worker.stop()


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # a user's kernel may print
    requests: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        for line in os.fdopen(os.dup(0), "rb"):
            requests.put(line)
        os._exit(0)  # the parent is gone, so nobody wants the run in hand

    threading.Thread(target=listen, daemon=True).start()
    while True:
        outcome = outcome_of(json.loads(requests.get()))
        sys.stdout.flush()
        print(json.dumps(outcome), file=answers, flush=True)


if __name__ == "__main__":
    _serve()
