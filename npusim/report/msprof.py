"""A run in the two CSV files of the vendor's profiler, with its columns and definitions. See docs/msprof.md."""

import csv
from pathlib import Path, PurePath
from typing import Any

from npusim.report.text import several_launches, spreadsheet_text
from npusim.run.steps import kernel_blocks

NOT_MODELLED = "N/A"

Row = dict[str, str | int | float]

# The profiler's name for each pipe, in its order of columns.
_CUBE_PIPES = {"mac": "M", "scalar": "S", "mte1": "MTE1", "mte2": "MTE2", "fixpipe": "FIX"}
_VECTOR_PIPES = {"vec": "V", "scalar": "S", "mte2": "MTE2", "mte3": "MTE3"}
_CUBE_PIPES_BY_CORE = {"cube": "M", "scalar": "S", "mte1": "MTE1", "mte2": "MTE2", "mte3": "MTE3", "fixpipe": "FIX"}


def write_op_summary(summary: dict[str, Any], path: Path) -> None:
    """One row for each launch. Cycles are sums over the cores of a kind, and times are means."""
    launches = several_launches(summary) or [summary]
    kernels = kernel_blocks(summary["config"])
    if len(kernels) < len(launches):  # one program made them all
        kernels = [{"type": each["name"]} for each in launches]
    _write(path, [_operator(launch, kernel) for launch, kernel in zip(launches, kernels, strict=True)])


def _operator(summary: dict[str, Any], kernel: dict[str, Any]) -> Row:
    chip, name = summary["config"]["hardware"], PurePath(kernel["type"]).name
    cube, vector = summary["cores"]["cube"], summary["cores"]["vector"]
    cubes, vectors = len(cube.get("total", ())), len(vector.get("total", ()))
    row: Row = {
        "Op Name": kernel.get("name", name),
        "OP Type": name.rpartition(":")[2],
        "Task Type": "MIX_AIC" if cubes and vectors else "AI_CORE" if cubes else "AI_VECTOR_CORE",
        "Task Start Time(us)": summary.get("start_us", NOT_MODELLED),
        "Task Duration(us)": summary["time_us"],
        "Task Wait Time(us)": NOT_MODELLED,
        "Block Dim": cubes or vectors,
        "Mix Block Dim": vectors if cubes else 0,
    }
    for prefix, time_column, cores, pipes in (
        ("aic", "aicore_time(us)", cube, _CUBE_PIPES),
        ("aiv", "aiv_time(us)", vector, _VECTOR_PIPES),
    ):
        totals = cores.get("total", [0])
        mean_us = sum(totals) / len(totals) / chip["clock_mhz"]
        row |= {time_column: mean_us, f"{prefix}_total_cycles": sum(totals)}
        for pipe in pipes:
            ratio = summary["ratios"][f"{prefix}_{pipe}_ratio"]
            row |= {f"{prefix}_{pipe}_time(us)": ratio * mean_us, f"{prefix}_{pipe}_ratio": ratio}
        row[f"{prefix}_icache_miss_rate"] = NOT_MODELLED
    cube_cycles = summary["memory"].get("ranks", 1) * chip["cube_cores"] * summary["cycles"]
    row["cube_utilization(%)"] = 100 * _share(sum(cube.get("total", ())), cube_cycles)
    return row


def write_pipe_utilization(summary: dict[str, Any], path: Path) -> None:
    """One row for each core. The columns of the other kind of core do not apply to it."""
    clock_mhz = summary["config"]["hardware"]["clock_mhz"]
    cubes, vectors = (_each_core(summary["cores"][kind]) for kind in ("cube", "vector"))

    def row(block: int, sub_block: str, cube: dict[str, int], vector: dict[str, int]) -> Row:
        names: Row = {"block_id": block, "sub_block_id": sub_block}
        aic = _core_columns("aic", _CUBE_PIPES_BY_CORE, cube, clock_mhz)
        return names | aic | _core_columns("aiv", _VECTOR_PIPES, vector, clock_mhz)

    rows = []
    for block, cube in enumerate(cubes):
        rows.append(row(block, "cube0", cube, {}))
        rows += [row(block, f"vector{i}", {}, each) for i, each in enumerate(vectors[2 * block : 2 * block + 2])]
    # Without cube cores, each vector core is a block of its own.
    _write(path, rows or [row(block, "vector0", {}, each) for block, each in enumerate(vectors)])


def _each_core(columns: dict[str, list[int]]) -> list[dict[str, int]]:
    return [dict(zip(columns, cycles, strict=True)) for cycles in zip(*columns.values(), strict=True)]


def _core_columns(prefix: str, pipes: dict[str, str], cycles: dict[str, int], clock_mhz: float) -> Row:
    row: Row = {
        "time(us)": cycles["total"] / clock_mhz if cycles else NOT_MODELLED,
        "total_cycles": cycles.get("total", NOT_MODELLED),
    }
    for name, pipe in pipes.items():
        row[f"{name}_time(us)"] = cycles[pipe] / clock_mhz if pipe in cycles else NOT_MODELLED
        row[f"{name}_ratio"] = _share(cycles[pipe], cycles["total"]) if pipe in cycles else NOT_MODELLED
    row["icache_miss_rate"] = NOT_MODELLED
    return {f"{prefix}_{column}": value for column, value in row.items()}


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0.0


def _cell(value: str | int | float) -> str:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return f"{value:.6f}" if isinstance(value, float) else str(value)


def _write(path: Path, rows: list[Row]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(rows[0])
        writer.writerows(map(_cell, row.values()) for row in rows)
