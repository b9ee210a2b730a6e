"""A run as HTML: a whole page that needs no network, or a part of one for a notebook."""

import base64
import io
import json
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np

from npusim.analysis.limits import Roofline, roofline
from npusim.errors import Finding
from npusim.observe.trace import Trace
from npusim.report.explanation import explanation
from npusim.report.terminal import problem, summary_rows
from npusim.report.text import printable, title

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ROOF_COLOURS = {"HBM": "#D55E00", "L2": "#0072B2"}


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("npusim.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,  # markup is a subclass
        trim_blocks=True,
        lstrip_blocks=True,
    )


def page(summary: dict[str, Any], trace: Trace | None) -> str:
    pictures = {name: _png(figure) for name, figure in _figures(summary, trace)}
    config = json.dumps(summary["config"], indent=2, ensure_ascii=False)
    return _templates().get_template("page.html").render(_contents(summary), pictures=pictures, config=config)


def card(summary: dict[str, Any]) -> str:
    return _templates().get_template("card.html").render(_contents(summary))


def _contents(summary: dict[str, Any]) -> dict[str, Any]:
    sections = explanation(summary)
    return {
        "title": title(summary),
        "problem": problem(summary["config"]),
        "version": summary["npusim_version"],
        "facts": [(heading, str(text)) for heading, text in summary_rows(summary, ascii_only=False)]
        + [("Warning", sentence) for sentence in summary.get("warnings", ())],
        "findings": [Finding.from_dict(finding) for finding in summary["findings"]],
        "verdict": sections[:1],
        "details": sections[1:],
    }


def _figures(summary: dict[str, Any], trace: Trace | None) -> Iterator[tuple[str, "Figure"]]:
    from npusim.report.buffers_plot import plot_buffers
    from npusim.report.timeline import plot_timeline

    if trace and trace.lanes:
        yield "Timeline", plot_timeline(trace, summary, None, None, None, critical_path=bool(len(trace.path)))
    if summary.get("allocations"):
        yield "Buffers", plot_buffers(summary)
    if summary["cycles"] and (roof := roofline(summary)).tflops and any(each.gb_per_s for each in roof.levels):
        yield "Roofline", _plot_roofline(roof)


def _plot_roofline(roof: Roofline) -> "Figure":
    """Each level of memory has a roof, and a point for the kernel in the same colour."""
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.6), dpi=110, layout="constrained")
    axes = figure.subplots()
    levels = [level for level in roof.levels if level.gb_per_s]
    marks = [each for level in levels for each in (roof.flops_per_byte(level), roof.ridge_flops_per_byte(level))]
    for level in levels:
        ours, ridge, colour = roof.flops_per_byte(level), roof.ridge_flops_per_byte(level), _ROOF_COLOURS[level.name]
        corners = np.array([min(marks) / 8, ridge, max(marks) * 8])
        label = f"{level.name}: {level.peak_gb_per_s:,.0f} GB/s"
        axes.loglog(corners, np.minimum(corners / ridge, 1) * roof.peak_tflops, color=colour, label=label)
        axes.loglog([ours, ours], [roof.tflops, roof.roof_tflops(level)], ":", color=colour)
        axes.loglog(ours, roof.tflops, "o", color=colour)
    axes.set(xlabel="useful FLOP per byte of traffic", ylabel="TFLOPS")
    axes.set_title(f"This kernel: {roof.tflops:,.1f} of {roof.peak_tflops:,.0f} TFLOPS", fontsize=10)
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", frameon=False)
    return figure


def _png(figure: "Figure") -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return base64.b64encode(picture.getvalue()).decode()
