"""The command `tune`."""

import io
import os
from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from npusim.cli.options import ConfigArgument, Jobs, Settings, print_warnings
from npusim.cli.progress import counted_progress
from npusim.errors import ConfigError
from npusim.files import require_writable, write_file
from npusim.report.text import columns, printable
from npusim.run.bundled import expanded

if TYPE_CHECKING:
    from npusim.explore.tune import Trial, Tuning

_HEADER = b"# Written by npusim tune"
_MAX_BEST_SHOWN = 5


def tune(
    config: ConfigArgument,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", metavar="BEST.yaml", help="Write the config with the best schedule.")
    ] = None,
    settings: Settings = None,
    budget: Annotated[int, typer.Option(min=2, metavar="N", help="Simulate at most N schedules.")] = 60,
    jobs: Jobs = None,
) -> None:
    """Search for the fastest schedule, and check it with values and race checks on.

    A schedule key that --set names is held at that value.
    """
    from npusim.explore.tune import Tuning
    from npusim.explore.workers import Pool

    if out:
        _require_replaceable(out := expanded(out))
    tuning = Tuning(config, settings or [])
    with Pool(jobs) as pool, counted_progress("tuning") as progress:
        tuning.search(pool, budget, progress)
        if not tuning.ranked and tuning.given.dropped:
            raise ConfigError(f"no schedule can run. The config's own schedule: {tuning.given.outcome.reason}")
        winner = tuning.winner(pool)
    print("\n\n".join(filter(None, _report(tuning, winner))))
    print_warnings((winner or tuning.given).outcome.figures.get("warnings", ()))
    if winner is None:
        if tuning.ranked and (check := tuning.ranked[0].check) and check.status == "invalid":
            raise ConfigError(f"the fastest schedule cannot be checked, so nothing is written: {check.reason}")
        raise typer.Exit(1)
    if out:
        _require_replaceable(out)
        write_file(out, _as_yaml(tuning.written(winner.schedule)))
        print(printable(f"\nWrote {out}. Run it with: npusim run {out}"))


def _require_replaceable(out: Path) -> None:
    require_writable(out)
    if os.path.isfile(out) and os.access(out, os.R_OK):
        with out.open("rb") as file:
            if file.read(len(_HEADER)) not in (_HEADER, b""):
                raise ConfigError("exists, and tune did not write it; choose another file with -o", place=str(out))


def _as_yaml(config: dict[str, Any]) -> bytes:
    from ruamel.yaml import YAML
    from ruamel.yaml.comments import CommentedMap

    yaml, text = YAML(pure=True), io.BytesIO()
    yaml.default_flow_style = None
    config = {"format": 1} | config
    config["kernel"] = config["kernel"] | {"schedule": CommentedMap(config["kernel"]["schedule"])}
    config["kernel"]["schedule"].fa.set_block_style()
    yaml.dump(config, text)
    return _HEADER + b": the fastest schedule that it found for this problem and chip\n" + text.getvalue()


def _report(tuning: "Tuning", winner: "Trial | None") -> Iterator[str]:
    trials = tuning.trials.values()
    dropped = sum(trial.dropped for trial in trials)
    extent = "That is the whole space" if tuning.complete else "--budget raises the limit"
    yield (
        f"Simulated {tuning.runs} schedules from a space of {tuning.size:,} combinations, and dropped {dropped} "
        f"that are illegal or do not fit the buffers. {extent}."
    )
    yield _table(tuning)
    failed = Counter(t.outcome.reason.partition("\n")[0] for t in trials if t.outcome.status != "ok" and not t.dropped)
    notes = [f"Left out {count} that failed: {reason}" for reason, count in failed.most_common(3)]
    for rank, trial in enumerate(tuning.ranked, 1):
        if trial.check and trial is not winner:
            notes.append(f"Schedule {rank} is rejected. With values and race checks on: {trial.check.reason}")
    yield printable("\n".join(notes))
    yield printable("\n".join(_verdict(tuning, winner))) if winner else "No schedule passed."


def _table(tuning: "Tuning") -> str:
    from npusim.explore.sweep_rows import shown

    ranked, default = tuning.ranked, tuning.default
    marks = {tuning.given: "your config", default: "default"}
    rows = [["", "time_us", "speed-up", *tuning.space, ""]]
    # Schedules with equal times differ only in keys that do not matter here, so only the first is shown.
    distinct = [next(equals) for _, equals in groupby(ranked, lambda trial: trial.time_us)][:_MAX_BEST_SHOWN]
    listed = dict.fromkeys([*distinct, *(trial for trial in ranked if trial.check), default, tuning.given])
    for trial in sorted(listed, key=lambda trial: trial.time_us):
        timed = trial.outcome.status == "ok"
        rows.append(
            [
                str(ranked.index(trial) + 1) if trial in ranked else "",
                f"{trial.time_us:,.2f}" if timed else trial.outcome.status,
                f"{default.time_us / trial.time_us:.3f}x" if timed and default.outcome.status == "ok" else "",
                *(shown(trial.schedule.get(key)) for key in tuning.space),
                marks.get(trial, ""),
            ]
        )
    return columns(">" * (len(rows[0]) - 1) + "<", *rows)


def _verdict(tuning: "Tuning", winner: "Trial") -> Iterator[str]:
    assert winner.check
    values = "its values are right" if winner.check.figures["numerics_passed"] else "its values have no reference"
    yield f"Schedule {tuning.ranked.index(winner) + 1} was run again with checks on: {values}, and it has no race."
    if tuning.default.outcome.status != "ok":
        yield f"The default schedule does not run: {tuning.default.outcome.reason}"
    elif (gain := 1 - winner.time_us / tuning.default.time_us) <= 0:
        yield "Nothing that was tried and passed is faster than the default."
    else:
        yield f"It takes {gain:.1%} less time than the default."
        yield _weighed(gain, tuning.default.outcome.figures["evidence"])
    yield f"Accuracy: {winner.outcome.figures['validation']}."


def _weighed(gain: float, evidence: dict[str, Any]) -> str:
    if not evidence["rows"]:
        return "The model has no validated error for this kernel and chip, so the gain may not show on silicon."
    kernels = "this kernel" if evidence["level"] == "same_schedule" else "related kernels"
    percent, rows = evidence["mean_error_percent"], evidence["rows"]
    error = f"the model's validated error: {percent:.1f}%, the mean over {rows} timings of {kernels}"
    if 100 * gain < percent:
        return f"That is smaller than {error}. It may not show on silicon."
    return f"That is larger than {error}."
