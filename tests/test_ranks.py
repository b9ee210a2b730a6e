"""Users' kernels on several ranks: links, signals, and the checks across ranks."""

import numpy as np
import pytest
import simpy
from support import ROOT, config, fault_of, refusal, sketch
from test_engine_oracle import assert_equal_to_oracle

import npusim
from npusim.lang import Input, Output, Signals, SymmetricHeap
from npusim.run import chips

LENGTH = 2**16
# A byte a nanosecond and a nanosecond a cycle, so that times can be worked out by hand.
SLOW_LINKS = {"clock_mhz": 1000, "links": {"write_gb_per_s": 1, "read_gb_per_s": 2, "round_trip_us": 1}}
SWITCH = SLOW_LINKS | {"links": SLOW_LINKS["links"] | {"topology": "switch", "package_ranks": 2}}


class Parts:
    """What each test's program works with: x[rank] has two halves."""

    def __init__(self, launch, ranks):
        self.heap = SymmetricHeap(launch, ranks, "x")
        self.signals = Signals(self.heap, "flags", 4)
        self.x = launch.tensors["x"]
        self.ub = launch.buffer("UB", "ub", (LENGTH,), "int8")


def on_ranks(program, ranks=2, hardware=SLOW_LINKS, **simulation):
    """A config that runs `program(core, parts)` on one core of each rank."""

    def launch(launch):
        parts = Parts(launch, ranks)
        launch.start(vector=lambda core: None if core.sub_index else program(core, parts), groups=1)

    shape = ranks, 2, LENGTH
    x = Input(shape, "int8", lambda rng, shape: rng.integers(0, 100, shape))
    return config(sketch(launch, {"x": x}, {"x": Output(shape, "int8")}), hardware, **simulation)


def cycles_of(pairs, hardware, write=True):
    """Each (rank, peer) moves one tile."""

    def program(core, parts):
        for rank, peer in pairs:
            if rank == core.rank:
                remote = parts.x[peer, 0]
                core.copy(*((remote, parts.ub) if write else (parts.ub, remote)))

    return npusim.simulate(on_ranks(program, 6, hardware, numerics=False, hazards=False)).cycles


@pytest.mark.parametrize(("write", "ns_a_byte"), [(True, 1), (False, 0.5)])
def test_a_transfer_takes_its_bytes_over_the_rate_and_one_round_trip(write, ns_a_byte):
    two = cycles_of([(0, 1)] * 2, SLOW_LINKS, write)
    assert cycles_of([(0, 1)] * 4, SLOW_LINKS, write) - two == pytest.approx(2 * LENGTH * ns_a_byte, abs=1)
    farther = SLOW_LINKS | {"links": SLOW_LINKS["links"] | {"round_trip_us": 4}}
    assert cycles_of([(0, 1)] * 3, farther, write) - cycles_of([(0, 1)] * 3, SLOW_LINKS, write) == 3000
    assert cycles_of([(0, 0)], farther, write) == cycles_of([(0, 0)], SLOW_LINKS, write) < two / 8


@pytest.mark.parametrize(
    ("hardware", "pairs", "turns"),
    [
        (SLOW_LINKS, [(0, 4), (2, 4), (4, 0)], 1),
        (SWITCH, [(0, 4), (2, 4)], 2),  # one port in
        (SWITCH, [(0, 4), (4, 0), (2, 5)], 1),
        (SWITCH, [(0, 4), (5, 4)], 1),  # the package's own link
    ],
)
def test_only_a_switch_port_is_shared(hardware, pairs, turns):
    assert round((cycles_of(pairs, hardware) - cycles_of([(0, 4)], hardware)) / LENGTH) == turns - 1


def relay(core, parts, drain=True):
    """Each rank passes on what it got."""
    x, rank = parts.x, core.rank
    if rank:
        yield from parts.signals.wait(core, 0, 7)
    if rank + 1 < parts.heap.ranks:
        parts.heap.put(core, x[rank + 1, 1], x[rank, 1], parts.ub[:5000], 0)
        if drain:
            core.barrier("ALL")
        yield from parts.signals.set(core, rank + 1, 0, 7)


def test_a_signal_orders_values_across_ranks():
    def backwards(core, parts):  # against the order in which the ranks' values would be applied anyway
        x, rank = parts.x, core.rank
        if rank < 2:
            yield from parts.signals.wait(core, 0, 1)
        if rank:
            parts.heap.put(core, x[rank - 1, 0], x[rank, 0], parts.ub, 0)
            core.barrier("ALL")
            yield from parts.signals.set(core, rank - 1, 0, 1)

    def with_early_work(core, parts):
        core.duplicate(parts.ub.view(16, dtype="fp16"), 0)
        core.barrier("ALL")
        yield from backwards(core, parts)

    x = np.random.default_rng(0).integers(0, 100, (3, 2, LENGTH), np.int8)
    after = npusim.simulate(on_ranks(with_early_work, 3), {"x": x}).outputs["x"]
    assert (after[:, 0] == x[2, 0]).all() and (after[:, 1] == x[:, 1]).all()


def test_a_signal_that_overtakes_the_data_is_a_race():
    assert not npusim.simulate(on_ranks(relay, 3)).findings
    messages = [each.message for each in fault_of(on_ranks(lambda *args: relay(*args, drain=False), 3)).findings]
    assert any("set a signal after the first, and wait for it on rank" in message for message in messages)
    assert any("rank 1 can exit before this write" in message for message in messages)


