"""The cost of the trace with its critical path."""

from collections.abc import Iterator

from bench_attention import prefill
from harness import Row, config, in_own_process, u_an_instruction


def case_traced() -> Iterator[Row]:
    yield Row(
        "trace and critical path, causal 4096 tokens", u_an_instruction(config(prefill(4096), trace=True)), 14, "u"
    )
    peak_mb, _ = in_own_process(config(prefill(8192), trace=True))
    yield Row("  causal 8192 tokens: peak memory", peak_mb, 600, "MB")
