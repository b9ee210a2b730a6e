"""L2's cells against a cache that keeps every line's own recency."""

from collections import OrderedDict

import numpy as np
import pytest
from support import config, launched, sketch

import npusim
from npusim.engine.machine import Machine
from npusim.engine.memory import MemorySystem
from npusim.targets import target_of

LINE_BYTES = 512


class LineLru(MemorySystem):
    """Sees the same transfers, in the same order, as the model that it extends."""

    def __init__(self, chip):
        super().__init__(chip)
        self.capacity = int(chip.l2_mib * 2**20) // LINE_BYTES
        self.lines = OrderedDict()
        self.missed_bytes = self.written_back_bytes = 0

    def move(self, limits, transfer, registers, now, link):
        tile = transfer.access.tile
        starts = np.array(tile.address(registers))
        for extent, stride in zip(tile.shape[:-1], tile.strides, strict=False):
            starts = np.add.outer(starts, np.arange(extent) * stride)
        for start in starts.ravel().tolist():
            for number in range(start // LINE_BYTES, (start + tile.shape[-1] * tile.item_bytes - 1) // LINE_BYTES + 1):
                line = tile.region.name, number
                self.missed_bytes += LINE_BYTES * (line not in self.lines and not transfer.write)
                self.lines[line] = self.lines.pop(line, False) or transfer.write
                if len(self.lines) > self.capacity:
                    self.written_back_bytes += LINE_BYTES * self.lines.popitem(last=False)[1]
        return super().move(limits, transfer, registers, now, link)


def assert_close_to_line_lru(source):
    memory = LineLru(target_of(npusim.Config(**source).hardware).memory)
    Machine(launched(source).programs, memory).run()
    traffic = memory.traffic()
    assert traffic["hbm_read_bytes"] == pytest.approx(memory.missed_bytes, rel=0.05)
    assert traffic["hbm_write_bytes"] == pytest.approx(memory.written_back_bytes, rel=0.05, abs=2**17)
    return traffic["hbm_read_bytes"] / memory.missed_bytes


PREFILL = {"q_len": 1024, "kv_len": 1024, "heads": 8, "kv_heads": 2, "mask": "causal"}
DECODE = {"q_len": 1, "kv_len": [1500, 700, 2100, 129], "heads": 32, "kv_heads": 8}
NARROW = {"q_len": 200, "kv_len": 3000, "heads": 6, "kv_heads": 3, "head_dim": 80, "mask": "causal"}


@pytest.mark.parametrize("l2_mib", [192, 6, 4, 2, 1])
@pytest.mark.parametrize("problem", [PREFILL, DECODE, NARROW], ids=["prefill", "decode", "rows that straddle lines"])
def test_attention_misses(problem, l2_mib):
    assert_close_to_line_lru(config({"type": "flash_attention"} | problem, {"cube_cores": 4, "l2_mib": l2_mib}))


@pytest.mark.slow
@pytest.mark.parametrize("l2_mib", [192, 32, 16, 8])
def test_attention_misses_on_the_whole_chip(l2_mib):
    problem = {"type": "flash_attention", "q_len": 2048, "kv_len": 2048, "heads": 16, "kv_heads": 8, "mask": "causal"}
    assert_close_to_line_lru(config(problem, {"l2_mib": l2_mib}))


def sweeps(l2_mib, columns, write=False):
    """Four passes over each slice of `columns` of a 6 MiB matrix."""

    def launch(launch):
        matrix = launch.workspace("matrix", (1024, 1536), "fp32")
        ub = launch.buffer("UB", "tile", (64, 256), "fp32")

        def program(core):
            for first in range(0, 1536, columns):
                for _ in range(4):
                    for row in range(512 * core.sub_index, 512 * (core.sub_index + 1), 64):
                        for column in range(first, first + columns, 256):
                            tile = matrix[row : row + 64, column : column + 256]
                            core.copy(*((tile, ub) if write else (ub, tile)))

        launch.start(vector=program, groups=1)

    kernel = sketch(launch)
    run = config(kernel, {"l2_mib": l2_mib}, numerics=False, hazards=False)
    if not write:
        assert_close_to_line_lru(run)
    return npusim.simulate(run)


def test_a_loop_larger_than_l2_never_hits_and_one_that_fits_always_does():
    thrashing, sliced = sweeps(4, 1536), sweeps(4, 512)
    assert thrashing.summary["memory"]["hbm_read_bytes"] == 4 * 6 * 2**20
    assert thrashing.summary["memory"]["l2_hit_ratio"] == 0
    assert sliced.summary["memory"]["hbm_read_bytes"] == 6 * 2**20
    assert sliced.summary["memory"]["l2_hit_ratio"] == 0.75
    assert sliced.cycles < thrashing.cycles


def test_dirty_lines_reach_hbm_only_when_they_are_evicted():
    assert sweeps(8, 1536, write=True).summary["memory"]["hbm_write_bytes"] == 0
    assert sweeps(4, 1536, write=True).summary["memory"]["hbm_write_bytes"] == (4 * 6 - 4) * 2**20
