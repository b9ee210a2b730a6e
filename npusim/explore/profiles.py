"""Reads the times and pipe ratios of kernel launches from the vendor's profiler files. See docs/msprof.md."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from npusim.errors import ConfigError
from npusim.explore.csv_reader import Record, Sheet
from npusim.run.store import MANIFEST, SUMMARY
from npusim.targets.ascend_a2.target import RATIOS

# Each heading of a launch's time, and the microseconds per unit. The first that a file has is used.
_TIMES = {
    f"{name}_{unit}": scale
    for unit, scale in (("us", 1.0), ("ms", 1e3), ("ns", 1e-3))
    for name in ("time", "task_duration", "duration")
}
_NAMES, _TYPES = ("op_name", "name"), ("op_type", "type")  # in msprof's files, and in torch_npu's
# Other headings of the same ratios: that of `msprof op`, and those of the older format, which have no prefix.
_RATIO_ALIASES = {
    "aic_mac_ratio": ("aic_cube_ratio", "mac_ratio"),
    "aic_mte1_ratio": ("mte1_ratio",),
    "aic_fixpipe_ratio": ("fixpipe_ratio",),
    "aiv_vec_ratio": ("vec_ratio",),
    "aiv_mte3_ratio": ("mte3_ratio",),
}
_RATIOS_OF_EITHER_CORE = ("mte2_ratio", "scalar_ratio")
# The profiler's other columns. Any column beyond these was added by the user, who is told if it is not used.
_PROFILER_COLUMN = re.compile(
    r"ai[cv]_(?!.*rati).*|ai[cv]_(mte3|mac_.*|vec_.*|cube_.*)_ratio|(aicore|mac|vec|scalar|mte\d|fixpipe)_time_.s"
    r"|.*_id|pid|(task_)?(start|wait)_time.*|(mix_)?block_(dim|num)|(in|out)put_(shapes|data_types|formats)"
    r"|task_type|accelerator_core|op_state|hf32_eligible|model_name|total_cycles|icache_miss_rate|memory_bound"
    r"|cube_utilization.*|(current|rated)_freq"
)
_BASIC_INFO, _PIPES = "OpBasicInfo", "PipeUtilization"  # `msprof op` writes one file of each per launch
_MAX_FOLDER_DEPTH, _MAX_LISTED = 4, 30
_WIDE_SPREAD = 2  # launches whose times differ by this factor may not be the same problem


class Launch(NamedTuple):
    """A row of a profile. Its numbers are read only once it is chosen, so a bad row of another operator is harmless."""

    sheet: Sheet
    record: Record
    cores: Sheet | None = None  # its PipeUtilization.csv

    @property
    def name(self) -> str:
        return _cell(self.record, _NAMES)

    @property
    def type(self) -> str:
        return _cell(self.record, _TYPES)

    @property
    def shape(self) -> str:
        return _plain_shape(self.record.cells.get("input_shapes", "N/A"))

    def time_us(self) -> float | None:
        """None for a PipeUtilization.csv alone, because no core's time includes the launch."""
        if not (column := _time_column(self.sheet)):
            return None
        text = self.record.cells.get(column)
        if text is None or text.endswith("%") or (time := self.sheet.number(self.record, column)) <= 0:
            raise self.record.error(column, f"must be a time{' in microseconds' * (_TIMES[column] == 1)}, above 0")
        return time * _TIMES[column]

    def ratios(self) -> dict[str, float]:
        return _ratios_of_cores(self.cores) if self.cores else _ratios(self.sheet, self.record)


class Timing(NamedTuple):
    """The medians of the launches of one problem."""

    time_us: float | None
    ratios: dict[str, float]
    launches: int


