"""Runs one config at many points, and keeps a row for each. See docs/sweep-and-tune.md."""

import io
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from npusim.errors import ConfigError
from npusim.explore import journal
from npusim.explore.cluster import Cluster
from npusim.explore.overrides import Overrides
from npusim.explore.sweep_rows import Row, as_csv
from npusim.explore.workers import Outcome, Plain, Pool
from npusim.kernels import ASCEND_C
from npusim.run.config import Source, load_config, read_source
from npusim.run.document import Document
from npusim.run.steps import kernel_blocks
from npusim.targets import FAMILIES, family_of
from npusim.version import __version__


class Sweep:
    """A point's fingerprint covers what decides its outcome, so an old result is reused only while it is valid."""

    def __init__(self, source: Source, points: Sequence[Overrides], settings: Sequence[str] = ()) -> None:
        self._points = points
        self._names: list[str] = []  # a point's fingerprint or, if it is invalid, its number
        self._configs: dict[str, Plain] = {}
        self._outcomes: dict[str, Outcome] = {}
        self.reused = 0
        document = read_source(source)
        for number, point in enumerate(points):
            try:
                config = _config_at(document, point, settings)
                self._configs[name := _fingerprint(config)] = config
            except ConfigError as error:
                self._outcomes[name := str(number)] = Outcome("invalid", str(error), {})
            self._names.append(name)
        if not self._configs:
            raise ConfigError(f"no point is valid. The first: {self._outcomes['0'].reason}")

    @property
    def rows(self) -> list[Row]:
        """The points that have an outcome so far, in the order in which they were given."""
        pairs = zip(self._points, self._names, strict=True)
        return [Row(point.written, self._outcomes[name]) for point, name in pairs if name in self._outcomes]

    def run(self, folder: Path, workers: Pool | Cluster, progress: Callable[[int, int], None]) -> None:
        """Writes the finished rows even if it is interrupted. `progress` gets the finished and total run counts."""
        with journal.opened(folder) as saved:
            self._outcomes |= {name: saved.outcomes[name] for name in self._configs if name in saved.outcomes}
            self.reused = sum(name in saved.outcomes for name in self._names)
            to_run = {name: config for name, config in self._configs.items() if name not in saved.outcomes}
            try:
                progress(0, len(to_run))
                for done, (name, outcome) in enumerate(workers.run(to_run), 1):
                    # The other outcomes may depend on the computer, so a resumed sweep tries those points again.
                    if outcome.status in ("ok", "fault"):
                        saved.record(name, outcome)
                    self._outcomes[name] = outcome
                    progress(done, len(to_run))
            finally:
                saved.write(journal.TABLE, as_csv(self.rows, self._ratios()))
                saved.write(journal.PLOT, None)  # it shows the old table
            saved.write(journal.PLOT, self._picture())

    def _ratios(self) -> list[str]:
        used = {family_of(config["hardware"]) for config in self._configs.values()}
        return list(dict.fromkeys(name for family in FAMILIES.values() if family in used for name in family.ratios))

    def _picture(self) -> bytes | None:
        from npusim.explore.sweep_plot import plot

        if not any(row.outcome.status == "ok" for row in self.rows):
            return None
        blocks = (kernel for config in self._configs.values() for kernel in kernel_blocks(config))
        kernels = dict.fromkeys(os.path.basename(kernel["type"]) for kernel in blocks)
        chips = dict.fromkeys(config["hardware"]["name"] for config in self._configs.values())
        picture = io.BytesIO()
        plot(self.rows, f"{', '.join(kernels)} on {', '.join(chips)}").savefig(picture, format="png")
        return picture.getvalue()


def _config_at(document: Document, point: Overrides, settings: Sequence[str]) -> Plain:
    own = [f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in point.anchored.items()]
    # Whole sections are set first, so that a new `hardware` does not undo a change to one of its constants.
    ordered = sorted([*settings, *own], key=lambda setting: setting.partition("=")[0].count("."))
    try:
        config = load_config(document, ordered)[0]
    except ConfigError as error:
        if error.place.startswith("--set") and not any(_caused(setting, error) for setting in settings):
            error.place = point.place
        raise
    asked = {setting.partition("=")[0].strip() for setting in ordered}
    off = {switch: False for switch in ("numerics", "hazards") if f"simulation.{switch}" not in asked}
    plain = config.resolved()
    plain["simulation"] |= off | {"trace": False}
    return plain


def _caused(setting: str, error: ConfigError) -> bool:
    return setting == error.value or setting.partition("=")[0].strip() == ".".join(map(str, error.key))


def _fingerprint(config: Plain) -> str:
    """A digest of the config, npusim's version, a user's source files, and the size and date of each tensor file."""
    digest = sha256(json.dumps([__version__, config], sort_keys=True).encode())
    for kernel in kernel_blocks(config):
        if os.path.isfile(kernel_file := kernel["type"].rpartition(":")[0]):
            digest.update(Path(kernel_file).read_bytes())
        if kernel["type"] == ASCEND_C:
            from npusim.ascendc.kernel import AscendC

            digest.update(AscendC(**{key: kernel[key] for key in AscendC.model_fields}).digest())
    for path in filter(os.path.isfile, _strings_in(config["inputs"])):
        digest.update(f"{os.path.getsize(path)} {os.path.getmtime(path)}".encode())
    return digest.hexdigest()


def _strings_in(data: Any) -> Iterator[str]:
    if isinstance(data, str):
        yield data
    elif isinstance(data, Mapping):
        for value in data.values():
            yield from _strings_in(value)
