"""The run of one kernel, from a validated config to its summary, outputs and trace."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, partial
from math import prod
from typing import Any

from npusim.checks.coverage import Coverage
from npusim.checks.provenance import Provenance
from npusim.engine.device import Device
from npusim.engine.events import Observer
from npusim.errors import ConfigError, Finding
from npusim.isa.dtypes import FLOATS, Array
from npusim.kernels import ASCEND_C
from npusim.lang import Input, Output
from npusim.lang.contracts import checked_call
from npusim.lang.driver import kernel_code
from npusim.lang.host import plan_launch
from npusim.observe.values import Memory, Values
from npusim.program.ops import ValuesNeeded
from npusim.program.plan import LaunchPlan
from npusim.run.binding import Binding, bind
from npusim.run.budget import require_room
from npusim.run.config import Config
from npusim.run.data import Data, fill_gm, one_blas_thread, scratch_bytes
from npusim.run.duration import Work, warn_if_long
from npusim.run.launches import CheckedLaunch
from npusim.run.summary import Run
from npusim.targets import target_of

# What is going on, and the share of it that is done, where that is known.
Progress = Callable[[str, float | None], None]


def execute(config: Config, arrays: Mapping[str, Any], progress: Progress = lambda doing, share: None) -> Run:
    """Bad input raises ConfigError. A faulty kernel gives a run whose summary has the findings."""
    try:
        return Execution(config, progress).complete(arrays)
    except ValuesNeeded:
        simulation = config.simulation.model_copy(update={"numerics": True, "check": False})
        execution = Execution(config.model_copy(update={"simulation": simulation}), progress)
        execution.steered = True
    with execution.collecting_faults():
        execution.run(replace(bind(execution.config, arrays), expected={}))
    execution.config, execution.outputs, execution.facts["numerics"] = config, {}, None
    execution.facts.setdefault("warnings", []).append("Values were computed, because they steer the kernel.")
    return execution.result()


def prepare(binding: Binding, tables: Mapping[str, Array]) -> LaunchPlan:
    config = binding.config
    return plan_launch(
        config.only_kernel, config.hardware, {**binding.inputs, **binding.outputs}, tables, binding.allocation
    )


class Execution(CheckedLaunch):
    """The launch of a config's kernel, with its inputs and the verdict on its outputs."""

    def __init__(self, config: Config, progress: Progress, name: str = "") -> None:
        super().__init__(config, name)
        self.progress = progress
        self.stored: dict[str, Array] = {}  # the outputs, in their own types
        self.steered = False  # whether it computes values only because its programs read them
        self._hosts = ExitStack()

    def complete(self, arrays: Mapping[str, Any]) -> Run:
        with self.collecting_faults():
            self.run(bind(self.config, arrays))
        return self.result()

    @contextmanager
    def collecting_faults(self) -> Iterator[None]:
        try:
            with super().collecting_faults(), self._hosts:
                yield
        except ConfigError as error:
            if error.key[:1] not in (("inputs",), ("kernel",), ("simulation",)) and error.place != "clang":
                error.key = ("kernel", *error.key)  # a kernel names its own keys
            raise

    def describe(self, binding: Binding) -> None:
        """Asks the kernel about itself, and refuses a run that cannot fit in memory."""
        config, kernel = self.config, self.config.only_kernel
        with kernel_code():
            self.facts = {
                "flops": checked_call(kernel.flops),
                "validation": str(kernel.validation(target_of(config.hardware).chip)),
            }
            self.instructions = checked_call(kernel.instruction_estimate)
            self.facts["warnings"] = list(map(str, kernel.warnings()))
        self.facts["generated_inputs"] = binding.generated
        tensors: dict[str, Input | Output] = {**binding.inputs, **binding.outputs}
        self.work = Work(self.instructions, self.facts["flops"][0], sum(prod(each.shape) for each in tensors.values()))
        self._require_room(binding)

    def _require_room(self, binding: Binding, scratch_bytes: int = 0) -> None:
        require_room(self.config, binding.inputs, binding.outputs, self.instructions, scratch_bytes)

    def _announce(self, plan: LaunchPlan) -> None:
        warn_if_long(self.config.simulation, [self.work], plan.rounds is not None, self.steered)

    def run(self, binding: Binding, device: Device | None = None) -> None:
        """`device` is that of the kernels before this one, if the run has several."""
        config = self.config
        self.describe(binding)
        self.tables = binding.tables()
        plan = self._prepare(binding)
        if device and plan.symmetric is not None:
            problem = "runs on several ranks, and `kernels` share one chip; run it by itself, as `kernel`"
            raise ConfigError(problem, key=("type",), value=config.only_kernel.type)
        if plan.flops is not None:
            self.facts["flops"] = plan.flops, self.facts["flops"][1]
        self.accept(plan)
        self._require_room(binding, scratch_bytes(binding, plan))
        if not device:  # several kernels are announced together
            self._announce(plan)
        device = device or self._device(binding, plan)
        if not config.simulation.numerics:
            self.findings += self._simulate(binding, plan, device, []).values()
            return
        with one_blas_thread():
            data = Data(binding, plan, device, self.progress, self.tally)
            gaps = self._simulate(binding, plan, device, [data.values])
            data.compare()
            self.stored, self.outputs = data.stored(), data.outputs()
            self.facts["numerics"], findings = data.verdict(
                self.outputs, gaps, cache(lambda: self._trace_back(binding, gaps)), partial(self._run_again, binding)
            )
        self.findings += findings

    def _prepare(self, binding: Binding) -> LaunchPlan:
        if binding.config.only_kernel.type != ASCEND_C:
            return prepare(binding, self.tables)
        from npusim.ascendc.entry import plan_entry

        self.progress("compiling", None)
        plan = plan_entry(binding.config.only_kernel, self.target, binding.allocation, binding.value)  # type: ignore[arg-type]
        self._hosts.callback(plan.host.close)
        return plan

    def _device(self, binding: Binding, plan: LaunchPlan) -> Device:
        device = Device(self.target.memory, plan.ranks, plan.symmetric)
        if self.config.simulation.l2 == "warm":
            device = self._repeat(binding, lambda: Device(self.target.memory, plan.ranks, plan.symmetric), "warming L2")
            device.reset_clock()
        return device

    def _simulate(
        self, binding: Binding, plan: LaunchPlan, device: Device, observers: list[Observer]
    ) -> dict[str, Finding]:
        """Runs the launch with its checks. Returns a finding for each output that is not completely written."""
        simulation, coverage = self.config.simulation, _coverage(binding, plan)
        # An unwritten float shows as NaN, and is then traced back. An unwritten integer does not show.
        integers = simulation.numerics and any(output.dtype not in FLOATS for output in binding.outputs.values())
        if covered := simulation.hazards or integers:
            observers.append(coverage)
        self.launch(plan, device, observers, binding.outputs, self._reporter("simulating"))
        return coverage.findings() if covered else {}

    def _trace_back(self, binding: Binding, gaps: dict[str, Finding]) -> Provenance:
        """Runs the launch again, slowly, to see where its bad values come from. It adds to `gaps`."""
        plan = self._prepare(binding)
        device = self._device(binding, plan)  # with L2 as it was, so that even a race has the same outcome
        fill_gm(device, binding, plan, {name: binding.value(name) for name in binding.inputs})
        fresh = {tile.region.allocation for name, tile in plan.tensors.items() if name not in binding.inputs}
        provenance = Provenance(device.gm, plan.buffers.sizes(), fresh)
        values, coverage = Values(provenance), _coverage(binding, plan)
        device.launch(plan.programs, [values, coverage], progress=self._reporter("tracing bad values"))
        values.finish()
        gaps.update(coverage.findings())
        return provenance

    def _run_again(self, binding: Binding, observer: Observer) -> None:
        plan = self._prepare(binding)
        self._repeat(binding, partial(self._device, binding, plan), "tracing bad values", observer)

    def _repeat(self, binding: Binding, new_device: Callable[[], Device], doing: str, *observers: Observer) -> Device:
        """Runs the launch on a new device, with values only if they steer it."""
        with suppress(ValuesNeeded):
            (device := new_device()).launch(self._prepare(binding).programs, observers, progress=self._reporter(doing))
            return device
        device, plan = new_device(), self._prepare(binding)
        fill_gm(device, binding, plan, {name: binding.value(name) for name in binding.inputs})
        values = Values(Memory(device.gm, plan.buffers.sizes()))
        device.launch(plan.programs, [values, *observers], progress=self._reporter(doing))
        device.gm.clear()
        return device

    def _reporter(self, doing: str) -> Callable[[int], None]:
        total = self.instructions
        return lambda issued: self.progress(doing, min(issued / total, 0.99) if total else None)


def _coverage(binding: Binding, plan: LaunchPlan) -> Coverage:
    return Coverage(plan.tensors[name] for name in binding.outputs if name not in binding.inputs)
