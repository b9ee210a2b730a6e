"""Simulates configs on a Dask cluster that is already running."""

import time
from collections.abc import Mapping
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager
from queue import Empty, SimpleQueue
from typing import Any

from npusim.errors import ConfigError
from npusim.explore.workers import Outcome, Outcomes, Plain, run_alone
from npusim.version import __version__

CONNECT_SECONDS = 10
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
        try:
            self._client: Any = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise self._error(f"no Dask scheduler answers there: {error}") from None

    def __exit__(self, *error: object) -> None:
        self._client.close()

    def run(self, configs: Mapping[str, Plain]) -> Outcomes:
        from distributed import KilledWorker

        done: SimpleQueue[Any] = SimpleQueue()
        futures = self._client.map(run_alone, list(configs.values()), version=__version__, pure=False)
        names = dict(zip(futures, configs, strict=True))
        for future in futures:
            future.add_done_callback(done.put)
        for _ in futures:
            try:
                future = self._next_finished(done)
                outcome = future.result()
            except KilledWorker:
                outcome = Outcome("crashed", "its Dask worker died on every attempt", {})
            except ConfigError:
                raise
            except (Exception, CancelledError) as error:
                raise self._error(
                    f"the cluster failed ({type(error).__name__}: {error}). Its scheduler and workers need "
                    f"npusim {__version__}. Finished points are kept, and the same command resumes"
                ) from None
            yield names[future], outcome

    def _next_finished(self, done: SimpleQueue[Any]) -> Any:
        last_seen_worker = time.monotonic()
        while True:
            try:
                return done.get(timeout=1)
            except Empty:
                if self._client.nthreads():
                    last_seen_worker = time.monotonic()
                elif time.monotonic() - last_seen_worker > NO_WORKERS_SECONDS:
                    problem = f"has had no workers for {NO_WORKERS_SECONDS} s; start some, and the same command resumes"
                    raise self._error(problem) from None

    def _error(self, problem: str) -> ConfigError:
        return ConfigError(problem, value=self._address, place="--dask")
