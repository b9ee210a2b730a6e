"""The GPU's schedules, on a Llama-3-8B layer and, for the short kernel, a vision encoder's."""

from collections.abc import Iterator

from harness import Row, config, u_an_instruction

_LAYER = {"heads": 32, "kv_heads": 8, "mask": "causal", "dtype": "bf16"}
_CASES = {
    "fmha_warp_specialized": _LAYER | {"q_len": 4096, "kv_len": 4096},
    "fa3": _LAYER | {"q_len": 4096, "kv_len": 4096},
    "xqa": _LAYER | {"batch": 32, "q_len": 1, "kv_len": 4096},
    "fmha_short": {"batch": 256, "q_len": 256, "kv_len": 256, "heads": 16, "head_dim": 64, "kv_layout": "packed"},
}


def case_styles() -> Iterator[Row]:
    for style, problem in _CASES.items():
        run = config({"type": "flash_attention", "schedule": {"style": style}} | problem) | {"hardware": "h100-sxm"}
        yield Row(f"timing only, H100, {style}", u_an_instruction(run), 4, "u")
