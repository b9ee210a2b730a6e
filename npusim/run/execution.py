"""One run, from a validated config to its summary, outputs and trace."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from npusim.analysis.path_tables import path_tables
from npusim.checks.coverage import Coverage
from npusim.checks.deadlock import deadlocks
from npusim.checks.flags import Flags
from npusim.checks.provenance import Provenance
from npusim.checks.races import Races
from npusim.checks.tally import Tally
from npusim.engine.device import Device
from npusim.engine.events import Observer
from npusim.engine.machine import Machine
from npusim.errors import ConfigError, Finding, KernelFault
from npusim.isa.dtypes import FLOATS, Array
from npusim.lang.contracts import checked_call
from npusim.lang.driver import kernel_code
from npusim.lang.host import plan_launch
from npusim.observe.path import critical_path
from npusim.observe.trace import Trace
from npusim.observe.tracer import Tracer
from npusim.observe.values import Values
from npusim.program.cost import TICKS_PER_CYCLE
from npusim.program.plan import LaunchPlan
from npusim.run.binding import Binding, bind
from npusim.run.budget import require_room
from npusim.run.config import Config
from npusim.run.data import Data, fill_gm, one_blas_thread, scratch_bytes
from npusim.run.summary import summarise
from npusim.targets import target_of

# What is going on, and the share of it that is done, where that is known.
Progress = Callable[[str, float | None], None]


@dataclass
class Run:
    summary: dict[str, Any]
    outputs: dict[str, Array]
    tables: dict[str, Array]
    trace: Trace | None


def execute(config: Config, arrays: Mapping[str, Any], progress: Progress = lambda doing, share: None) -> Run:
    """Bad input raises ConfigError. A faulty kernel gives a run whose summary has the findings."""
    return Execution(config, progress).complete(arrays)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A run makes many small objects and few cycles, so Python's usual collections only cost time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def prepare(binding: Binding, tables: Mapping[str, Array]) -> LaunchPlan:
    config = binding.config
    return plan_launch(config.kernel, config.hardware, {**binding.inputs, **binding.outputs}, tables)


class Execution:
    """Holds what a run has produced so far, so that a fault still leaves a summary."""

    def __init__(self, config: Config, progress: Progress) -> None:
        self.config, self.target, self.progress = config, target_of(config.hardware), progress
        self.findings: list[Finding] = []
        self.tally = Tally()  # of what is found while the kernel runs
        self.facts: dict[str, Any] = {}
        self.tables: dict[str, Array] = {}
        self.outputs: dict[str, Array] = {}
        self.plan: LaunchPlan | None = None
        self.machine: Machine | None = None
        self.tracer: Tracer | None = None

    def complete(self, arrays: Mapping[str, Any]) -> Run:
        with np.errstate(all="ignore"), _rare_collections():  # kernels compute on unwritten data, and mask it later
            try:
                self.run(arrays)
            except KernelFault as error:
                self.findings += error.findings
            except ConfigError as error:
                if error.key[:1] not in (("inputs",), ("kernel",), ("simulation",)):
                    error.key = ("kernel", *error.key)  # a kernel names its own keys
                raise
            return self.result()

    def run(self, arrays: Mapping[str, Any]) -> None:
        config, kernel = self.config, self.config.kernel
        binding = bind(config, arrays)
        with kernel_code():
            self.facts = {
                "flops": checked_call(kernel.flops),
                "validation": str(kernel.validation(target_of(config.hardware).chip)),
            }
            self.instructions = checked_call(kernel.instruction_estimate)
            self.facts["warnings"] = list(map(str, kernel.warnings()))
        self.facts["generated_inputs"] = binding.generated
        require_room(config, binding.inputs, binding.outputs, self.instructions)
        self.tables = binding.tables()
        self.plan = plan = prepare(binding, self.tables)
        if plan.flops is not None:
            self.facts["flops"] = plan.flops, self.facts["flops"][1]
        _check_traced_groups(config, plan.ranks, self.target.groups)
        if overflows := plan.buffers.overflows():
            raise KernelFault(overflows)
        require_room(config, binding.inputs, binding.outputs, self.instructions, scratch_bytes(binding, plan))
        device = self._device(binding, plan)
        if not config.simulation.numerics:
            self.findings += self._simulate(binding, plan, device, []).values()
            return
        with one_blas_thread():
            data = Data(binding, plan, device, self.progress)
            gaps = self._simulate(binding, plan, device, [data.values])
            self.outputs = data.outputs()
            self.facts["numerics"], findings = data.verdict(
                self.outputs, gaps, cache(lambda: self._trace_back(binding, gaps)), partial(self._run_again, binding)
            )
        self.findings += findings

    def _device(self, binding: Binding, plan: LaunchPlan) -> Device:
        device = Device(self.target.memory, plan.ranks, plan.symmetric)
        if self.config.simulation.l2 == "warm":
            device.launch(prepare(binding, self.tables).programs, progress=self._reporter("warming L2"))
            device.reset_clock()
        return device

    def _simulate(
        self, binding: Binding, plan: LaunchPlan, device: Device, observers: list[Observer]
    ) -> dict[str, Finding]:
        """Runs the launch with its checks. Returns a finding for each output that is not completely written."""
        simulation, flags, coverage = self.config.simulation, Flags(self.tally), _coverage(binding, plan)
        races = None
        if simulation.hazards:
            pipes = sum(len(core.kind.pipes) + 1 for core in plan.programs)
            observers.append(races := Races(pipes, binding.outputs, self.target.race_remedy, self.tally))
        # An unwritten float shows as NaN, and is then traced back. An unwritten integer does not show.
        integers = simulation.numerics and any(output.dtype not in FLOATS for output in binding.outputs.values())
        if covered := simulation.hazards or integers:
            observers.append(coverage)
        if simulation.trace:
            self.tracer = Tracer(None if simulation.trace is True else simulation.trace.cores)
            observers.insert(0, self.tracer)  # so that it has seen the step in which a check finds something
            self.tally.on_new = self.tracer.sighted
            for memory in device.memory.memories:
                memory.read_meter()
        linked = self.tracer is not None and all(self.tracer.covers(core.group) for core in plan.programs)
        programs = {core: flags.watched(core, program) for core, program in plan.programs.items()}
        try:
            with plan.checked(self.tally.add) if simulation.hazards else nullcontext():
                machine = device.launch(programs, observers, linked, self._reporter("simulating"))
        finally:
            self.machine = device.machine
        if not machine.finished:
            raise KernelFault(deadlocks(machine, flags))
        flags.check_exit(machine)
        if races and plan.symmetric is not None:
            races.exits.check(machine)
        return coverage.findings() if covered else {}

    def _trace_back(self, binding: Binding, gaps: dict[str, Finding]) -> Provenance:
        """Runs the launch again, slowly, to see where its bad values come from. It adds to `gaps`."""
        plan = prepare(binding, self.tables)
        device = self._device(binding, plan)  # with L2 as it was, so that even a race has the same outcome
        fill_gm(device, binding, plan, {name: binding.value(name) for name in binding.inputs})
        fresh = {tile.region.allocation for name, tile in plan.tensors.items() if name not in binding.inputs}
        provenance = Provenance(device.gm, plan.buffers.peaks(), fresh)
        values, coverage = Values(provenance), _coverage(binding, plan)
        device.launch(plan.programs, [values, coverage], progress=self._reporter("tracing bad values"))
        values.finish()
        gaps.update(coverage.findings())
        return provenance

    def _run_again(self, binding: Binding, observer: Observer) -> None:
        """Repeats the launch without values."""
        plan = prepare(binding, self.tables)
        self._device(binding, plan).launch(plan.programs, [observer], progress=self._reporter("tracing bad values"))

    def _reporter(self, doing: str) -> Callable[[int], None]:
        total = self.instructions
        return lambda issued: self.progress(doing, min(issued / total, 0.99) if total else None)

    def result(self) -> Run:
        # Causes come first: a race or a flag explains a hang or a wrong value.
        findings = sorted([*self.tally.findings(), *self.findings], key=lambda finding: finding.severity != "error")
        summary = summarise(self.config, self.plan, self.machine, findings, **self.facts)
        trace = None
        if self.tracer and (machine := self.machine):
            path = critical_path(machine.end_tick) if machine.shared.linked and machine.finished else []
            trace = self.tracer.finish(machine, self.config.hardware.clock_mhz * TICKS_PER_CYCLE, path)
            if path:
                starts = {name: core.start_tick for name, core in machine.cores.items()}
                summary["critical_path"] = path_tables(path, trace, starts)
        return Run(summary, self.outputs, self.tables, trace)


def _coverage(binding: Binding, plan: LaunchPlan) -> Coverage:
    return Coverage(plan.tensors[name] for name in binding.outputs if name not in binding.inputs)


def _check_traced_groups(config: Config, ranks: int, groups_per_rank: int) -> None:
    traced, groups = config.simulation.trace, ranks * groups_per_rank
    if not isinstance(traced, bool) and max(traced.cores) >= groups:
        whose, key = "the chip's" if ranks == 1 else f"the {ranks} ranks'", ("simulation", "trace", "cores")
        raise ConfigError(f"{whose} core groups are 0 to {groups - 1}", key=key, value=traced.cores)
