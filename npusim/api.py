"""The public functions: `simulate`, `Result` and `load`."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from npusim.errors import ConfigError, Finding, KernelFault
from npusim.isa.dtypes import Array
from npusim.kernels import ASCEND_C
from npusim.observe.trace import Trace
from npusim.run import store
from npusim.run.bundled import expanded
from npusim.run.config import Source, load_config
from npusim.run.document import Document
from npusim.run.estimate import estimate
from npusim.run.execution import Progress, execute
from npusim.run.sequence import execute_sequence
from npusim.run.steps import kernel_blocks
from npusim.run.summary import Run
from npusim.targets import family_of_run

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result:
    """One run. `simulate` and `load` make these."""

    def __init__(self, run: Run) -> None:
        self._run = run

    @property
    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        return self._run.summary

    @property
    def time_us(self) -> float | None:
        """Launch included, as the profiler's Task Duration. None if the kernel did not finish."""
        return self.summary["time_us"]  # type: ignore[no-any-return]

    @property
    def cycles(self) -> int | None:
        return self.summary["cycles"]  # type: ignore[no-any-return]

    @property
    def outputs(self) -> dict[str, Array]:
        """Empty if values were off. bf16 comes back, exactly, as float32."""
        return self._run.outputs

    @property
    def tables(self) -> dict[str, Array]:
        """The index tables that steered the run, given or drawn."""
        return self._run.tables

    @property
    def findings(self) -> list[Finding]:
        return [Finding.from_dict(finding) for finding in self.summary["findings"]]

    def plot_timeline(
        self,
        cores: Sequence[int] | None = None,
        *,
        from_us: float | None = None,
        to_us: float | None = None,
        critical_path: bool = False,
    ) -> "Figure":
        """The pipes of some core groups, by default the first, below an overview of the chip.

        `critical_path` marks that path, and makes the default the group in which it spends most time.
        """
        from npusim.report.timeline import plot_timeline

        return plot_timeline(self._trace, self.summary, cores, from_us, to_us, critical_path)

    def plot_buffers(self) -> "Figure":
        """A map of the allocations in each of a core's buffers."""
        from npusim.report.buffers_plot import plot_buffers

        return plot_buffers(self.summary)

    def export_trace(
        self,
        file: str | os.PathLike[str],
        cores: Sequence[int] | None = None,
        *,
        from_us: float | None = None,
        to_us: float | None = None,
    ) -> None:
        """Writes the trace for Perfetto, as .json, .json.gz or .pftrace. By default it has all core groups."""
        from npusim.report.export import export

        export(self._trace, self.summary, expanded(file), cores, from_us, to_us)

    @property
    def _trace(self) -> Trace:
        if self._run.trace is None:
            raise ConfigError("this run has no trace; run it with simulation.trace: true")
        return self._run.trace

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes the run whole or not at all. It replaces an earlier run there, and no other file."""
        drawings: dict[str, store.Writer] = {}
        if (trace := self._run.trace) and trace.lanes:
            from npusim.report.export import write_trace_json

            if self.summary["config"]["simulation"].get("trace_json", True):
                drawings["trace.json"] = lambda path: write_trace_json(trace, self.summary, path)
            drawings["timeline.png"] = lambda path: self.plot_timeline().savefig(path)
        if self.summary.get("cores") and family_of_run(self.summary).has_msprof:
            from npusim.report import msprof

            drawings["op_summary.csv"] = lambda path: msprof.write_op_summary(self.summary, path)
            drawings["PipeUtilization.csv"] = lambda path: msprof.write_pipe_utilization(self.summary, path)
        store.save(self._run, expanded(folder), drawings)

    def _repr_html_(self) -> str:
        """For a notebook."""
        from npusim.report.page import card

        return card(self.summary)

    def __repr__(self) -> str:
        time = "did not finish" if self.time_us is None else f"{self.time_us:.2f} us"
        time += ", estimated" * self.summary.get("estimated", False)
        kernels = ", ".join(kernel["type"] for kernel in kernel_blocks(self.summary["config"]))
        return f"<Result {kernels}: {self.summary['status']}, {time}>"


def simulate(config: Source, inputs: Mapping[str, Any] | None = None) -> Result:
    """Runs a config: a path, a bundled name, a dict or a Config. `inputs` are arrays by tensor name.

    Raises ConfigError for bad input, and KernelFault if the simulated kernel is faulty.
    """
    result = run_config(config, inputs=inputs)
    if result.summary["status"] == "fault":
        error = KernelFault(result.findings)
        error.result = result
        raise error
    return result


def run_config(
    source: Source | Document,
    settings: Sequence[str] = (),
    inputs: Mapping[str, Any] | None = None,
    progress: Progress = lambda doing, share: None,
) -> Result:
    """As `simulate`, for the command line: a faulty kernel is a result too."""
    config, document = load_config(source, settings)
    if inputs is not None and not isinstance(inputs, Mapping):
        raise ConfigError("must be a mapping of tensor names to arrays", key=("inputs",), value=type(inputs))
    try:
        run = execute_sequence if config.kernels else estimate if config.simulation.estimate else execute
        if config.kernel and config.kernel.type == ASCEND_C and not dict(config.kernel)["entry"]:
            from npusim.run.programs import execute_program

            run = execute_program
        return Result(run(config, inputs or {}, progress))
    except ConfigError as error:
        raise document.locate(error) from None


def load(folder: str | os.PathLike[str]) -> Result:
    """Opens a run that `Result.save` or `npusim run --out` wrote."""
    return Result(store.load(expanded(folder)))
