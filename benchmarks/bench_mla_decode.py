"""MLA decode at the size of DeepSeek-V3: all 128 heads, and the 16 of one rank in 8."""

from collections.abc import Iterator

from harness import Row, config, u_an_instruction


def case_decode() -> Iterator[Row]:
    for heads in (128, 16):
        decode = {"type": "mla_decode", "batch": 64, "kv_len": 4096, "heads": heads}
        yield Row(f"timing only, MLA decode of 64 x 4096 keys, {heads} heads", u_an_instruction(config(decode)), 3, "u")