def test_a_wait_does_not_use_the_value_up():
    def program(core, parts):
        if core.rank:
            yield from parts.signals.set(core, 0, 1, 5)
            return
        yield from parts.signals.wait(core, 2, 0)
        for value in (5, 5):
            yield from parts.signals.wait(core, 1, value)
        yield from parts.signals.wait(core, 1, 3, at_least=True)

    assert not npusim.simulate(on_ranks(program)).findings
    assert_equal_to_oracle(on_ranks(program))


@pytest.mark.parametrize(("awaited", "races"), [(1, True), (2, False)])
def test_seeing_a_later_value_by_luck_orders_nothing(awaited, races):
    def program(core, parts):
        if core.rank:
            core.scalar_work(cycles=10**6)
            yield from parts.signals.wait(core, 0, awaited, at_least=True)
            return
        yield from parts.signals.set(core, 1, 0, 1)
        parts.heap.put(core, parts.x[1, 0], parts.x[0, 0], parts.ub, 0)
        core.barrier("ALL")
        yield from parts.signals.set(core, 1, 0, 2)

    if races:
        assert [finding.kind for finding in fault_of(on_ranks(program)).findings] == ["race"]
    else:
        assert not npusim.simulate(on_ranks(program)).findings


def test_a_long_wait_costs_no_more_events_than_a_short_one(monkeypatch):
    def events(cycles):
        def program(core, parts):
            core.scalar_work(cycles=cycles * core.rank)
            yield from parts.signals.set(core, 0, 0, 1) if core.rank else parts.signals.wait(core, 0, 1)

        steps, step = [], simpy.Environment.step
        with monkeypatch.context() as patch:
            patch.setattr(simpy.Environment, "step", lambda self: steps.append(1) or step(self))
            assert npusim.simulate(on_ranks(program)).cycles > cycles
        return len(steps)

    assert 0 < events(10) == events(10**9)


def test_two_ranks_that_both_wait_first_are_a_cycle():
    def program(core, parts):
        yield from parts.signals.wait(core, 0, 1)
        yield from parts.signals.set(core, 1 - core.rank, 0, 1)

    [finding] = fault_of(on_ranks(program)).findings
    assert finding.kind == "deadlock"
    assert "across ranks: rank0.vector0.0 S -> rank1.vector0.0 S -> rank0.vector0.0 S" in finding.message
    wait, owed, *_ = finding.locations
    assert "signal flags[0] of rank 0 to be 1 (it is 0), which rank1.vector0.0 S should set" in wait.note
    assert (owed.file, owed.line, owed.core) == (__file__, wait.line + 1, "rank1.vector0.0")


def test_a_value_that_was_overwritten_is_never_seen():
    def program(core, parts):
        if core.rank:
            core.scalar_work(cycles=5000)
            yield from parts.signals.wait(core, 0, 1)
        else:
            for value in (1, 2):
                yield from parts.signals.set(core, 1, 0, value)

    [finding] = fault_of(on_ranks(program)).findings
    assert "to be 1 (it is 2), but no core on any rank will write that value" in finding.message


def test_ranks_that_wait_for_what_nobody_sets_are_each_named():
    [finding] = fault_of(on_ranks(lambda core, parts: parts.signals.wait(core, 0, 1))).findings
    assert finding.kind == "deadlock" and "across ranks" in finding.message
    assert [at.core for at in finding.locations] == ["rank0.vector0.0", "rank1.vector0.0"]


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (lambda core, parts: parts.signals.set(core, 2, 0, 1), "signal flags has ranks 0 to 1, not 2"),
        (lambda core, parts: parts.signals.wait(core, -1, 1), "signal flags has slots 0 to 3, not -1"),
        (lambda core, parts: parts.signals.wait(core, 0, 0.5), "holds whole numbers, not 0.5"),
        (lambda core, parts: core.copy(parts.ub.view(2, 32), parts.x[:, 0, :32]), "lies on ranks 0 to 1"),
        (lambda core, parts: parts.heap.put(core, parts.x[0], parts.x[1], parts.ub, 0), "each has one axis"),
    ],
)
def test_misuse_in_a_program_is_a_fault(program, words):
    assert words in str(fault_of(on_ranks(program)))


@pytest.mark.parametrize(
    ("names", "words"),
    [((), "can be written, so give it an axis of ranks"), (("w",), "first axis must be 2"), (("v",), "no GM tensor")],
)
def test_a_tensor_that_can_be_written_must_be_symmetric(names, words):
    def launch(launch):
        launch.workspace("w", (3, 8), "fp32")
        SymmetricHeap(launch, 2, *names)
        launch.start(vector=lambda core: None)

    assert words in str(fault_of(config(sketch(launch))))


def test_a_chip_without_links_still_runs_alone():
    chip = chips.preset("ascend-910b2").model_dump(exclude={"links", "base"})
    assert npusim.simulate({"hardware": chip, "kernel": {"type": "copy", "rows": 8, "cols": 16}}).cycles
    assert "has none; give it hardware.links" in refusal(on_ranks(relay) | {"hardware": chip})


def test_the_remote_read_example():
    summary = npusim.simulate(ROOT / "examples" / "remote_read.yaml").summary
    assert summary["numerics"]["passed"]
    assert summary["memory"]["links"] == [{"from": 1, "to": 0, "bytes": 2**20}]
