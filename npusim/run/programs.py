"""The run of an Ascend C program that has its own `main`. Each of its launches is simulated as it comes."""

from collections.abc import Mapping
from contextlib import closing, nullcontext
from functools import partial
from typing import Any

import numpy as np

from npusim.ascendc.build import Build
from npusim.ascendc.kernel import AscendC
from npusim.ascendc.keys import as_text
from npusim.ascendc.launch import Launch
from npusim.ascendc.session import Session
from npusim.ascendc.wording import in_cpp
from npusim.errors import ConfigError, Finding, KernelFault
from npusim.observe.values import Memory, Values
from npusim.program.ops import ValuesNeeded
from npusim.run.budget import require_memory
from npusim.run.config import Config
from npusim.run.data import one_blas_thread
from npusim.run.execution import Progress
from npusim.run.launches import Launches
from npusim.run.summary import Run
from npusim.targets import target_of
from npusim.targets.ascend_a2.target import AscendA2


def execute_program(config: Config, arrays: Mapping[str, Any], progress: Progress) -> Run:
    """Bad input raises ConfigError. A launch that does not finish ends the program."""
    if arrays or config.inputs.files or config.inputs.expected:
        raise ConfigError("are for a kernel with an `entry`; a `main` makes its own tensors", key=("inputs",))
    assert isinstance(config.kernel, AscendC)
    progress("compiling", None)
    try:
        program = _Program(config, config.kernel, config.kernel.built(), progress)
        try:
            run = program.run(config.simulation.numerics)
        except ValuesNeeded:
            run = program.run(with_values=True)
            run.summary["warnings"].append("Values were computed, because they steer the program. So it ran twice.")
    except ConfigError as error:
        if error.key[:1] not in (("kernel",), ("simulation",)) and not error.place:
            error.key = ("kernel", *error.key)
        raise
    if config.simulation.numerics:
        run.summary["numerics"] = {"passed": None, "outputs": {}, "expected": {}}
    if config.simulation.estimate:
        run.summary["sampling"] = "ran exactly: Ascend C is not sampled"
    return run


class _Program:
    def __init__(self, config: Config, kernel: AscendC, build: Build, progress: Progress) -> None:
        self.config, self.kernel, self.build, self.progress = config, kernel, build, progress

    def run(self, with_values: bool) -> Run:
        launches = Launches(self.config)
        if self.config.simulation.l2 == "warm":
            quiet = self.config.simulation.model_copy(update={"hazards": False, "trace": False})
            before = Launches(self.config.model_copy(update={"simulation": quiet}))
            self._once(before, with_values)
            launches.device = before.device
            launches.device.reset_clock()
        return self._once(launches, with_values)

    def _once(self, launches: Launches, with_values: bool) -> Run:
        target = target_of(self.config.hardware)
        assert isinstance(target, AscendA2)
        findings: list[Finding] = []
        with closing(Session(self.kernel, self.build, target, list(map(as_text, self.kernel.argv)))) as session:
            session.with_values = with_values
            session.require_room = partial(require_memory, advice="skip the values with --timing-only", key=("kernel",))
            try:
                with one_blas_thread() if with_values else nullcontext(), np.errstate(all="ignore"):
                    while self._next_launch(session, launches):
                        pass
            except KernelFault as error:
                findings += map(in_cpp, error.findings)
        if session.exit_status:
            findings.append(Finding("exit", f"main returns {session.exit_status}"))
        if findings and session.missed_values:
            raise ValuesNeeded  # it has probably failed on the values that it lacks
        run = launches.finish([*findings, *session.tally.take()])
        run.summary["program"] = session.program()
        if missed := session.missed_values:
            run.summary["warnings"].append(f"main copies {missed.name}, whose values were not computed (timing only).")
        if not run.summary["launches"] and not findings:
            run.summary["warnings"].append("main launches no kernel, so the run has no time.")
        return run

    def _next_launch(self, session: Session, launches: Launches) -> bool:
        """Returns whether the program goes on."""
        self.progress("running main", None)
        if not (message := session.next_launch()):
            return False
        if session.missed_values:
            raise ValuesNeeded  # this launch may depend on them
        launch = Launch(session, message)
        values = Values(Memory(session.gm.bytes_by_name, launch.plan.buffers.sizes()))
        report = partial(self.progress, f"simulating {launch.name}", None)
        if not launches.add(launch.name, launch.plan, [values] * session.with_values, progress=lambda count: report()):
            return False
        values.finish()
        session.now_tick = launches.device.now
        launch.end()
        return True