class Profile:
    """A profiler's file or folder, or a user's own CSV of times. `warnings` grows as launches are chosen."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.warnings: list[str] = []
        files = files_in(path) if path.is_dir() else [path]
        if not files:
            problem = f"has no {_BASIC_INFO}.csv, {_PIPES}.csv, kernel_details.csv or op_summary.csv"
            raise ConfigError(problem, place=str(path))
        if len(files) > 1 and not files[0].name.startswith(_BASIC_INFO):
            raise ConfigError(f"holds {len(files)} profiles; give one of them: {_listed(files)}", place=str(path))
        self.launches = [launch for file in files for launch in self._read(file)]
        self.columns = self.launches[0].sheet.columns
        nameless = [launch.record.place for launch in self.launches if not (launch.name or launch.type)]
        if "config" not in self.columns and 0 < len(nameless) < len(self.launches):
            self.warnings.append(f"These rows name no operator, and are left out: {_listed(nameless)}.")
            self.launches = [launch for launch in self.launches if launch.name or launch.type]

    def _read(self, file: Path) -> list[Launch]:
        sheet, cores = _sheet(file), None
        if not _time_column(sheet):
            cores = sheet
            if basic_info := _beside(file, _PIPES, _BASIC_INFO):
                sheet = _sheet(basic_info)
        elif pipes := _beside(file, _BASIC_INFO, _PIPES):
            cores = _sheet(pipes)
        if cores is None:
            return [Launch(sheet, record) for record in sheet.records]
        if short := next((record for record in cores.records if record.shortfall), None):
            raise ConfigError(short.shortfall, place=short.place)
        if not _ratios_of_cores(cores):
            raise ConfigError(f"has no time and no pipe ratios; give {_PIPES}.csv or its folder", place=cores.place)
        if sheet is not cores and len(sheet.records) > 1:
            self.warnings.append(f"{cores.place} is not used, because {sheet.place} has more than one launch.")
            return [Launch(sheet, record) for record in sheet.records]
        return [Launch(sheet, sheet.records[0], cores)]

    def unused_columns(self) -> list[str]:
        """The columns that this reader does not use, and that no profiler writes."""
        used = {_time_column(self.launches[0].sheet), *_NAMES, *_TYPES, *RATIOS, *_RATIOS_OF_EITHER_CORE}
        used.update(*_RATIO_ALIASES.values())
        return [column for column in self.columns if column not in used and not _PROFILER_COLUMN.fullmatch(column)]

    def operators(self) -> list[str]:
        return list(dict.fromkeys(launch.name or launch.type for launch in self.launches))

    def listed_operators(self) -> str:
        """The names or, if they are too many to list, the types."""
        names, types = self.operators(), sorted({launch.type for launch in self.launches} - {""})
        return f"the types are {_listed(types)}" if len(names) > _MAX_LISTED and types else _listed(names)

    def of_operator(self, operator: str, flag: str) -> list[Launch]:
        """The launches with this name or, if there are none, of this type."""
        named = [launch for launch in self.launches if launch.name == operator]
        if operator and (chosen := named or [launch for launch in self.launches if launch.type == operator]):
            return chosen
        if not (known := {word for launch in self.launches for word in (launch.name, launch.type) if word}):
            raise ConfigError(f"{self.path} names no operators; leave the name out", value=operator, place=flag)
        similar = [word for word in sorted(known) if operator.lower() in word.lower()]
        nearest = get_close_matches(operator, self.operators()) or get_close_matches(operator, known) or similar
        hint = f"did you mean '{nearest[0]}'? " if nearest else ""
        problem = f"{self.path} has no such Op Name or OP Type; {hint}Allowed: {self.listed_operators()}"
        raise ConfigError(problem, value=operator, place=flag)

    def whole(self, launches: Sequence[Launch]) -> list[Launch]:
        """Leaves out a profiler's rows that are short of cells, because their values may be in the wrong columns."""
        from_profiler = not {"op_name", "accelerator_core", "input_shapes"}.isdisjoint(self.columns)
        kept = [launch for launch in launches if not (from_profiler and launch.record.shortfall)]
        short = [launch.record for launch in launches if launch.record.shortfall]
        if short and not kept:
            raise ConfigError(f"{short[0].shortfall}, so its columns may have shifted", place=short[0].place)
        if short:
            others = f" The same holds for {_listed([record.place for record in short[1:]])}." if short[1:] else ""
            effect = "it is left out" if from_profiler else "its last cells count as empty"
            self.warnings.append(f"{short[0].place} {short[0].shortfall}, so {effect}.{others}")
        return kept

    def of_shapes(self, launches: Sequence[Launch], shapes: Sequence[str]) -> list[Launch]:
        """Each of `shapes` is the whole of a launch's Input Shapes, or else the shapes of some adjacent inputs."""
        if shapes and "input_shapes" not in self.columns:
            problem = f"{self.path} has no column Input Shapes; leave this option out"
            raise ConfigError(problem, value=shapes[0], place="--shape")
        known, wanted = {launch.shape for launch in launches}, set()
        for typed in shapes:
            shape = _plain_shape(typed)
            if not (found := known & {shape} or {each for each in known if f";{shape};" in f";{each};"}):
                problem = f"no such launch is in {self.path}; choose one of these:{_shape_list(launches)}"
                raise ConfigError(problem, value=typed, place="--shape")
            wanted |= found
        return [launch for launch in launches if not shapes or launch.shape in wanted]

    def timing(self, launches: Sequence[Launch]) -> Timing:
        """The launches must have the same input shapes."""
        subject = launches[0].name if len({launch.name for launch in launches}) == 1 else launches[0].type
        subject = subject or "the operator"
        if (count := len({launch.shape for launch in launches})) > 1:
            problem = f"{subject} has {count} input shapes; choose one with --shape:{_shape_list(launches)}"
            raise ConfigError(problem, place=str(self.path))
        times = [time for launch in launches if (time := launch.time_us())]
        if times and max(times) > _WIDE_SPREAD * min(times):
            self.warnings.append(
                f"The {len(times)} launches of {subject} take from {min(times):,.2f} to {max(times):,.2f} us, so "
                "they may not all be the same problem. Their median is used."
            )
        data_types = dict.fromkeys(launch.record.cells.get("input_data_types", "N/A") for launch in launches)
        if len(data_types) > 1:
            self.warnings.append(f"The launches of {subject} differ in data type: {_listed(list(data_types))}.")
        if shared := [column for column in _RATIOS_OF_EITHER_CORE if column in self.columns]:
            self.warnings.append(
                f"{self.path} does not say which kind of core has its {' and '.join(shared)}. "
                "It is taken to be the cube core if mac_ratio is above 0, and otherwise the vector core."
            )
        given = [launch.ratios() for launch in launches]
        ratios = {name: median(values) for name in RATIOS if (values := [each[name] for each in given if name in each])}
        return Timing(median(times) if times else None, ratios, len(launches))


