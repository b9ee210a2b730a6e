"""Draws the whole chip: a row for the busiest pipe of each core, and the launches."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb

from npusim.isa.dtypes import Array
from npusim.report.activity import WAIT, Launch, Window
from npusim.report.lanes_plot import PIXELS, Painter, first_that_fits
from npusim.report.path_plot import draw_marks
from npusim.report.text import printable
from npusim.targets.target import Ratio

LAUNCH_COLOUR = "#F3EEE2"
_NOUNS = {"control": "AI CPU", "cta": "CTA"}  # of the kinds that are not called "<kind> core"
# Heights in inches: of the line of text above a block of rows, of a row, and the limits for a block.
_HEADING, _ROW, _LEAST_BLOCK, _ALL_BLOCKS = 0.19, 0.028, 0.2, 2.0
_IDLE_SHARE = 0.005  # a core with no task still runs a few scalar instructions
_TEXT: dict[str, Any] = {"fontsize": 8, "parse_math": False, "in_layout": False}


class Overview:
    """A block has the cores of one kind on one rank. Each launch shows the pipes that are busiest in it."""

    def __init__(self, painter: Painter, ratios: Mapping[str, Ratio]) -> None:
        self.painter, self.activity = painter, painter.activity
        self.lanes, self.launches = painter.trace.lanes, painter.launches
        self.purposes = {(kind, pipe): " ".join(label.split()[2:]) for kind, pipe, label in ratios.values()}
        self.blocks: dict[tuple[int, str], dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for number, lane in enumerate(self.lanes):
            if lane.kind != "link":
                self.blocks[lane.rank, lane.kind][lane.core].append(number)
        wanted = np.array([len(cores) * _ROW for cores in self.blocks.values()])
        self.heights = np.maximum(wanted * min(1, _ALL_BLOCKS / wanted.sum()), _LEAST_BLOCK)
        self.inches = float((self.heights + _HEADING).sum()) + _HEADING * (len(self.launches) > 1)

    def draw(self, axes: Axes, window: Window) -> None:
        several_ranks = len({rank for rank, _ in self.blocks}) > 1
        bottom, ticks, rows = _HEADING * (len(self.launches) > 1), [], dict[int, float]()
        for ((rank, kind), cores), height in zip(self.blocks.items(), self.heights.tolist(), strict=True):
            top, bottom = bottom + _HEADING, bottom + _HEADING + height
            self._block(axes, kind, list(cores.values()), top, bottom, window)
            count = f"{len(cores)} {_NOUNS.get(kind, f'{kind} core')}{'s' * (len(cores) > 1)}"
            ticks.append(((top + bottom) / 2, f"rank{rank}: {count}" if several_ranks else count))
            for row, lanes in enumerate(cores.values()):
                rows |= dict.fromkeys(lanes, top + (row + 0.5) / len(cores) * height)
        if self.painter.marks_path:
            draw_marks(axes, self.painter.trace, rows, window, width=2)
        shade_launches(axes, self.launches)
        self._name_launches(axes, bottom, window)
        axes.set(xlim=window, ylim=(bottom + 0.03, 0))
        axes.set_yticks([y for y, _ in ticks], [text for _, text in ticks])
        axes.set_title("Whole chip: a row for the busiest pipe of each core", loc="left", fontsize=10)
        axes.tick_params(labelsize=8)
        axes.tick_params(axis="y", length=0)

    def _block(self, axes: Axes, kind: str, cores: list[list[int]], top: float, bottom: float, window: Window) -> None:
        whole = self.activity.whole
        edges_us = [us for each in self.launches for us in (each.started_us, each.end_us)]
        middles_us = (np.arange(PIXELS) + 0.5) / PIXELS * whole.end_us
        launch_at = np.searchsorted([each.start_us for each in self.launches], middles_us, "right") - 1
        image = np.ones((len(cores), PIXELS, 3), np.float32)
        shown: list[list[tuple[str, float]]] = [[] for _ in self.launches]
        for row, lanes in zip(image, cores, strict=True):
            busy = np.array([self.activity.busy_shares(lane, edges_us)[::2] for lane in lanes])
            busiest = np.array(lanes)[busy.argmax(axis=0)]
            for lane in set(busiest.tolist()):
                row -= self._ink(lane) * (busiest[launch_at] == lane)[:, None]
            for of_launch, lane, share in zip(shown, busiest, busy.max(axis=0), strict=True):
                of_launch += [(self.lanes[lane].pipe, share)] * bool(share)
        blending = "antialiased" if len(cores) * _ROW > 2 * (bottom - top) else "nearest"  # more rows than pixels
        axes.imshow(image.clip(0, 1), aspect="auto", extent=(*whole, bottom, top), interpolation=blending)
        for launch, pipes in zip(self.launches, shown, strict=True):
            text = first_that_fits(self._headings(kind, pipes), launch.end_us - launch.started_us, window)
            axes.text(launch.started_us, top - 0.015, text, va="bottom", **_TEXT)

    def _ink(self, lane: int) -> Array:
        """What the lane's work takes away from white, in each pixel."""
        ink = np.zeros((PIXELS, 3))
        for kind, share in self.activity.shares(lane, self.activity.whole, PIXELS).items():
            if kind != WAIT:
                ink += share[:, None] * (1 - np.array(to_rgb(self.painter.colours[kind])))
                self.painter.drawn.add(kind)
        return ink

    def _headings(self, kind: str, shown: list[tuple[str, float]]) -> list[str]:
        """Which pipes a block shows, and how busy they are: at length, and then more briefly."""
        full, brief, working = [], [], [each for each in shown if each[1] >= _IDLE_SHARE]
        for pipe, cores in Counter(pipe for pipe, _ in working).most_common(3):
            share = np.mean([share for each, share in working if each == pipe])
            purpose = f" ({self.purposes[kind, pipe]})" if (kind, pipe) in self.purposes else ""
            full.append(f"{pipe}{purpose}{f' on {cores} of them' * (cores < len(shown))}: {share:.0%} busy")
            brief.append(f"{pipe} {share:.0%}")
        if idle := len(shown) - len(working):
            full.append(f"{idle} of them are idle" if working else "idle")
        return [";  ".join(full), ", ".join(brief), *brief[:1]]

    def _name_launches(self, axes: Axes, height: float, window: Window) -> None:
        for name, start_us, started_us, end_us in self.launches:
            if len(self.launches) > 1:
                texts = [f" {printable(name)}: {end_us - start_us:,.1f} µs", f" {printable(name)}"]
                axes.text(
                    start_us, 0.03, first_that_fits(texts, end_us - start_us, window), va="top", weight="bold", **_TEXT
                )
            text = f"launch, {started_us - start_us:.1f} µs"
            if first_that_fits([text], started_us - start_us, window):
                axes.text((start_us + started_us) / 2, height / 2, text, ha="center", va="center", **_TEXT)
            elif first_that_fits(["x"], started_us - start_us, window):
                axes.text((start_us + started_us) / 2, height / 2, text, ha="center", va="center", rotation=90, **_TEXT)


def shade_launches(axes: Axes, launches: Sequence[Launch]) -> None:
    """Shades the time from the start of each launch until its first core begins."""
    for number, launch in enumerate(launches):
        axes.axvspan(launch.start_us, launch.started_us, facecolor=LAUNCH_COLOUR, linewidth=0, zorder=0.5)
        if number:
            axes.axvline(launch.start_us, color="0.3", linewidth=0.7)
