"""A 6144-cubed fp16 matmul on 24 cores."""

from collections.abc import Iterator

from harness import Row, config, in_own_process, u_an_instruction


def case_gemm() -> Iterator[Row]:
    run = config({"type": "matmul", "m": 6144, "n": 6144, "k": 6144})
    yield Row("timing only, matmul of 6144 cubed", u_an_instruction(run), 3, "u")
    yield Row("  and its peak memory", in_own_process(run)[0], 200, "MB")