def files_in(folder: Path) -> list[Path]:
    """The profiler's files in a folder or its subfolders, of the most useful kind. Saved runs are left out."""
    for stem in (_BASIC_INFO, "kernel_details", "op_summary", _PIPES):
        found = (file for depth in range(_MAX_FOLDER_DEPTH + 1) for file in folder.glob(f"{'*/' * depth}{stem}*.csv"))
        if files := sorted(file for file in found if not is_saved_run(file.parent)):
            return files
    return []


def is_saved_run(folder: Path) -> bool:
    return (folder / SUMMARY).exists() or (folder / MANIFEST).exists()


def _sheet(file: Path) -> Sheet:
    sheet = Sheet(
        file,
        is_required=lambda column: column in _TIMES or column == "sub_block_id",
        required="a column time_us, msprof's Task Duration(us), torch_npu's Duration(us), or the sub_block_id of "
        f"{_PIPES}.csv",
    )
    if not sheet.records:
        raise ConfigError("has no rows below its header", place=str(file))
    return sheet


def _beside(file: Path, own: str, other: str) -> Path | None:
    """The other file of a launch that `msprof op` wrote. The names of both may end in a timestamp."""
    if not file.name.startswith(own):
        return None
    if (twin := file.with_name(other + file.name.removeprefix(own))).is_file():
        return twin
    owns, others = (list(file.parent.glob(f"{stem}*.csv")) for stem in (own, other))
    return others[0] if len(owns) == len(others) == 1 else None


def _time_column(sheet: Sheet) -> str | None:
    return next((column for column in _TIMES if column in sheet.columns), None)


def _cell(record: Record, columns: Sequence[str]) -> str:
    return next((record.cells[column] for column in columns if column in record.cells), "")


def _ratios(sheet: Sheet, record: Record) -> dict[str, float]:
    def ratio(column: str) -> float:
        if not 0 <= (value := sheet.number(record, column)) <= 1:
            raise record.error(column, "must be 0 to 1, or have a percent sign")
        return value

    columns = ((name, column) for name in RATIOS for column in (*_RATIO_ALIASES.get(name, ()), name))
    ratios = {name: ratio(column) for name, column in columns if column in record.cells}
    prefix = "aic" if ratios.get("aic_mac_ratio") else "aiv"
    return {f"{prefix}_{each}": ratio(each) for each in _RATIOS_OF_EITHER_CORE if each in record.cells} | ratios


def _ratios_of_cores(sheet: Sheet) -> dict[str, float]:
    """A launch's ratio is busy time over total time, so each core counts in proportion to how long it ran."""
    rows = [(record, _ratios(sheet, record)) for record in sheet.records]
    means = {}
    for name in RATIOS:
        if cores := [(record, ratios[name]) for record, ratios in rows if name in ratios]:
            time = f"{name[:3]}_time_us"
            weights = [sheet.number(record, time) if time in record.cells else 0 for record, _ in cores]
            means[name] = fmean([ratio for _, ratio in cores], weights if sum(weights) > 0 else None)
    return means


def _plain_shape(text: str) -> str:
    """Removes quotes, brackets and spaces, and reads 8x128 as 8,128."""
    plain = re.sub(r"""[\s"'\[\]()]""", "", unicodedata.normalize("NFKC", text))
    return re.sub(r"(?<=\d)[xX*\u00d7](?=\d)", ",", plain)


def _shape_list(launches: Sequence[Launch]) -> str:
    counts = Counter(launch.shape for launch in launches)
    lines = [f"--shape '{shape}'  ({count} launch{'es' * (count > 1)})" for shape, count in counts.most_common()]
    return "\n  " + _listed(lines, "\n  ")


def _listed(items: Sequence[object], separator: str = ", ") -> str:
    more = [f"and {len(items) - _MAX_LISTED} more"] if len(items) > _MAX_LISTED else []
    return separator.join([*map(str, items[:_MAX_LISTED]), *more])
