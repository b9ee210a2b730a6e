"""The summary and the explanation of a run, for a terminal."""

import reprlib
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from npusim.errors import Finding
from npusim.kernels import ASCEND_C
from npusim.report.sections import Cell, Section
from npusim.report.text import columns, printable, several_launches, size, title
from npusim.targets import family_of_run

_BAR_CELLS = 24
_LAUNCHES_SHOWN = 16


def print_summary(console: Console, summary: dict[str, Any]) -> None:
    _print_head(console, summary, summary_rows(summary, ascii_only=console.options.ascii_only))
    for key, stream in (("stdout", "output"), ("stderr", "standard error")):
        if text := summary.get("program", {}).get(key, "").rstrip():
            console.print(Text.assemble("\n", (f"The program's {stream}:\n", "bold"), printable(text)), soft_wrap=True)
    _print_findings(console, summary)


def print_explanation(console: Console, summary: dict[str, Any], sections: Iterable[Section]) -> None:
    rows = summary_rows(summary, ascii_only=console.options.ascii_only)
    _print_head(console, summary, (row for row in rows if row[0] in ("Time", "Accuracy")))
    print_sections(console, sections)
    _print_findings(console, summary)


def print_sections(console: Console, sections: Iterable[Section]) -> None:
    def shown(cell: Cell) -> Text:
        if isinstance(cell, str):
            return Text(printable(cell))
        return Text.assemble(f"{cell:6.1%} ", _bar(cell, _BAR_CELLS // 2, console.options.ascii_only))

    for section in sections:
        console.print(Text.assemble("\n", (printable(section.title), "bold")))
        table = Table(box=None, pad_edge=False, header_style="dim")
        for heading, align in zip(section.headings, section.align, strict=True):
            table.add_column(heading, justify="right" if align == ">" else "left", overflow="fold")
        for row in section.rows:
            table.add_row(*map(shown, row))
        if section.rows:
            _print_table(console, table)
        for sentence in section.sentences:
            console.print(Text(printable(sentence), "dim" if section.rows else ""))


def _print_head(console: Console, summary: dict[str, Any], rows: Iterable[tuple[str, str | Text]]) -> None:
    config = summary["config"]
    chip, family = config["hardware"], family_of_run(summary)
    cores = f"{chip[family.groups_key]} {family.compute[0].noun}s"
    console.print(Text.assemble((title(summary), "bold"), f": {cores}, {chip['clock_mhz']:g} MHz"))
    console.print(Text(printable(problem(config)), "dim"), end="\n\n")
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for heading, text in rows:
        table.add_row(heading, text if isinstance(text, Text) else Text(printable(text)))
    _print_table(console, table)


def _print_table(console: Console, table: Table) -> None:
    """Without the spaces that would pad each line."""
    for line in console.render_lines(table, pad=False):
        row = Text.assemble(*((segment.text, segment.style or "") for segment in line))
        row.rstrip()
        console.print(row)


def _print_findings(console: Console, summary: dict[str, Any]) -> None:
    for sentence in summary.get("warnings", ()):
        console.print(Text.assemble("\n", ("warning: ", "bold yellow"), printable(sentence)), soft_wrap=True)
    for stored in summary["findings"]:
        finding = Finding.from_dict(stored)
        colour = "bold red" if finding.severity == "error" else "bold yellow"
        console.print(Text.assemble("\n", (f"{finding.severity}: ", colour), printable(finding)), soft_wrap=True)


_NO_EFFECT = {"tensor_parallel": 1, "lse_base": "e", "page_layout": "nhd"} | {f"{name}_scale": 1 for name in "qkvo"}


def problem(config: dict[str, Any]) -> str:
    """A line for each kernel."""
    lines = [f"{each['name']}: {PurePath(each['type']).name} {_keys(each)}" for each in config.get("kernels", ())]
    return "\n".join(lines) or _keys(config["kernel"])


def _keys(kernel: dict[str, Any]) -> str:
    hidden = ("name", "type", "from", "schedule", "assumptions")
    shown = {key: value for key, value in kernel.items() if key not in hidden and value}
    if kernel.get("type") == ASCEND_C:
        macros = [f"{name}={value}" for name, value in kernel["defines"].items()]
        entry = [f"entry={kernel['entry']} blocks={kernel['blocks']}"] * bool(kernel["entry"])
        argv = ["--", *map(str, kernel["argv"])] * bool(kernel["argv"])
        return " ".join([*(PurePath(each).name for each in kernel["sources"]), *macros, *entry, *argv])
    shown = {key: value for key, value in shown.items() if value != _NO_EFFECT.get(key)}
    words = {key: f"{value:.4g}" if isinstance(value, float) else value for key, value in shown.items()}
    # A list of mappings is too long for a heading, so it is counted.
    words |= {key: len(value) for key, value in shown.items() if isinstance(value, list) and isinstance(value[0], dict)}
    return " ".join(
        f"{key}={reprlib.repr(value).replace(' ', '') if isinstance(value, list) else value}"
        for key, value in words.items()
    )


def summary_rows(summary: dict[str, Any], ascii_only: bool) -> Iterator[tuple[str, str | Text]]:
    if summary["time_us"] is None:
        why = "no kernel was launched" if summary.get("launches") == [] else "the kernel did not finish"
        yield "Time", Text(f"none: {why}", "bold red")
        return
    estimated = ", estimated" if summary["estimated"] else ""
    yield (
        "Time",
        Text.assemble((f"{summary['time_us']:,.2f} us", "bold"), f" ({summary['cycles']:,} cycles{estimated})"),
    )
    if launches := several_launches(summary):
        yield "Launches", _launches(launches, summary["time_us"])
    if sampling := summary.get("sampling"):
        yield "Sampling", sampling
    if summary["tflops"]:
        yield "Rate", f"{summary['tflops']:.1f} TFLOPS, {summary['peak_fraction']:.1%} of peak"
    about = "about " * summary["estimated"]
    yield "Work", f"{summary['tasks']:,} tasks, {about}{summary['tile_instructions']:,} tile instructions"
    yield "Values", _numerics(summary["numerics"])
    if (status := summary.get("program", {}).get("exit_status")) is not None:
        yield "Program", Text(f"main returns {status}", "bold red" if status else "")
    yield "Pipes busy", _pipes(summary, ascii_only)
    memory = summary["memory"]
    if summary["estimated"]:
        yield "GM", f"about {size(memory['gm_read_bytes'])} read, {size(memory['gm_write_bytes'])} written"
    else:
        yield from _traffic(summary)
    use = [
        (space, each["peak_bytes"] / 1024, each["capacity_bytes"] // 1024)
        for space, each in memory["buffers"].items()
        if each["peak_bytes"]
    ]
    yield "Buffers, KiB", ", ".join(f"{space} {peak:.4g}/{capacity}" for space, peak, capacity in use)
    sentences = {f"{each['name']}: {each['validation']}": each["validation"] for each in launches}
    yield "Accuracy", "\n".join(sentences) if len(set(sentences.values())) > 1 else summary["validation"]


def _launches(launches: list[dict[str, Any]], whole_us: float) -> str:
    rows = [
        (
            each["name"],
            f"{each['time_us']:,.2f} us",
            f"{each['time_us'] / (whole_us or 1):.0%}",
            f"{size(each['memory']['hbm_read_bytes'])} from HBM",
        )
        for each in launches[:_LAUNCHES_SHOWN]
    ]
    more = len(launches) - len(rows)
    return columns("<>>>", *rows) + f"\nand {more:,} more, which --json lists" * bool(more)


def _traffic(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    memory = summary["memory"]
    hbm_bytes = memory["hbm_read_bytes"] + memory["hbm_write_bytes"]
    yield (
        "HBM",
        (
            f"{size(memory['hbm_read_bytes'])} read, {size(memory['hbm_write_bytes'])} written, "
            f"{hbm_bytes / summary['time_us'] / 1e3 if hbm_bytes else 0:,.0f} GB/s"
        ),
    )
    yield (
        "L2",
        (
            f"{size(memory['gm_read_bytes'])} read, {size(memory['gm_write_bytes'])} written, "
            f"{memory['l2_hit_ratio']:.1%} of reads hit ({summary['config']['simulation']['l2']} start)"
        ),
    )
    if links := memory.get("links"):
        rates = ((each, each["bytes"] / summary["time_us"] / 1e3) for each in links)
        lines = (f"rank {each['from']} to {each['to']}: {size(each['bytes'])}, {rate:.1f} GB/s" for each, rate in rates)
        yield "Links", "\n".join(lines)


def _bar(share: float, cells: int, ascii_only: bool) -> Text:
    full, empty = "#." if ascii_only else "█·"
    filled = round(share * cells)
    return Text.assemble((full * filled, "cyan"), (empty * (cells - filled), "dim"))


def _pipes(summary: dict[str, Any], ascii_only: bool) -> Text:
    known, ratios = family_of_run(summary).ratios, summary["ratios"]
    used = {ratio.kind for name, ratio in known.items() if ratios[name]}
    return Text("\n").join(
        Text.assemble(f"{ratio.label} {ratios[name]:4.0%} ", _bar(ratios[name], _BAR_CELLS, ascii_only))
        for name, ratio in known.items()
        if ratio.kind in used
    )


def _numerics(numerics: dict[str, Any] | None) -> Text:
    if numerics is None:
        return Text("not checked (timing only)")
    if numerics["passed"] is None:
        return Text("computed, not checked")
    text = Text.assemble(("passed", "green") if numerics["passed"] else ("FAILED", "bold red"))
    for key, against in (("outputs", "float64"), ("expected", "expected")):
        for name, errors in numerics[key].items():
            figures = "not finite"
            if errors["relative_rms_error"] is not None:
                limit = errors.get("relative_rms_limit") or errors["tolerance"]  # older runs lack the newer keys
                figures = (
                    f"RMS error {errors['relative_rms_error']:.3%} (limit {limit * 100:.3g}%), "
                    f"largest {errors['max_abs_error']:.2g}"
                )
                if share := errors.get("worst_row_share_of_limit"):
                    figures += f"; worst row at {share:.0%} of its limit"
            text.append(printable(f"\n{name} against {errors.get('reference', against)}: {figures}"))
    return text
