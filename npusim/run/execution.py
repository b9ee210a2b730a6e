"""One run, from a validated config to its summary, outputs and trace."""

import gc
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from npusim.analysis.critical_path import critical_path
from npusim.checks.coverage import Coverage
from npusim.checks.deadlock import deadlocks
from npusim.checks.exits import Exits
from npusim.checks.flags import Flags
from npusim.checks.provenance import Provenance
from npusim.checks.races import Races
from npusim.checks.tally import Tally
from npusim.engine.links import Fabric
from npusim.engine.machine import Machine
from npusim.engine.memory import MemorySystem
from npusim.engine.ops import CoreSpec
from npusim.engine.path import PathFinder
from npusim.engine.pipes import Observer
from npusim.engine.trace import Trace, Tracer
from npusim.engine.values import Values
from npusim.errors import ConfigError, Finding, KernelFault, fault
from npusim.hardware import Gpu
from npusim.isa.dtypes import FLOATS, Array
from npusim.isa.instruction import TICKS_PER_CYCLE
from npusim.lang import Input, Launch, Output
from npusim.lang.answers import answer
from npusim.lang.driver import kernel_code
from npusim.lang.gpu import GpuLaunch
from npusim.run.binding import Binding, bind
from npusim.run.budget import require_room
from npusim.run.config import Config
from npusim.run.data import Data, gm_bytes, one_blas_thread, scratch_bytes
from npusim.run.standing import validation_of
from npusim.run.summary import summarise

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


def prepare(binding: Binding, tables: Mapping[str, Array]) -> Launch:
    """Runs the kernel's host code."""
    with kernel_code():
        chip = binding.config.hardware
        declared: dict[str, Input | Output] = {**binding.inputs, **binding.outputs}
        launch = GpuLaunch(chip, declared, tables) if isinstance(chip, Gpu) else Launch(chip, declared, tables)
        binding.config.kernel.launch(launch)
    if not launch._specs:
        raise fault("illegal", "the kernel's launch method never calls launch.start")
    return launch


def memory_of(launch: Launch) -> MemorySystem | Fabric:
    chip = launch.chip
    return MemorySystem(chip) if launch._symmetric is None else Fabric(chip, launch._ranks, launch._symmetric)


