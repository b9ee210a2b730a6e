"""Draws docs/overlap.png, for the README, and docs/timeline.png. Both show a run of `fa_chunked_prefill`."""

from pathlib import Path

from matplotlib.figure import Figure

from npusim.api import Result, run_config
from npusim.report.activity import Activity, Window, launches_of
from npusim.report.lanes_plot import Painter

DOCS = Path(__file__).parent.parent / "docs"
ROWS = {("cube0", "M"): "cube core", ("vector0.0", "V"): "vector core 0", ("vector0.1", "V"): "vector core 1"}
FIRST_CALL, LAST_CALL = 5, 11  # of the cube's stages, where the pipeline is full


def overlap(result: Result) -> Figure:
    """The three lanes of the timeline that compute, for a few blocks."""
    activity = Activity(trace := result._trace)
    lanes = [number for number, lane in enumerate(trace.lanes) if (lane.core, lane.pipe) in ROWS]
    calls = activity.stage_calls(lanes[0], activity.whole)
    painter = Painter(activity, launches_of(trace, result.summary), marks_path=False)
    figure = Figure((9, 2.3), dpi=160, layout="constrained")
    window = Window(calls[FIRST_CALL].start_us - 0.2, calls[LAST_CALL].start_us - 0.05)
    rows = painter.pipes(axes := figure.subplots(), lanes, window)
    axes.set_yticks(list(rows.values()), list(ROWS.values()), fontsize=9)
    axes.set_title("The cube core works on QK of the next block while the vector cores do a softmax", fontsize=11)
    axes.set_xlabel("time (µs)", fontsize=9)
    entries = painter.legend_entries()
    figure.legend(entries, entries.values(), loc="outside lower center", ncols=len(entries), frameon=False, fontsize=9)
    return figure


if __name__ == "__main__":
    run = run_config("fa_chunked_prefill", ["simulation.numerics=false"])
    overlap(run).savefig(DOCS / "overlap.png")
    run.plot_timeline().savefig(DOCS / "timeline.png")
