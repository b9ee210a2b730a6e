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
    from npusim.report.timeline import plot_timeline

    if trace and trace.lanes:
        yield "Timeline", plot_timeline(trace, summary, None, None, None, critical_path=bool(len(trace.path)))
    if summary["cycles"] and not summary["estimated"] and (roof := roofline(summary)).tflops and roof.hbm_gb_per_s:
        yield "Roofline", _plot_roofline(roof)


def _plot_roofline(roof: Roofline) -> "Figure":
    from matplotlib.figure import Figure

    figure = Figure((6.4, 3.6), dpi=110, layout="constrained")
    axes = figure.subplots()
    ours, ridge = roof.flops_per_byte, roof.ridge_flops_per_byte
    corners = np.array([min(ours, ridge) / 8, ridge, max(ours, ridge) * 8])
    label = f"{roof.peak_hbm_gb_per_s:,.0f} GB/s of HBM, {roof.peak_tflops:,.0f} TFLOPS"
    axes.loglog(corners, np.minimum(corners / ridge, 1) * roof.peak_tflops, color="0.3", label=label)
    axes.loglog([ours, ours], [roof.tflops, roof.roof_tflops], ":", color="#D55E00")
    axes.loglog(ours, roof.tflops, "o", color="#D55E00", label=f"this kernel: {roof.tflops:,.1f} TFLOPS")
    axes.set(xlabel="useful FLOP per byte of HBM traffic", ylabel="TFLOPS")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", frameon=False)
    return figure


def _png(figure: "Figure") -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return base64.b64encode(picture.getvalue()).decode()
