"""Scheduler threads on the AI CPUs, which dispatch tasks to the cores as their predecessors finish.

All communication between programs goes through a Channel. A core drains its pipes before it reports a task as
finished, and the threads pass their shared queues to each other through a Channel too. So a chain of puts and gets
orders each task's last store before its successors' first loads, whichever threads and cores handle them.
"""

from collections import deque
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from npusim.lang import Channel, Core, Launch, Program, ceil_div, stage

from .tasks import Task, Unit, successors

T = TypeVar("T")

THREADS = 3
SLOTS = 2  # a core holds a running task and a waiting one
UNITS: tuple[Unit, ...] = ("cube", "vector")


@dataclass(eq=False)
class _Worker:
    """A cube or vector core, as its thread sees it. None in its mailbox tells it to stop."""

    unit: Unit
    mailbox: Channel[int | None]


class _Report(NamedTuple):
    worker: _Worker
    task: int


class _Queues:
    """The state that the threads share."""

    def __init__(self, tasks: Sequence[Task], edges: list[list[int]]) -> None:
        self.tasks = tasks
        self.unfinished = len(tasks)
        self.predecessors = [0] * len(tasks)
        for later in edges:
            for number in later:
                self.predecessors[number] += 1
        self.ready: dict[Unit, deque[int]] = {unit: deque() for unit in UNITS}
        for number, task in enumerate(tasks):
            if not self.predecessors[number]:
                self.ready[task.unit].append(number)

    def release(self, successor: int) -> bool:
        """Counts one predecessor as finished, and returns whether the successor is now ready."""
        self.predecessors[successor] -= 1
        if not self.predecessors[successor]:
            self.ready[self.tasks[successor].unit].append(successor)
        return not self.predecessors[successor]

    def finish(self) -> bool:
        """Counts one task as finished, and returns whether it was the last."""
        self.unfinished -= 1
        return not self.unfinished

    def take(self, unit: Unit, slots: int, threads: int) -> tuple[list[int], bool]:
        """Returns a batch of ready tasks, and whether all tasks have finished.

        A batch is at most an equal part of the queue, so that the threads have equally many edges to release.
        """
        ready = self.ready[unit]
        return [ready.popleft() for _ in range(min(slots, ceil_div(len(ready), threads)))], not self.unfinished


class _Thread:
    def __init__(self, index: int, scheduler: "_Scheduler") -> None:
        self.scheduler = scheduler
        self.inbox: Channel[_Report | str] = Channel(f"inbox of scheduler {index}")
        self.held: dict[_Worker, int] = {}  # tasks at each core; the one served longest ago comes first
        self.reports: list[_Report] = []
        self.idle = self.finished = self.being_woken = False

    def program(self, core: Core) -> Program:
        if core.index == 0:
            yield from self.scheduler.shared.put(core, _Queues(self.scheduler.tasks, self.scheduler.edges))
        while not self.finished:
            if self.idle:  # rounds that find nothing are not simulated, so a core that hangs shows as a deadlock
                self.receive((yield from self.inbox.get(core)))
            self.idle = True
            for unit in UNITS:
                yield from self.poll(core, unit)
                yield from self.release(core, unit)
                yield from self.dispatch(core, unit)
        for worker in self.held:
            yield from worker.mailbox.put(core, None)

    def receive(self, message: _Report | str) -> None:
        self.idle = False
        if isinstance(message, _Report):
            self.reports.append(message)
        else:
            self.being_woken = False

    def poll(self, core: Core, unit: Unit) -> Program:
        busy = sum(worker.unit == unit and count > 0 for worker, count in self.held.items())
        if not busy:
            return
        _spend(core, busy * self.scheduler.costs.poll_cycles)
        yield from self.inbox.put(core, "now")  # marks how far to read without blocking
        while (message := (yield from self.inbox.get(core))) != "now":
            self.receive(message)

    def release(self, core: Core, unit: Unit) -> Program:
        for report in [each for each in self.reports if each.worker.unit == unit]:
            self.reports.remove(report)
            self.held[report.worker] -= 1
            for successor in self.scheduler.edges[report.task]:
                _spend(core, self.scheduler.costs.release_cycles)
                if (yield from self.with_queues(core, _Queues.release, successor)):
                    yield from self.wake_all(core)
            if (yield from self.with_queues(core, _Queues.finish)):
                yield from self.wake_all(core)

    def dispatch(self, core: Core, unit: Unit) -> Program:
        """Idle cores are served first, and then the waiting slots."""
        workers = [worker for worker in self.held if worker.unit == unit]
        slots = [worker for slot in range(SLOTS) for worker in workers if self.held[worker] <= slot]
        threads = len(self.scheduler.threads)
        batch, self.finished = yield from self.with_queues(core, _Queues.take, unit, len(slots), threads)
        for worker, task in zip(slots, batch, strict=False):
            self.held[worker], self.idle = self.held.pop(worker) + 1, False
            _spend(core, self.scheduler.costs.dispatch_cycles)
            yield from worker.mailbox.put(core, task)

    def with_queues(self, core: Core, change: Callable[..., T], *arguments: Any) -> Generator[Any, Any, T]:
        """Applies `change` to the shared queues, as if under a lock that takes no time."""
        queues = yield from self.scheduler.shared.get(core)
        result = change(queues, *arguments)
        yield from self.scheduler.shared.put(core, queues)
        return result

    def wake_all(self, core: Core) -> Program:
        for thread in self.scheduler.threads:
            if not thread.being_woken:  # one unread message is enough
                thread.being_woken = True
                yield from thread.inbox.put(core, "wake up")


class _Scheduler:
    def __init__(self, launch: Launch, tasks: Sequence[Task]) -> None:
        self.tasks, self.edges, self.costs = tasks, successors(tasks, launch), launch.chip.ai_cpu
        self.shared: Channel[_Queues] = Channel("ready queues")
        groups = launch.chip.cube_cores
        self.threads = [_Thread(index, self) for index in range(min(THREADS, groups))]
        self.workers: dict[tuple[Unit, int, int], tuple[_Worker, _Thread]] = {}
        for group in range(groups):
            thread = self.threads[group * len(self.threads) // groups]
            cores: tuple[tuple[Unit, int], ...] = (("cube", 0), ("vector", 0), ("vector", 1))
            for unit, sub_index in cores:
                worker = _Worker(unit, Channel(f"tasks of {unit}{group}" + f".{sub_index}" * (unit == "vector")))
                self.workers[unit, group, sub_index] = worker, thread
                thread.held[worker] = 0

    def work(self, core: Core, unit: Unit, sub_index: int) -> Program:
        worker, thread = self.workers[unit, core.index, sub_index]
        while (number := (yield from worker.mailbox.get(core))) is not None:
            with core.labelled(self.tasks[number].label):
                self.tasks[number].run(core)
            _drain(core)
            yield from thread.inbox.put(core, _Report(worker, number))


@stage("scheduling")
def _spend(core: Core, cycles: float) -> None:
    core.scalar_work(cycles=cycles)


@stage("end of task")
def _drain(core: Core) -> None:
    core.barrier("ALL")


def start(launch: Launch, tasks: Sequence[Task]) -> None:
    """Runs the tasks on the whole chip, with the same result as if one ran after another."""
    scheduler = _Scheduler(launch, tasks)
    launch.start(
        cube=lambda core: scheduler.work(core, "cube", 0),
        vector=lambda core: scheduler.work(core, "vector", core.sub_index),
        control=tuple(thread.program for thread in scheduler.threads),
        tasks=len(tasks),
    )
