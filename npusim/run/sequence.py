"""A config with `kernels`: they run in order on one device, and pass tensors to one another."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from npusim.engine.device import Device
from npusim.errors import ConfigError, choices
from npusim.isa.dtypes import Array
from npusim.lang import Table
from npusim.program.ops import ValuesNeeded
from npusim.run.binding import Binding, Passed, bind_tensors, given_tensors
from npusim.run.config import Config
from npusim.run.duration import warn_if_long
from npusim.run.execution import Execution, Progress
from npusim.run.joining import joined
from npusim.run.steps import Step
from npusim.run.summary import Run
from npusim.run.tensor_files import Given, read_tensors
from npusim.targets import target_of


def execute_sequence(config: Config, arrays: Mapping[str, Any], progress: Progress) -> Run:
    """Bad input raises ConfigError. A kernel that does not finish ends the run."""
    sequence = _Sequence(config, progress)
    runs = sequence.bind(arrays)
    while not runs:
        try:
            runs = sequence.run()
        except _ValuesNeeded as missing:
            sequence.steering.add(missing.args[0])
    run = joined(config, runs)
    if config.simulation.estimate:
        run.summary["sampling"] = "ran exactly: a run of several kernels is not sampled"
    return run


class _ValuesNeeded(Exception):
    """A program turns out to read what an earlier kernel wrote without values. The argument is that kernel's name."""


