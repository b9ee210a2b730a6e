"""Simulates configs on a Dask cluster that is already running."""

import logging
import time
from collections.abc import Mapping
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, suppress
from queue import Empty, SimpleQueue
from typing import Any

from npusim.errors import ConfigError
from npusim.explore.workers import Outcome, Outcomes, Plain, run_alone
from npusim.version import __version__

CONNECT_SECONDS = 10
ANSWER_SECONDS = 60  # a scheduler that is silent for this long counts as lost
NO_WORKERS_SECONDS = 120  # long enough for a cluster that starts workers on demand


class Cluster(AbstractContextManager["Cluster"]):
    """Has the same interface as Pool. Leaving its `with` block cancels its tasks, and leaves the cluster running."""

    def __init__(self, address: str) -> None:
        self._address = address
        if not address.strip():  # without an address, Dask would use a configured one or start a cluster
            raise self._error("must be a scheduler's address, as in tcp://127.0.0.1:8786")
        try:
            from distributed import Client
        except ImportError:
            raise self._error("needs Dask; install it with: pip install 'dask[distributed]'") from None
        logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs a traceback for each failed connection
        logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise self._error(f"no Dask scheduler answers there: {error}") from None

    def __exit__(self, *error: object) -> None:
        with suppress(OSError, CancelledError):  # the scheduler may be lost
            self._client.close(timeout=CONNECT_SECONDS)

    def run(self, configs: Mapping[str, Plain]) -> Outcomes:
        try:
            yield from self._outcomes(configs)
        except ConfigError:
            raise
        except (Exception, CancelledError) as error:
            if isinstance(error, OSError | CancelledError) or self._client.status != "running":
                problem = "the connection to the scheduler was lost"
            else:
                detail = f"{type(error).__name__}: {' '.join(str(error).split())}"
                problem = f"the cluster failed ({detail}). Its scheduler and workers need npusim {__version__}"
            raise self._error(f"{problem}. Finished points are kept, and the same command resumes") from None

    def _outcomes(self, configs: Mapping[str, Plain]) -> Outcomes:
        from distributed import KilledWorker

        done: SimpleQueue[Any] = SimpleQueue()
        futures = self._client.map(run_alone, list(configs.values()), version=__version__, pure=False)
        names = dict(zip(futures, configs, strict=True))
        for future in futures:
            future.add_done_callback(done.put)
        for _ in futures:
            future = self._next_finished(done)
            try:
                outcome = future.result(timeout=ANSWER_SECONDS)
            except KilledWorker:
                outcome = Outcome("crashed", "its Dask worker died on every attempt", {})
            yield names[future], outcome

    def _next_finished(self, done: SimpleQueue[Any]) -> Any:
        last_seen_worker = time.monotonic()
        while True:
            try:
                return done.get(timeout=1)
            except Empty:
                if self._client.nthreads(callback_timeout=ANSWER_SECONDS):
                    last_seen_worker = time.monotonic()
                elif time.monotonic() - last_seen_worker > NO_WORKERS_SECONDS:
                    problem = f"has had no workers for {NO_WORKERS_SECONDS} s; start some, and the same command resumes"
                    raise self._error(problem) from None

    def _error(self, problem: str) -> ConfigError:
        return ConfigError(problem, value=self._address, place="--dask")
