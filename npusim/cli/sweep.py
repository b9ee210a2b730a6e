"""`sweep`."""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from npusim.cli.progress import progress_bar
from npusim.errors import ConfigError
from npusim.report.text import columns, printable
from npusim.run.bundled import expanded

if TYPE_CHECKING:
    from npusim.explore.sweep import Row

_ROWS_SHOWN, _VALUE_CHARACTERS = 40, 36
_LOG_EVERY_SECONDS = 5

ConfigArgument = Annotated[str, typer.Argument(help="A YAML or JSON file, or a name from `npusim list`.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a key, as in kernel.kv_len=4096.")
]
Jobs = Annotated[
    int | None, typer.Option(min=1, max=1024, metavar="N", help="Processes to run; by default one for each CPU core.")
]


def sweep(
    config: ConfigArgument,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="For results.csv and the plot.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,C", help="A key and its values. Several give the cross product."),
    ] = None,
    points: Annotated[Path | None, typer.Option(metavar="FILE.jsonl", help="One JSON object of keys a line.")] = None,
    settings: Settings = None,
    jobs: Jobs = None,
    dask: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")] = None,
) -> None:
    """Time a config at many points. Run it again to resume.

    Values and race checks are off, unless --set simulation.numerics=true or simulation.hazards=true asks for them.
    """
    from npusim.explore import journal, overrides
    from npusim.explore.cluster import Cluster
    from npusim.explore.sweep import Sweep
    from npusim.explore.workers import Pool

    if jobs and dask is not None:
        raise ConfigError("cannot go with --dask, whose cluster has its own workers", value=jobs, place="--jobs")
    wanted = overrides.combined(vary or [], points)
    plan, out = Sweep(config, wanted, settings or []), expanded(out)
    try:
        with Pool(jobs) if dask is None else Cluster(dask) as workers, counted_progress("sweeping") as progress:
            plan.run(out, workers, progress)
    except KeyboardInterrupt:
        print(f"Stopped after {len(plan.rows)} of {len(wanted)} points. The same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None
    statuses = Counter(row.outcome.status for row in plan.rows)
    tally = ", ".join(f"{count} {status}" for status, count in statuses.items())
    reused = f" ({plan.reused} from an earlier run)" if plan.reused else ""
    files = ", ".join(name for name in (journal.TABLE, journal.PLOT) if (out / name).exists())
    print(_table(plan.rows))
    print(printable(f"\n{len(wanted)} point{'s' * (len(wanted) > 1)}{reused}: {tally}. Saved in {out}: {files}"))
    raise typer.Exit(0 if statuses["ok"] else 2 if set(statuses) == {"invalid"} else 1)


@contextmanager
def counted_progress(doing: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and in a log a line now and then."""
    logged = time.monotonic()

    def report(done: int, total: int) -> None:
        nonlocal logged
        bar(f"{doing}, {total} runs" if done else "starting", done / total if done else None)
        if not sys.stderr.isatty() and time.monotonic() - logged > _LOG_EVERY_SECONDS:
            print(f"{doing}: {done} of {total} runs done", file=sys.stderr, flush=True)
            logged = time.monotonic()

    with progress_bar() as bar:
        yield report


def _table(rows: "Sequence[Row]") -> str:
    from npusim.explore.sweep import shown, varied_keys

    def brief(text: str) -> str:
        return text if len(text) <= _VALUE_CHARACTERS else f"{text[: _VALUE_CHARACTERS - 3]}..."

    keys = varied_keys(rows)
    lines = [[*keys, "status", "time_us", ""]]
    for values, (status, reason, figures) in rows[:_ROWS_SHOWN]:
        time_us = f"{figures['time_us']:,.2f}" if figures.get("time_us") is not None else ""
        remark = "estimated" if figures.get("estimated") else reason.partition("\n")[0]
        lines.append([*(brief(shown(values.get(key))) for key in keys), status, time_us, remark])
    more = f"\nand {len(rows) - _ROWS_SHOWN} more" if len(rows) > _ROWS_SHOWN else ""
    return columns("<" * len(keys) + "<><", lines) + more
