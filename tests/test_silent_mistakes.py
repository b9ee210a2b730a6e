"""Mistakes in a kernel's Python that would give a wrong time with no other sign."""

import collections
import inspect
import itertools
import operator
from dataclasses import dataclass
from textwrap import dedent, indent
from types import SimpleNamespace

import numpy as np
import pytest
from support import command, config, fault_of, sketch

import npusim
from npusim.lang import Index, stage

CALLS = 0


def source_of(program, **simulation):
    """`program(core, u)` runs on the vector cores of one group."""

    def launch(launch):
        u = launch.buffer("UB", "u", (8, 64), "fp32")
        launch.start(vector=lambda core: program(core, u), groups=1)

    return config(sketch(launch), **simulation)


def text_at(location):
    with open(location.file) as source:
        return source.readlines()[location.line - 1].strip()


@dataclass(slots=True)
class Slots:
    rows: int = 1


def _stale_stages():
    """Each gives a function that reads a value, and one that changes it from 1 to 2."""
    rows = 1

    def change():
        nonlocal rows
        rows = 2

    class Holder:
        rows = 1

        @property
        def indirect(self):
            return self.rows

    instance, slots, space, items, mapping = Holder(), Slots(), SimpleNamespace(rows=1), [1], {"rows": [1]}
    instance.rows = 1
    return {
        "closure": (lambda: rows, change),
        "global": (lambda: 1 + CALLS, lambda: globals().update(CALLS=1)),
        "property": (lambda: instance.indirect, lambda: setattr(instance, "rows", 2)),
        "class": (lambda: Holder.rows, lambda: setattr(Holder, "rows", 2)),
        "slots": (lambda: slots.rows, lambda: setattr(slots, "rows", 2)),
        "namespace": (lambda: space.rows, lambda: setattr(space, "rows", 2)),
        "length": (lambda: len(items), lambda: items.append(0)),
        "item": (lambda: mapping["rows"][0], lambda: operator.setitem(mapping["rows"], 0, 2)),
    }


@pytest.mark.parametrize("kind", _stale_stages())
def test_a_change_before_the_last_of_many_calls_is_found(kind, monkeypatch):
    monkeypatch.setitem(globals(), "CALLS", 0)
    read, change = _stale_stages()[kind]

    @stage()
    def fill(core, u, i: Index):
        core.barrier("V")
        core.duplicate(u[: read()], 0)

    def program(core, u):
        for i in range(100 * (1 - core.sub_index)):
            if i == 99:
                change()
            fill(core, u, i)

    [finding] = fault_of(source_of(program)).findings
    assert finding.kind == "stale" and "stage fill" in finding.message and "at call 100" in finding.message
    assert [text_at(at) for at in finding.locations] == ["core.duplicate(u[: read()], 0)"] * 2
    assert "fp32[1, 64]" in finding.locations[0].note and "fp32[2, 64]" in finding.locations[1].note


def test_a_change_that_cannot_be_watched_is_found_at_an_interval_and_changes_no_time():
    runs = []

    def program(core, u):
        sizes = np.ones(1, int)

        @stage()
        def fill(core):
            runs.append(0)
            core.duplicate(u[: sizes[0]], 0)
            core.barrier("V")

        for i in range(200):
            sizes[0] = 1 + (i >= 20)
            fill(core)

    fault = fault_of(source_of(program))
    assert [(each.kind, "at call 22" in each.message) for each in fault.findings] == [("stale", True)]
    assert len(runs) == 2  # once per core
    assert fault.result.summary["cycles"] == npusim.simulate(source_of(program, hazards=False)).cycles


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (lambda core, u, n: core.duplicate(u[n], 0), "at byte 256"),
        (lambda core, u, n: core.duplicate(u[8 * n], 0), "it would fail: index 8"),
        (lambda core, u, n: core.duplicate(u, 0.0 * (1 - 2 * n)), "-0"),
        (lambda core, u, n: core.sync("V_MTE3", n), "set V_MTE3 1"),
        (lambda core, u, n: core.scalar_work(cycles=n), "delay"),
        (lambda core, u, n: n or core.barrier("V"), "(1 for 2)"),
        (lambda core, u, n: core.shift_left(*[u.view(16, dtype="int16")] * 2, 1 + n), "shift_left"),
    ],
)
def test_any_difference_in_the_ops_is_found(body, words):
    def program(core, u):
        @stage()
        def work(core):
            body(core, u, n)
            core.barrier("V")

        for n in (0, 1):  # noqa: B007 (the stage reads it)
            work(core)

    fault = fault_of(source_of(program, numerics=False))
    assert [each.kind for each in fault.findings] == ["stale"] and words in str(fault)
    assert fault.result.summary["cycles"]


