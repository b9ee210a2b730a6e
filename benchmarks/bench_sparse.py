"""Sparse attention and its indexer, at the size of DeepSeek-V3.2."""

from collections.abc import Iterator
from pathlib import Path

import yaml
from harness import Row, config, in_own_process, u_an_instruction

DECODE, PREFILL = {"batch": 32, "kv_len": 32768}, {"q_len": 256, "kv_len": 8192}


def case_indexer() -> Iterator[Row]:
    for name, shape in (("32 x 32768 keys", DECODE), ("256 tokens, 8192 keys", PREFILL)):
        run = config({"type": "lightning_indexer", "model": "deepseek-v3.2"} | shape)
        yield Row(f"timing only, indexer, {name}", u_an_instruction(run), 4, "u")


def case_attention() -> Iterator[Row]:
    for heads in (128, 16):
        run = config({"type": "sparse_mla", "heads": heads} | DECODE)
        yield Row(f"timing only, sparse MLA, 32 x 32768 keys, {heads} heads", u_an_instruction(run), 12, "u")


def case_block() -> Iterator[Row]:
    run = yaml.safe_load((Path(__file__).parents[1] / "configs" / "deepseek_v32_block.yaml").read_text())
    for kernel in run["kernels"]:
        sizes = DECODE | {"m": DECODE["batch"], "cache_len": DECODE["kv_len"]}
        kernel.update({key: size for key, size in sizes.items() if key in kernel})
    peak_mb, _ = in_own_process(run | {"simulation": config({})["simulation"]})
    yield Row("timing only, V3.2 block, 32 x 32768 keys: peak memory", peak_mb, 1000, "MB")
