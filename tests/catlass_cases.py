"""CATLASS's FlashAttention example as a config. The vendor's files are not ours to ship, so the environment names them.

NPUSIM_CATLASS is the folder `include` of a CATLASS checkout, and NPUSIM_CATLASS_ATTENTION is the example's source.
"""

import os
from pathlib import Path

import numpy as np

STAND_INS = Path(__file__).parent / "ascendc" / "catlass"
INCLUDE, ATTENTION = os.environ.get("NPUSIM_CATLASS"), os.environ.get("NPUSIM_CATLASS_ATTENTION")


def attention(folder, port, block_table, source=None):
    """The keys that run the real source on the problem of `port`, which is a fitted flash_attention kernel."""
    (folder / "attention.cpp").write_text(source or Path(ATTENTION).read_text("utf-8"), "utf-8")
    np.asarray(block_table, np.int32).tofile(folder / "block_table.bin")
    lengths = [int(each) for pair in zip(port.q_lens, port.kv_lens, strict=True) for each in pair]
    return {
        "type": "ascendc",
        "sources": [folder / "attention.cpp", STAND_INS / "attention_main.cpp"],
        "include": [INCLUDE, STAND_INS, STAND_INS / "tiling"],
        "defines": {"TILING_KEY_VAR": 0},
        "argv": [str(folder), port.dtype, int(port.mask == "causal"), port.heads, port.num_kv_heads, *lengths],
    }
