"""The command `sweep`."""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from npusim.cli.options import ConfigArgument, Jobs, Settings, print_warnings
from npusim.cli.progress import counted_progress
from npusim.errors import ConfigError
from npusim.report.text import columns, printable
from npusim.run.bundled import expanded

if TYPE_CHECKING:
    from npusim.explore.sweep_rows import Row

_MAX_ROWS, _MAX_VALUE_CHARACTERS = 40, 36


def sweep(
    config: ConfigArgument,
    out: Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="For results.csv and the plot.")],
    vary: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,C", help="A key and its values. Several give the cross product."),
    ] = None,
    points: Annotated[Path | None, typer.Option(metavar="FILE", help="A CSV, or one JSON object per line.")] = None,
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
        raise ConfigError("cannot be used with --dask, whose cluster has its own workers", value=jobs, place="--jobs")
    wanted = overrides.combined(vary or [], points and expanded(points), print_warnings)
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
    print_warnings(sentence for row in plan.rows for sentence in row.outcome.figures.get("warnings", ()))
    raise typer.Exit(0 if statuses["ok"] else 2 if set(statuses) == {"invalid"} else 1)


def _table(rows: "Sequence[Row]") -> str:
    from npusim.explore.sweep_rows import shown, varied_keys

    def brief(text: str) -> str:
        return text if len(text) <= _MAX_VALUE_CHARACTERS else f"{text[: _MAX_VALUE_CHARACTERS - 3]}..."

    keys = varied_keys(rows)
    lines = [[*keys, "status", "time_us", ""]]
    for values, (status, reason, figures) in rows[:_MAX_ROWS]:
        time_us = f"{figures['time_us']:,.2f}" if figures.get("time_us") is not None else ""
        remark = "estimated" if figures.get("estimated") else reason.partition("\n")[0]
        lines.append([*(brief(shown(values.get(key))) for key in keys), status, time_us, remark])
    more = f"\nand {len(rows) - _MAX_ROWS} more" if len(rows) > _MAX_ROWS else ""
    return columns("<" * len(keys) + "<><", *lines) + more
