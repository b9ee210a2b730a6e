"""A run with `simulation.estimate`: sampled where that is safe, and otherwise exact. See docs/estimate.md."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from math import ceil
from statistics import fmean
from typing import Any

import numpy as np

from npusim.analysis.path_tables import scaled_tables
from npusim.engine.device import Device
from npusim.engine.events import Observer
from npusim.engine.machine import Machine
from npusim.engine.memory import MemorySystem
from npusim.errors import Finding
from npusim.isa.dtypes import Array
from npusim.lang.driver import kernel_code
from npusim.observe.path import Stretch
from npusim.observe.trace import Trace
from npusim.program.cost import TICKS_PER_CYCLE
from npusim.program.ops import ValuesNeeded
from npusim.program.plan import LaunchPlan, Rounds
from npusim.run.binding import Binding
from npusim.run.budget import require_room
from npusim.run.config import Config
from npusim.run.duration import warn_if_long
from npusim.run.execution import Execution, Progress, execute, prepare
from npusim.run.sample import Sample, Unsafe
from npusim.run.summary import LAUNCH_KEYS, Run

_MAX_HBM_BUSY = 0.25  # if HBM is busy for more of the time, the sample's misses cannot be trusted

Begun = dict[int, list[float]]  # when each core begins each round


def estimate(config: Config, arrays: Mapping[str, Any], progress: Progress) -> Run:
    try:
        if config.simulation.numerics:
            raise Unsafe("values need every task; add --timing-only, or simulation.numerics: false")
        if config.simulation.l2 == "warm":
            raise Unsafe("a sample cannot leave L2 as warm as a whole launch does")
        run = SampledExecution(config, progress).complete(arrays)
    except (Unsafe, ValuesNeeded) as error:
        run = execute(config, arrays, progress)
        reason = error if isinstance(error, Unsafe) else "computed values steer the kernel, and they need every task"
        run.summary["sampling"] = f"ran exactly: {reason}"
    return run


class SampledExecution(Execution):
    """Raises Unsafe, before or after it has simulated the sample."""

    def _require_room(self, binding: Binding, scratch_bytes: int = 0) -> None:
        """The size of the trace is known only once the sample is."""
        require_room(self.config, binding.inputs, binding.outputs, 0)

    def _announce(self, plan: LaunchPlan) -> None:
        if plan.symmetric is not None:
            raise Unsafe("a run on several chips is not sampled")
        if not plan.rounds:
            raise Unsafe("this kernel and schedule do not assign their tasks in rounds that can be sampled")
        self.sample, self.rereads = Sample(_work(plan.rounds), self.instructions), plan.rounds.rereads
        self.instructions = round(self.instructions / self.sample.scale)
        warn_if_long(self.config.simulation, [self.work._replace(instructions=self.instructions)])

    def _simulate(
        self, binding: Binding, plan: LaunchPlan, device: Device, observers: list[Observer]
    ) -> dict[str, Finding]:
        """Where rounds share data, the sample runs twice, and the trace and the checks are of the second run."""
        super()._require_room(binding)
        assert isinstance(device.memory, MemorySystem)
        self.memory, self.warm = device.memory, False
        input_bytes, output_bytes = (
            sum(plan.tensors[name].region.nbytes for name in names) for names in (binding.inputs, binding.outputs)
        )
        cold, begun = self._run_sample(binding, plan, device, observed=not self.rereads)
        self.traffic = self.memory.traffic()
        self._check_hbm(cold, input_bytes, output_bytes)
        self.end_tick = self._end_tick(cold, begun)
        if self.rereads:
            self.warm = self.traffic["hbm_read_bytes"] * self.sample.scale > input_bytes
            device = device if self.warm else Device(self.target.memory)
            device.reset_clock()
            second = self._run_sample(binding, prepare(binding, self.tables), device, observed=True)
            warm_end_tick = self._end_tick(*second)
            if self.warm:
                self._discount_misses(warm_end_tick, input_bytes)
        return {}

    def _run_sample(self, binding: Binding, plan: LaunchPlan, device: Device, observed: bool) -> tuple[Machine, Begun]:
        assert plan.rounds
        begun = self._select_sample(plan.rounds, device)
        if observed:  # gaps in the outputs are expected, so their coverage is not checked
            self.launch(plan, device, [], binding.outputs, self._reporter("simulating the sample"))
        elif not device.launch(plan.programs, progress=self._reporter("filling L2")).finished:
            raise Unsafe("the kernel is faulty")
        assert device.machine
        return device.machine, begun

    def _select_sample(self, rounds: Rounds, device: Device) -> Begun:
        """Returns a record that the run fills."""
        begun: Begun = defaultdict(list)
        rounds.selected = self.sample.rounds
        rounds.on_begin = lambda number: begun[number].append(device.machine.env.now if device.machine else 0)
        return begun

    def _end_tick(self, machine: Machine, begun: Begun) -> float:
        """The end of the whole run, as this launch of the sample predicts it."""
        if not begun[self.sample.rounds[-1]]:
            raise Unsafe("the kernel's programs do not take all of their tasks from its deal")
        starts = [fmean(begun[number]) for number in self.sample.rounds[1:]]
        self.picked_span = starts[0], starts[-1]
        return machine.start_tick + self.sample.ticks(np.diff(starts), machine.group_ticks())

    def _discount_misses(self, warm_end_tick: float, input_bytes: int) -> None:
        """A sample misses on data that skipped rounds would have fetched. The warm run shows what that costs."""
        memory, missed_bytes = self.memory, self.traffic["hbm_read_bytes"] * self.sample.scale
        spared_bytes = missed_bytes - memory.traffic()["hbm_read_bytes"] * self.sample.scale
        surplus_share = (missed_bytes - input_bytes) / max(spared_bytes, missed_bytes - input_bytes)
        surplus_ticks = (self.end_tick - warm_end_tick) * surplus_share
        if input_bytes < self.config.hardware.l2_mib * 2**20:  # so the whole run fetches each byte once
            self.end_tick -= surplus_ticks
        elif abs(surplus_ticks) < 0.02 * self.end_tick:
            self.end_tick -= surplus_ticks / 2
        else:
            raise Unsafe("misses in L2 matter, and skipping rounds changes what later ones find there")

    def _check_hbm(self, machine: Machine, input_bytes: int, output_bytes: int) -> None:
        """Skipped rounds neither bring data into L2 nor push any out."""
        chip, traffic = self.config.hardware, self.traffic
        possible_bytes = (machine.end_tick - machine.start_tick) / self.memory.hbm.ticks_per_byte
        busy = (traffic["hbm_read_bytes"] + traffic["hbm_write_bytes"]) / possible_bytes
        if self.rereads and busy > _MAX_HBM_BUSY:
            raise Unsafe(f"HBM is busy {busy:.0%} of the time, and skipping rounds changes what later ones find in L2")
        # Outputs are written back only once L2 is full, which a sample may be too short to reach.
        pushed_out = max(0, 1 - chip.l2_mib * 2**20 / max(1, input_bytes + output_bytes))
        unseen_bytes = output_bytes * pushed_out / self.sample.scale - traffic["hbm_write_bytes"]
        unseen = unseen_bytes * self.target.memory.hbm_write_cost / possible_bytes
        if unseen > 0.01 and busy + unseen > _MAX_HBM_BUSY:  # an HBM that is mostly idle writes back unnoticed
            raise Unsafe("a sample leaves outputs in L2 that the whole run spends time writing back")

    def _path_tables(self, path: Sequence[Stretch], trace: Trace, start_ticks: Mapping[str, int]) -> dict[str, Any]:
        return scaled_tables(path, trace, start_ticks, self.picked_span, ceil(self.end_tick)) | {"estimated": True}

    def result(self) -> Run:
        if any(finding.severity == "error" for finding in (*self.findings, *self.tally.findings())):
            raise Unsafe("the kernel is faulty")
        run = super().result()
        summary, chip = run.summary, self.config.hardware
        scale, sampled = self.sample.scale, self.sample.rounds
        cycles = ceil(self.end_tick / TICKS_PER_CYCLE)
        shorter = summary["cycles"] / cycles
        notes = [f"simulated {len(sampled)} of {sampled[-1] + 1:,} rounds of tasks"]
        if self.config.simulation.hazards:
            notes.append("races were checked in those alone")
        if run.trace:
            notes.append("the trace has only those" + ", with their data already in L2" * self.warm)
        summary |= {
            "estimated": True,
            "sampling": "; ".join(notes),
            "cycles": cycles,
            "time_us": cycles / chip.clock_mhz,
            "tflops": summary["tflops"] * shorter,
            "peak_fraction": summary["peak_fraction"] * shorter,
            "tile_instructions": round(summary["tile_instructions"] * scale),
            "cores": None,
        }
        memory = summary["memory"]
        memory |= {
            name: round(each * scale) if name.endswith("_bytes") else each for name, each in self.traffic.items()
        }
        memory["hbm_write_bytes"] = None
        if self.rereads:
            memory["hbm_read_bytes"] = memory["l2_hit_ratio"] = None
        for warning in summary["findings"]:
            warning["message"] += " (counted in the sampled rounds alone)"
        summary["launches"][0] |= {key: summary[key] for key in LAUNCH_KEYS}
        return run


def _work(rounds: Rounds) -> Array:
    """[round, group, measure]. The first measure counts tasks."""
    with kernel_code():
        tasks = np.array([(1, *rounds.work(task)) for task in range(rounds.tasks)], float)
    return np.pad(tasks, ((0, -rounds.tasks % rounds.groups), (0, 0))).reshape(-1, rounds.groups, tasks.shape[1])
