"""Simulates configs in worker processes, so that a run that crashes does not affect the others."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Generator, Mapping
from concurrent.futures import Future, as_completed
from multiprocessing.context import SpawnContext, SpawnProcess
from typing import Any, Literal, NamedTuple

from pebble import ProcessExpired, ProcessPool
from threadpoolctl import threadpool_limits

from npusim import api
from npusim.errors import ConfigError
from npusim.version import __version__

Plain = dict[str, Any]  # data that JSON can hold

_FIGURES = ("time_us", "cycles", "estimated", "tflops", "peak_fraction", "tasks", "tile_instructions", "validation")
_TRAFFIC = ("hbm_read_bytes", "hbm_write_bytes", "l2_hit_ratio")


class Outcome(NamedTuple):
    """How a run ended, and the main figures of its summary."""

    status: Literal["ok", "fault", "invalid", "crashed"]
    reason: str
    figures: Plain


Outcomes = Generator[tuple[str, Outcome], None, None]


def outcome_of(config: Plain) -> Outcome:
    try:
        result = api.run_config(config)
    except ConfigError as error:
        return Outcome("invalid", str(error), {})
    except (Exception, SystemExit) as error:
        return Outcome("crashed", f"{type(error).__name__}: {error}", {})
    summary = result.summary
    figures = {name: summary[name] for name in _FIGURES} | (summary["ratios"] or {})
    if result.time_us is not None:
        figures |= {name: summary["memory"][name] for name in _TRAFFIC}
    figures["numerics_passed"] = (summary["numerics"] or {}).get("passed")
    figures |= {name: summary[name] for name in ("warnings", "evidence")}
    errors = (f"{finding.kind}: {finding.message}" for finding in result.findings if finding.severity == "error")
    return Outcome(summary["status"], next(errors, summary["sampling"] or ""), figures)


class _Worker(SpawnProcess):
    @property
    def exitcode(self) -> int | None:
        """Reports status 0 as 256. Otherwise pebble would wait for ever for the task of a worker that exits with 0."""
        return 256 if super().exitcode == 0 else super().exitcode


class _Context(SpawnContext):
    """Workers are spawned. A forked one would inherit the journal's lock, and the locks of this process's threads."""

    Process = _Worker


class Pool:
    """Worker processes on this computer, by default one per CPU core. Leaving its `with` block stops them."""

    def __init__(self, jobs: int | None = None) -> None:
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._max_workers, self._started_workers = jobs or usable or 1, 0
        self._pool: Any = ProcessPool()  # it starts no process until it is used

    def __enter__(self) -> "Pool":
        # Otherwise a user's file in the current folder, such as signal.py, would hide a module that a worker needs.
        os.environ["PYTHONSAFEPATH"] = "1"
        return self

    def __exit__(self, *error: object) -> None:
        self._stop()
        os.environ.pop("PYTHONSAFEPATH", None)

    def run(self, configs: Mapping[str, Plain]) -> Outcomes:
        """Yields the name and outcome of each config, in the order in which they finish."""
        needed = min(self._max_workers, len(configs))
        if needed and (needed > self._started_workers or not self._pool.active):
            self._start(needed)
        names = {self._pool.schedule(outcome_of, [config]): name for name, config in configs.items()}
        for future in as_completed(names):
            yield names[future], _outcome(future)

    def _start(self, workers: int) -> None:
        self._stop()
        self._pool = ProcessPool(workers, initializer=_prepare_worker, context=_Context())
        self._started_workers = workers
        if threading.current_thread() is threading.main_thread():
            # The workers inherit this setting, so that Ctrl-C does not make each print a traceback while it starts.
            handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                self._pool.schedule(int)  # the first task starts them
            finally:
                signal.signal(signal.SIGINT, handler)

    def _stop(self) -> None:
        self._pool.stop()
        self._pool.join()


def _outcome(future: Future[Outcome]) -> Outcome:
    if isinstance(error := future.exception(), ProcessExpired):
        code = error.exitcode
        how = f"exit status {code % 256}" if code >= 0 else f"signal {-code}, {signal.strsignal(-code)}"
        return Outcome("crashed", f"its worker died ({how})", {})
    return Outcome("crashed", f"the workers failed ({type(error).__name__}: {error})", {}) if error else future.result()


def _prepare_worker() -> None:
    def exit_with_parent() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    threading.Thread(target=exit_with_parent, daemon=True).start()  # a killed parent cannot stop its workers
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # pebble's handler would wait for a long numpy call to return
    threadpool_limits(1)  # the other workers use the other cores
    os.dup2(2, 1)  # what a user's kernel prints must stay out of the command's output
    sys.stdout = sys.stderr


def run_alone(config: Plain, version: str) -> Outcome:
    """The task that a Dask worker runs. A new process keeps a crash away from that worker, and has its own GIL."""
    if version != __version__:
        return Outcome("crashed", f"its worker has npusim {__version__}, and this is {version}", {})
    multiprocessing.current_process().daemon = False  # Dask's workers are daemons, which may not start processes
    with Pool(1) as pool:
        return dict(pool.run({"": config}))[""]