class Execution:
    """Holds what a run has produced so far, so that a fault still leaves a summary."""

    def __init__(self, config: Config, progress: Progress) -> None:
        self.config = config
        self.progress = progress
        self.findings: list[Finding] = []
        self.tally = Tally()  # of what is found while the kernel runs
        self.facts: dict[str, Any] = {}
        self.tables: dict[str, Array] = {}
        self.outputs: dict[str, Array] = {}
        self.launch: Launch | None = None
        self.machine: Machine | None = None
        self.tracer = _tracer(config)
        self.path_finder: PathFinder | None = None

    def complete(self, arrays: Mapping[str, Any]) -> Run:
        with np.errstate(all="ignore"), _rare_collections():  # kernels compute on junk and mask it later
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
            self.facts = {"flops": answer(kernel.flops), "validation": validation_of(config)}
            self.instructions = answer(kernel.instruction_estimate)
        self.facts["generated_inputs"] = binding.generated
        require_room(config, binding.inputs, binding.outputs, self.instructions)
        self.tables = binding.tables()
        self.launch = launch = prepare(binding, self.tables)
        if launch._flops is not None:
            self.facts["flops"] = launch._flops, self.facts["flops"][1]
        _check_traced_groups(config, launch._ranks)
        if overflows := launch._buffers.overflows():
            raise KernelFault(overflows)
        require_room(config, binding.inputs, binding.outputs, self.instructions, scratch_bytes(binding, launch))
        memory = self._memory(binding, launch)
        if not config.simulation.numerics:
            self.findings += self._simulate(binding, launch, memory, []).values()
            return
        with one_blas_thread():
            data = Data(binding, launch, self.progress)
            gaps = self._simulate(binding, launch, memory, [data.values])
            self.outputs = data.outputs()
            self.facts["numerics"], findings = data.verdict(
                self.outputs, gaps, cache(lambda: self._trace_back(binding, gaps))
            )
        self.findings += findings

    def _memory(self, binding: Binding, launch: Launch) -> MemorySystem | Fabric:
        memory = memory_of(launch)
        if self.config.simulation.l2 == "warm":
            self._machine(prepare(binding, self.tables)._specs, memory, "warming L2").run()
            memory.settle()
        return memory

    def _simulate(
        self, binding: Binding, launch: Launch, memory: MemorySystem | Fabric, observers: list[Observer]
    ) -> dict[str, Finding]:
        """Runs the launch with its checks. Returns the outputs that are not wholly written."""
        simulation, tally, tracer = self.config.simulation, self.tally, self.tracer
        flags = Flags(tally)
        coverage = _coverage(binding, launch)
        exits = None
        if simulation.hazards:
            observers.append(races := Races(sum(len(spec.pipes) + 1 for spec in launch._specs), tally))
            if isinstance(memory, Fabric):
                observers.append(exits := Exits(races.order, memory, binding.outputs, tally))
        # An unwritten float gives itself away as NaN, and is then traced back. An integer does not.
        integers = simulation.numerics and any(output.dtype not in FLOATS for output in binding.outputs.values())
        if covered := simulation.hazards or integers:
            observers.append(coverage)
        if tracer and all(tracer.covers(spec.group) for spec in launch._specs):
            self.path_finder = PathFinder()
        watchers = [*observers, self.path_finder] if self.path_finder else observers
        self.machine = self._machine(map(flags.watched, launch._specs), memory, "simulating", watchers, tracer)
        self.machine.run()
        if not self.machine.finished:
            raise KernelFault(deadlocks(self.machine, flags))
        flags.check_exit(self.machine)
        if exits:
            exits.check(self.machine)
        return coverage.findings() if covered else {}

    def _trace_back(self, binding: Binding, gaps: dict[str, Finding]) -> Provenance:
        """Runs the launch again, slowly, to see where its bad values come from. It adds to `gaps`."""
        launch = prepare(binding, self.tables)
        gm = gm_bytes(binding, launch, {name: binding.value(name) for name in binding.inputs})
        provenance = Provenance(gm, launch._buffers.peaks(), set(launch.tensors) - set(binding.inputs))
        values, coverage = Values(provenance), _coverage(binding, launch)
        # With the same L2 and trace settings, so that even a race comes out the same way.
        self._machine(
            launch._specs, self._memory(binding, launch), "tracing bad values", [values, coverage], _tracer(self.config)
        ).run()
        values.finish()
        gaps.update(coverage.findings())
        return provenance

    def _machine(
        self,
        specs: Iterable[CoreSpec],
        memory: MemorySystem | Fabric,
        doing: str,
        observers: Sequence[Observer] = (),
        tracer: Tracer | None = None,
    ) -> Machine:
        def report(issued: int) -> None:
            self.progress(doing, min(issued / self.instructions, 0.99) if self.instructions else None)

        chip, specs = self.config.hardware, list(specs)
        launch_us = chip.launch_us + chip.dispatch_us * max(spec.group for spec in specs if spec.rank == 0)
        if {"cube", "vector"} <= {spec.kind for spec in specs}:
            launch_us += chip.mixed_launch_us
        start_tick = round(launch_us * chip.clock_mhz) * TICKS_PER_CYCLE
        if tracer:
            return Machine(
                specs, memory, start_tick, [*observers, tracer], lambda spec: tracer.covers(spec.group), report
            )
        return Machine(specs, memory, start_tick, observers, progress=report)

    def result(self) -> Run:
        # Causes first: a race or a flag explains a hang or a wrong value.
        findings = sorted([*self.tally.findings(), *self.findings], key=lambda finding: finding.severity != "error")
        summary = summarise(self.config, self.launch, self.machine, findings, **self.facts)
        trace = None
        if self.tracer and self.machine:
            path = self.path_finder.finish(self.machine) if self.path_finder and self.machine.finished else []
            trace = self.tracer.finish(self.machine, self.config.hardware.clock_mhz * TICKS_PER_CYCLE, path)
            if path:
                summary["critical_path"] = critical_path(path, trace)
        return Run(summary, self.outputs, self.tables, trace)


def _coverage(binding: Binding, launch: Launch) -> Coverage:
    return Coverage(launch.tensors[name] for name in binding.outputs if name not in binding.inputs)


def _tracer(config: Config) -> Tracer | None:
    traced = config.simulation.trace
    if isinstance(traced, bool):
        return Tracer(None) if traced else None
    return Tracer(traced.cores)


def _check_traced_groups(config: Config, ranks: int) -> None:
    traced, groups = config.simulation.trace, ranks * config.hardware.cube_cores
    if not isinstance(traced, bool) and max(traced.cores) >= groups:
        whose, key = "the chip's" if ranks == 1 else f"the {ranks} ranks'", ("simulation", "trace", "cores")
        raise ConfigError(f"{whose} core groups are 0 to {groups - 1}", key=key, value=traced.cores)
