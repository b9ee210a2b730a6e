"""A progress bar with the time left. It appears on a terminal only, once a run has taken a while."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from npusim.run.execution import Progress

_QUIET_SECONDS = 0.7


@contextmanager
def progress_bar() -> Iterator[Progress]:
    started = time.monotonic()
    bar: Any = None
    phase = ""

    def report(doing: str, share: float | None) -> None:
        nonlocal bar, phase
        # A phase that cannot report its share will not call again, so it is shown at once.
        if not sys.stderr.isatty() or (not bar and share is not None and time.monotonic() - started < _QUIET_SECONDS):
            return
        bar = bar or stack.enter_context(_new_bar())
        if doing != phase:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(phase := doing, total=None if share is None else 1, completed=share or 0)
        bar.update(bar.task_ids[0], completed=share)

    with ExitStack() as stack:
        yield report


def _new_bar() -> Any:
    from rich import console, progress

    columns = progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TaskProgressColumn()
    left = progress.TimeRemainingColumn(), progress.TextColumn("left")
    return progress.Progress(*columns, *left, console=console.Console(stderr=True), transient=True)
