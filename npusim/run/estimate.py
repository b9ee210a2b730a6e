"""A run with `simulation.estimate`: sampled where that is safe, and otherwise exact. See docs/estimate.md."""

from collections import defaultdict
from collections.abc import Mapping
from math import ceil
from statistics import fmean
from typing import Any

import numpy as np

from npusim.engine.device import Device
from npusim.engine.events import Observer
from npusim.engine.machine import Machine
from npusim.engine.memory import MemorySystem
from npusim.errors import Finding
from npusim.isa.dtypes import Array
from npusim.lang.driver import kernel_code
from npusim.program.cost import TICKS_PER_CYCLE
from npusim.program.ops import ValuesNeeded
from npusim.program.plan import LaunchPlan, Rounds
from npusim.run.binding import Binding
from npusim.run.config import Config
from npusim.run.execution import Execution, Progress, execute, prepare
from npusim.run.sample import MIN_ROUNDS, Sample, Unsafe
from npusim.run.summary import LAUNCH_KEYS, Run

_MAX_HBM_BUSY = 0.25  # if HBM is busy for more of the time, the sample's misses cannot be trusted


def estimate(config: Config, arrays: Mapping[str, Any], progress: Progress) -> Run:
    try:
        if config.simulation.numerics:
            raise Unsafe("values need every task; add --timing-only, or simulation.numerics: false")
        if config.simulation.l2 == "warm":
            raise Unsafe("a sample cannot leave L2 as warm as a whole launch does")
        untraced = config.model_copy(update={"simulation": config.simulation.model_copy(update={"trace": False})})
        run = SampledExecution(untraced, progress).complete(arrays)
        run.summary["config"]["simulation"] = config.simulation.model_dump(mode="json")
    except (Unsafe, ValuesNeeded) as error:
        run = execute(config, arrays, progress)
        reason = error if isinstance(error, Unsafe) else "computed values steer the kernel, and they need every task"
        run.summary["sampling"] = f"ran exactly: {reason}"
    return run


class SampledExecution(Execution):
    """Raises Unsafe, before or after it has simulated the sample."""

    def _simulate(
        self, binding: Binding, plan: LaunchPlan, device: Device, observers: list[Observer]
    ) -> dict[str, Finding]:
        if not isinstance(memory := device.memory, MemorySystem):
            raise Unsafe("a run on several chips is not sampled")
        if not (rounds := plan.rounds):
            raise Unsafe("this kernel and schedule do not assign their tasks in rounds that can be sampled")
        if (count := len(rounds.selected)) < MIN_ROUNDS:
            raise Unsafe(f"sampling needs {MIN_ROUNDS} rounds of tasks, and this run has {count}")
        self.sample = sample = Sample(_work(rounds), self.instructions)
        self.instructions = round(self.instructions / sample.scale)
        self.memory, self.rereads = memory, rounds.rereads
        begun = self._select_sample(rounds, device)
        super()._simulate(binding, plan, device, observers)  # gaps in the outputs are expected here
        assert self.machine
        self.traffic = memory.traffic()
        input_bytes, output_bytes = (
            sum(plan.tensors[name].region.nbytes for name in names) for names in (binding.inputs, binding.outputs)
        )
        self._check_hbm(self.machine, input_bytes, output_bytes)
        self.end_tick = self._end_tick(self.machine, begun)
        if self.rereads:
            self._discount_misses(binding, device, self.machine, input_bytes)
        return {}

    def _select_sample(self, rounds: Rounds, device: Device) -> dict[int, list[float]]:
        """Returns a record, which the run fills, of when each core begins each round."""
        begun: dict[int, list[float]] = defaultdict(list)
        rounds.selected = self.sample.rounds
        rounds.on_begin = lambda number: begun[number].append(device.machine.env.now if device.machine else 0)
        return begun

    def _end_tick(self, machine: Machine, begun: Mapping[int, list[float]]) -> float:
        if not begun[self.sample.rounds[-1]]:
            raise Unsafe("the kernel's programs do not take all of their tasks from its deal")
        picked_ticks = np.diff([fmean(begun[number]) for number in self.sample.rounds[1:]])
        return machine.start_tick + self.sample.ticks(picked_ticks, machine.group_ticks())

    def _discount_misses(self, binding: Binding, device: Device, cold: Machine, input_bytes: int) -> None:
        """A sample misses on data that skipped rounds would have fetched. Running it again shows what that costs."""
        memory, missed_bytes = self.memory, self.traffic["hbm_read_bytes"] * self.sample.scale
        if missed_bytes <= input_bytes:
            return
        plan = prepare(binding, self.tables)
        assert plan.rounds
        device.reset_clock()
        begun = self._select_sample(plan.rounds, device)
        warm = device.launch(plan.programs, progress=self._reporter("measuring the cost of L2 misses"))
        spared_bytes = missed_bytes - memory.traffic()["hbm_read_bytes"] * self.sample.scale
        surplus_share = (missed_bytes - input_bytes) / max(spared_bytes, missed_bytes - input_bytes)
        surplus_ticks = (self.end_tick - self._end_tick(warm, begun)) * surplus_share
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

    def result(self) -> Run:
        run = super().result()
        summary, chip = run.summary, self.config.hardware
        if summary["status"] != "ok":
            raise Unsafe("the kernel is faulty")
        scale, sampled = self.sample.scale, self.sample.rounds
        cycles = ceil(self.end_tick / TICKS_PER_CYCLE)
        shorter = summary["cycles"] / cycles
        races = "; races were checked in those alone" if self.config.simulation.hazards else ""
        summary |= {
            "estimated": True,
            "sampling": f"simulated {len(sampled)} of {sampled[-1] + 1:,} rounds of tasks, without a trace{races}",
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