class _Sequence:
    def __init__(self, config: Config, progress: Progress) -> None:
        self.config, self.progress = config, progress
        self.bindings: dict[str, Binding] = {}
        self.steering: set[str] = set()  # the kernels that compute values even in a run without them
        self._allocations: dict[str, str] = {}  # of each KERNEL.TENSOR: the first name under which it appeared
        self._latest: dict[str, Passed] = {}  # by allocation: what the next kernel would find there
        self._written: dict[str, dict[str, Array]] = {}  # the outputs of each kernel that ran with values

    def bind(self, arrays: Mapping[str, Any]) -> list[Run]:
        """Checks the tensors of all kernels before any of them runs. Returns a run only if a kernel is faulty."""
        given = self._by_kernel(given_tensors(self.config, arrays))
        expected = self._by_kernel(read_tensors(self.config.inputs.expected, ("inputs", "expected")))
        works = []
        for number, step in enumerate(self.config.kernels):
            config = self.config.model_copy(update={"kernel": step.kernel, "kernels": []})
            execution = Execution(config, self.progress, step.name)
            with _placed(number), execution.collecting_faults():
                passed = {name: self._source(step, name) for name in step.sources}
                binding = bind_tensors(config, given[step.name], expected[step.name], passed, f"{step.name}.")
                execution.describe(binding)
                self._publish(step.name, binding)
            if execution.findings:
                return [execution.result()]
            works.append(execution.work)
        self._find_steering()
        warn_if_long(self.config.simulation, works)
        return []

    def _find_steering(self) -> None:
        """The writers of later kernels' tables, and the writers of their inputs in turn."""
        for kernel, binding in reversed(self.bindings.items()):
            for name, passed in binding.passed.items():
                if passed.writer and (kernel in self.steering or isinstance(binding.inputs[name], Table)):
                    self.steering.add(passed.writer)

    def _by_kernel(self, tensors: Mapping[str, Given]) -> dict[str, dict[str, Given]]:
        found: dict[str, dict[str, Given]] = {step.name: {} for step in self.config.kernels}
        for full_name, given in tensors.items():
            kernel, dot, name = full_name.partition(".")
            if not dot or kernel not in found:
                raise given.error(f"must be named KERNEL.TENSOR, after one of the kernels; {choices(kernel, found)}")
            found[kernel][name] = given
        return found

    def _source(self, step: Step, name: str) -> Passed:
        source = step.sources[name]
        if source not in self._allocations:
            kernel = source.partition(".")[0]
            known = (each for each in self._allocations if each.startswith(f"{kernel}."))
            raise ConfigError(
                f"{kernel} has no such tensor; {choices(source, known)}", key=("from", name), value=source
            )
        return self._latest[self._allocations[source]]._replace(source=source)

    def _publish(self, kernel: str, binding: Binding) -> None:
        """Makes a kernel's tensors known to the later ones. Their values are fetched only when they are needed."""
        self.bindings[kernel] = binding
        for name in {**binding.inputs, **binding.outputs}:
            tensor = binding.inputs.get(name) or binding.outputs[name]
            allocation = self._allocations[f"{kernel}.{name}"] = binding.allocation(name)
            passed = binding.passed.get(name)
            passed = passed or Passed(tensor, allocation, partial(binding.value, name), name in binding.given)
            if name in binding.outputs:
                passed = passed._replace(value=partial(self._output, kernel, name), writer=kernel)
            self._latest[allocation] = passed._replace(tensor=tensor)

    def _output(self, kernel: str, name: str) -> Array:
        if kernel not in self._written:
            raise _ValuesNeeded(kernel)
        return self._written[kernel][name]

    def run(self) -> list[Run]:
        device, simulation = Device(target_of(self.config.hardware).memory), self.config.simulation
        if simulation.l2 == "warm":
            self._launch_all(device, numerics=False, hazards=False, trace=False)
            device.reset_clock()
        return self._launch_all(device)

    def _launch_all(self, device: Device, **switches: bool) -> list[Run]:
        runs: list[Run] = []
        self._written.clear()
        for number, (kernel, binding) in enumerate(self.bindings.items()):
            try:
                with _placed(number):
                    runs.append(self._launch(kernel, device, switches))
            except ConfigError:
                if all(run.summary["status"] == "ok" for run in runs):
                    raise
                # A faulty kernel has written a table that this one refuses. The fault is the cause.
                runs.append(Execution(binding.config, self.progress, kernel).result())
            device.gm.clear()  # a later kernel gets its inputs from its binding
            if runs[-1].summary["time_us"] is None:
                break
        return runs

    def _launch(self, kernel: str, device: Device, switches: Mapping[str, bool]) -> Run:
        binding = self.bindings[kernel]
        simulation = binding.config.simulation.model_copy(update={"l2": "cold", **switches})
        if steers := not simulation.numerics and kernel in self.steering:
            simulation = simulation.model_copy(update={"numerics": True, "check": False})
        config = binding.config.model_copy(update={"simulation": simulation})
        execution = Execution(config, lambda doing, share: self.progress(f"{kernel}: {doing}", share), kernel)
        try:
            with execution.collecting_faults():
                execution.run(replace(binding, config=config, expected={} if steers else binding.expected), device)
        except ValuesNeeded:
            raise _ValuesNeeded(kernel) from None
        if execution.stored:
            self._written[kernel] = execution.stored
        run = execution.result()
        if steers:
            run.outputs, run.summary["numerics"] = {}, None
            run.summary["warnings"].append(
                f"The values of {kernel} were computed, because they steer it or a later kernel."
            )
        return _with_full_names(run, f"{kernel}.")


def _with_full_names(run: Run, prefix: str) -> Run:
    def named(tensors: Mapping[str, Any]) -> dict[str, Any]:
        return {prefix + name: each for name, each in tensors.items()}

    summary = run.summary
    summary["generated_inputs"] = [prefix + name for name in summary["generated_inputs"]]
    if numerics := summary["numerics"]:
        summary["numerics"] = numerics | {key: named(numerics[key]) for key in ("outputs", "expected")}
    return Run(summary, named(run.outputs), named(run.tables), run.trace)


@contextmanager
def _placed(number: int) -> Iterator[None]:
    """Moves an error about `kernel` to that kernel's entry in `kernels`."""
    try:
        yield
    except ConfigError as error:
        if error.key[:1] == ("kernel",):
            error.key = ("kernels", number, *error.key[1:])
        raise