def test_a_stage_that_counts_its_runs_counts_the_same_with_the_check():
    def run(hazards):
        count, log, seen, array, space = 0, list(range(99)), set(), np.zeros(1), SimpleNamespace(count=0)

        @stage()
        def work(core, u):
            nonlocal count
            count, space.count = count + 1, space.count + 1
            log.append(count)
            seen.add(count)
            array[0] += 1
            core.duplicate(u, core.read_scalar(u[0, 0]))
            core.barrier("ALL")

        def program(core, u):
            for _ in range(20):
                work(core, u)
                core.scalar_work(cycles=100 * count)

        result = npusim.simulate(source_of(program, hazards=hazards, numerics=False, trace=False))
        return result.cycles, result.findings, count, log, seen, array.tolist(), space

    assert run(True) == run(False)


def test_a_program_can_iterate_over_a_container_that_its_stage_reads():
    rows, sizes = collections.deque(range(8)), dict.fromkeys(range(8), 64)

    @stage()
    def work(core, u):
        core.duplicate(u[: len(rows), : sizes[0]], 0)
        core.barrier("V")

    assert (
        npusim.simulate(source_of(lambda core, u: [work(core, u) for _ in zip(rows, sizes, strict=True)])).findings
        == []
    )


def test_a_stage_that_takes_from_an_iterator_gets_a_warning_and_takes_no_more():
    numbers = itertools.count()

    @stage()
    def work(core, u):
        core.duplicate(u[next(numbers)], 0)

    [finding] = npusim.simulate(source_of(work)).findings
    assert (finding.kind, finding.severity, next(numbers)) == ("stale", "warning", 1)


KERNEL = """\
from contextlib import contextmanager
from npusim.lang import Channel, Kernel

def helper(core):
    core.barrier("V")
    yield

def plain(core):
    kept = helper(core)

@contextmanager
def block(core):
    yield

class Worker:
    def __init__(self, core): self.core = core
    def work(self): yield from helper(self.core)

class K(Kernel):
    def inputs(self, given): return {}
    def outputs(self, inputs): return {}
    def launch(self, launch): launch.start(vector=self.program, groups=1)
    def method(self, core): yield
    def program(self, core):
        def nested(): yield from helper(core)
        yield
"""


def from_file(tmp_path, body):
    (tmp_path / "k.py").write_text(KERNEL + indent(body, " " * 8))
    return config({"type": f"{tmp_path / 'k.py'}:K"}, hazards=False)


@pytest.mark.parametrize(
    ("body", "line"),
    [
        *((each, each) for each in ("helper(core)", "self.method(core=core)", "nested()", "Worker(core).work()")),
        *((each, each) for each in ("later = [helper(core)]", "return helper(core)", "block(core)")),
        ("plain(core)", "kept = helper(core)"),
        ("helper(core)\ncore.cross_wait(0)\nyield", "helper(core)"),  # it is found before the deadlock that follows
        ("while Channel('c').get(core): pass", "while Channel('c').get(core): pass"),
    ],
)
def test_a_generator_that_is_never_run_is_a_fault(tmp_path, body, line):
    [finding] = fault_of(from_file(tmp_path, body)).findings
    assert (finding.kind, text_at(finding.locations[0])) == ("illegal", line) and "`yield from`" in finding.message


def test_a_generator_may_be_stored_and_run_later_or_in_part(tmp_path):
    body = "a, b = helper(core), nested()\nyield\nnext(b)\nyield\nyield from a\nwith block(core): pass"
    assert npusim.simulate(from_file(tmp_path, body)).findings == []


def test_a_kernel_that_is_not_in_a_file_of_its_own_is_checked_and_left_as_it_was():
    class Worker:
        def method(self, core):
            yield

    def helper(core):
        yield

    for program in (lambda core, u: helper(core) and None, lambda core, u: Worker().method(core) and None):
        assert "`yield from`" in str(fault_of(source_of(program)))
    assert inspect.isgeneratorfunction(helper) and inspect.isgeneratorfunction(Worker.method)


@pytest.mark.parametrize("body", ["pass", "yield", "core.barrier('V'); yield", "yield from mailbox.put(core, 0)"])
def test_one_ctrl_c_stops_an_endless_loop(tmp_path, body):
    """Each core that went on after it would spin too, and here would count another press."""
    loop = f"""\
        import signal
        mailbox = Channel("mailbox")
        for turn in range(10**9):
            {body}
            if turn == 3000:
                print("pressed")
                signal.raise_signal(signal.SIGINT)
    """
    (tmp_path / "k.yaml").write_text(str(from_file(tmp_path, dedent(loop))))
    outcome = command("run", tmp_path / "k.yaml")
    assert (outcome.status, outcome.out.count("pressed")) == (130, 1)
