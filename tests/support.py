"""What several test files need."""

import contextlib
import io
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest

import npusim
from npusim import cli
from npusim.engine.device import Device
from npusim.engine.memory import Transfer
from npusim.lang import Kernel
from npusim.program.ops import Request
from npusim.run.binding import bind
from npusim.run.config import load_config
from npusim.run.execution import prepare
from npusim.targets import target_of

ROOT = Path(__file__).parent.parent
VENDOR_CASES = ROOT.parent / "shared" / "cases"
needs_vendor_cases = pytest.mark.skipif(
    not VENDOR_CASES.is_dir(), reason="the vendor's test tensors are not ours to ship, and are not beside this checkout"
)


def config(kernel, hardware=None, **simulation):
    """A config dict. `hardware` holds changes to the 910B2."""
    return {"hardware": {"base": "ascend-910b2", **(hardware or {})}, "kernel": kernel, "simulation": simulation}


def relative_rms(actual, expected):
    actual, expected = np.asarray(actual, np.float64), np.asarray(expected, np.float64)
    return np.sqrt(np.mean((actual - expected) ** 2) / np.mean(expected**2))


def launched(source):
    """A config's LaunchPlan, with its programs not yet run."""
    binding = bind(load_config(source)[0], {})
    return prepare(binding, binding.tables())


def device_for(source):
    plan = launched(source)
    return Device(target_of(load_config(source)[0].hardware).memory, plan.ranks, plan.symmetric)


def calls_of(source, core_name):
    """The (recording, registers) calls that one core's program issues, look-ahead marks left out."""
    [program] = [program for core, program in launched(source).programs.items() if core.name == core_name]
    calls = [call for batch in program if not isinstance(batch, Request) for call in batch]
    return [call for call in calls if any(op.site.line for op in call[0].ops)]


def op_counts(recording):
    """Instructions by pipe, flag operations and barriers of one recording."""

    def name(op):
        if op.kind == "run":
            return op.pipe
        if op.kind == "barrier":
            return f"{op.pipe} barrier"
        return "cross wait" if op.kind == "wait" and op.signal.kind == "cross" else op.kind

    return Counter(name(op) for op in recording.ops if op.kind != "delay")


def by_stage(source, core_name):
    """One core's instructions by stage and pipe, and with a third key "bytes", what they move to or from GM."""
    counts = Counter()
    for recording, _ in calls_of(source, core_name):
        for op in (op for op in recording.ops if op.instruction):
            counts[op.stage, op.pipe] += 1
            counts[op.stage, op.pipe, "bytes"] += Transfer(op.cost.gm).nbytes if op.cost.gm else 0
    return +counts


def sketch(launch, inputs=None, outputs=None):
    """A kernel made of a bare launch function."""
    tensors_in, tensors_out, start = inputs or {}, outputs or {}, launch

    class Sketch(Kernel):
        def inputs(self, given):
            return tensors_in

        def outputs(self, inputs):
            return tensors_out

        def launch(self, launch):
            start(launch)

    return Sketch(type="sketch")


def fault_of(source, inputs=None):
    with pytest.raises(npusim.KernelFault) as caught:
        npusim.simulate(source, inputs)
    return caught.value


def refusal(source, inputs=None):
    with pytest.raises(npusim.ConfigError) as caught:
        npusim.simulate(source, inputs)
    return str(caught.value)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def command(*arguments):
    """Runs the command line in this process."""
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["npusim", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
        pytest.raises(SystemExit) as exit_,
    ):
        cli.main()
    return Outcome(int(exit_.value.code or 0), out.getvalue(), err.getvalue())


def shuffled_cache(rng, kv_lens, page_size, width, draw):
    """A paged cache of one head, and its block table. `draw(shape)` gives the keys; rows that hold none are NaN."""
    counts = [-(-kv_len // page_size) for kv_len in kv_lens]
    cache = np.full((sum(counts) + 1, page_size, 1, width), np.nan, np.float32)
    table, free = np.full((len(counts), max(1, *counts)), -7), list(rng.permutation(len(cache)))
    for pages, count, kv_len in zip(table, counts, kv_lens, strict=True):
        pages[:count] = [free.pop() for _ in range(count)]
        page, row = np.divmod(np.arange(kv_len), page_size)
        cache[pages[page], row, 0] = draw((kv_len, width))
    return cache, table
