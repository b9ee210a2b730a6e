"""Shows the progress of a long command on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any

from npusim.run.execution import Progress

_QUIET_SECONDS = 0.7
_LOG_EVERY_SECONDS = 5


@contextmanager
def progress_bar(keep_stdout: bool = False) -> Iterator[Progress]:
    """A bar with the time left. It appears only on a terminal, and only once a run has taken a while.

    Unless `keep_stdout`, what a user's kernel prints goes to standard error, so that the command's output stays clean.
    """
    started = time.monotonic()
    bar: Any = None

    def report(doing: str, share: float | None) -> None:
        nonlocal bar
        # A phase that cannot measure its progress reports only once, so it is shown without delay.
        if not sys.stderr.isatty() or (not bar and share is not None and time.monotonic() - started < _QUIET_SECONDS):
            return
        bar = bar or stack.enter_context(_new_bar())
        if [task.description for task in bar.tasks] != [doing]:
            for task in bar.task_ids:
                bar.remove_task(task)
            bar.add_task(doing, total=None if share is None else 1, completed=share or 0)
        bar.update(bar.task_ids[0], completed=share)

    with redirect_stdout(sys.stdout if keep_stdout else sys.stderr), ExitStack() as stack:
        yield report


@contextmanager
def counted_progress(doing: str) -> Iterator[Callable[[int, int], None]]:
    """Counts finished runs: as a bar on a terminal, and otherwise as a line every few seconds."""
    logged = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal logged
        bar(f"{doing}, {total} runs" if done else "starting", done / total if done else None)
        if not sys.stderr.isatty() and time.monotonic() - logged > _LOG_EVERY_SECONDS:
            print(f"{doing}: {done} of {total} runs done", file=sys.stderr, flush=True)
            logged = time.monotonic()

    with progress_bar() as bar:
        yield report


def _new_bar() -> Any:
    from rich import console, progress

    columns = progress.TextColumn("{task.description}"), progress.BarColumn(), progress.TaskProgressColumn()
    left = progress.TimeRemainingColumn(), progress.TextColumn("left")
    return progress.Progress(*columns, *left, console=console.Console(stderr=True), transient=True)
