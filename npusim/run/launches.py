"""Launches on a device, with their checks and their traces. It serves every front end."""

import gc
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np

from npusim.analysis.path_tables import path_tables
from npusim.checks.coverage import Coverage
from npusim.checks.deadlock import deadlocks
from npusim.checks.flags import Flags
from npusim.checks.races import Races
from npusim.checks.rules import Rules
from npusim.checks.tally import Tally
from npusim.engine.device import Device
from npusim.engine.events import Observer
from npusim.engine.machine import Machine
from npusim.errors import ConfigError, Finding, KernelFault
from npusim.isa.dtypes import Array
from npusim.observe.path import Stretch, critical_path
from npusim.observe.trace import Trace
from npusim.observe.tracer import Tracer
from npusim.program.cost import TICKS_PER_CYCLE
from npusim.program.plan import Host, LaunchPlan
from npusim.run.config import Config
from npusim.run.joining import joined
from npusim.run.summary import Run, summarise
from npusim.targets import target_of


@contextmanager
def _rare_collections() -> Iterator[None]:
    """A run makes many small objects and few cycles, so Python's usual collections only cost time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


class CheckedLaunch:
    """One launch. It holds what has been produced so far, so that a fault still leaves a summary."""

    def __init__(self, config: Config, name: str = "") -> None:
        self.config, self.name, self.target = config, name, target_of(config.hardware)
        self.findings: list[Finding] = []
        self.tally = Tally()  # of what is found while the kernel runs
        self.facts: dict[str, Any] = {}  # keyword arguments of `summarise`
        self.tables: dict[str, Array] = {}
        self.outputs: dict[str, Array] = {}
        self.plan: LaunchPlan | None = None
        self.machine: Machine | None = None
        self.tracer: Tracer | None = None

    @contextmanager
    def collecting_faults(self) -> Iterator[None]:
        """A KernelFault ends the block, and becomes findings."""
        with np.errstate(all="ignore"), _rare_collections():  # kernels compute on unwritten data, and mask it later
            try:
                yield
            except KernelFault as error:
                self.findings += error.findings

    def accept(self, plan: LaunchPlan) -> None:
        self.plan = plan
        traced, groups = self.config.simulation.trace, plan.ranks * self.target.groups
        if not isinstance(traced, bool) and max(traced.cores) >= groups:
            whose = "the chip's" if plan.ranks == 1 else f"the {plan.ranks} ranks'"
            key = ("simulation", "trace", "cores")
            raise ConfigError(f"{whose} core groups are 0 to {groups - 1}", key=key, value=traced.cores)
        if overflows := plan.buffers.overflows():
            raise KernelFault(overflows)

    def launch(
        self,
        plan: LaunchPlan,
        device: Device,
        observers: Sequence[Observer],
        outputs: Collection[str],
        progress: Callable[[int], None],
    ) -> None:
        """Runs the plan with the checks and the trace that the config asks for. A deadlock raises KernelFault."""
        simulation, flags, observers = self.config.simulation, Flags(self.tally), list(observers)
        races = None
        if simulation.hazards:
            pipes = sum(len(core.kind.pipes) + 1 for core in plan.programs)
            observers.append(races := Races(pipes, outputs, self.target.race_remedy, self.tally))
        if simulation.trace:
            self.tracer = Tracer(None if simulation.trace is True else simulation.trace.cores)
            observers.insert(0, self.tracer)  # so that it has seen the step in which a check finds something
            self.tally.on_new = self.tracer.sighted
            for memory in device.memory.memories:
                del memory.readings[:]  # those of the launch before
                memory.read_meter()
        linked = self.tracer is not None and all(self.tracer.covers(core.group) for core in plan.programs)
        programs = {core: flags.watched(core, program) for core, program in plan.programs.items()}
        if simulation.hazards:
            rules = Rules(self.tally)
            programs = {core: rules.watched(core, program) for core, program in programs.items()}
        device.allocate(tile.region for tile in plan.tensors.values())
        try:
            with plan.checked(self.tally.add) if simulation.hazards else nullcontext():
                machine = device.launch(programs, observers, linked, progress)
            if not machine.finished:
                raise KernelFault(deadlocks(machine, flags))
        finally:
            self.machine = device.machine
            for program in plan.programs.values():
                program.close()
            observers.clear()  # the machine outlives the launch, and the race checker is large
        flags.check_exit(machine)
        if races and plan.symmetric is not None:
            races.exits.check(machine)

    @_rare_collections()
    def result(self) -> Run:
        # Causes come first: a race or a flag explains a hang or a wrong value.
        host = self.plan.host if self.plan else Host()
        findings = sorted(
            host.findings([*self.tally.findings(), *self.findings]), key=lambda each: each.severity != "error"
        )
        summary = summarise(self.config, self.plan, self.machine, findings, name=self.name, **self.facts | host.facts())
        summary |= host.summary_keys()
        trace = None
        if self.tracer and (machine := self.machine):
            path = []
            if machine.shared.linked and machine.finished:
                pipes = {pipe.id for core in machine.cores.values() for pipe in core.pipes.values()}
                path = [  # a launch can wait in HBM's queue behind a transfer of the launch before it
                    each if each.pipe in pipes else each._replace(pipe=None, op=None)
                    for each in critical_path(machine.end_tick, machine.launched_tick)
                ]
            trace = self.tracer.finish(machine, self.config.hardware.clock_mhz * TICKS_PER_CYCLE, path)
            if path:
                starts = {name: core.start_tick for name, core in machine.cores.items()}
                summary["critical_path"] = self._path_tables(path, trace, starts)
        return Run(summary, self.outputs, self.tables, trace)

    def _path_tables(self, path: Sequence[Stretch], trace: Trace, start_ticks: Mapping[str, int]) -> dict[str, Any]:
        return path_tables(path, trace, start_ticks)


class Launches:
    """A run of launches that are not known in advance. A front end adds them one at a time, and then finishes."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self.device = Device(target_of(config.hardware).memory)
        self._runs: list[Run] = []

    def add(
        self,
        name: str,
        plan: LaunchPlan,
        observers: Sequence[Observer] = (),
        outputs: Collection[str] = (),
        progress: Callable[[int], None] = lambda instructions: None,
    ) -> bool:
        """Runs a launch after those before it, and returns whether it finished. Faults become its findings.

        `outputs` name the tensors of the plan that it must write completely.
        """
        launch, coverage = CheckedLaunch(self.config, name), Coverage(plan.tensors[each] for each in outputs)
        launch.facts["flops"] = plan.flops or 0, "fp16"
        checked = bool(outputs) and self.config.simulation.hazards
        with launch.collecting_faults():
            launch.accept(plan)
            launch.launch(plan, self.device, [*observers, *[coverage] * checked], outputs, progress)
            launch.findings += coverage.findings().values() if checked else ()
        self._runs.append(launch.result())
        return self._runs[-1].summary["time_us"] is not None

    def finish(self, findings: Sequence[Finding] = ()) -> Run:
        """`findings` belong to no launch. With no launch at all, the run has no time."""
        return joined(self.config, self._runs, findings)
