"""FlashAttention in style lite, on an Ascend 950: a causal prefill of 1024 tokens."""

from collections.abc import Iterator

from bench_attention import prefill, times_numpy
from harness import Row, config, u_an_instruction

CHIP = {"hardware": "ascend-950pr"}


def case_timing() -> Iterator[Row]:
    for tokens in (1024, 4096):
        yield Row(
            f"lite, timing only, causal {tokens} tokens", u_an_instruction(config(prefill(tokens)) | CHIP), 4, "u"
        )


def case_values() -> Iterator[Row]:
    for dtype in ("bf16", "fp16"):
        yield Row(f"lite, values, causal 1024 tokens, {dtype}", times_numpy(dtype, 1, **CHIP), 8, "x fp32 numpy")
