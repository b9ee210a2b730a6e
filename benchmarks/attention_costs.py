"""Prints the tables of docs/attention-features.md: the simulated time of each feature on a 910B2."""

import npusim

LLAMA = {"heads": 32, "kv_heads": 8}
PREFILL = LLAMA | {"q_len": 2048, "kv_len": 2048, "mask": "causal"}
DECODE = PREFILL | {"q_len": 1, "batch": 24}
CHANGES = [
    {},
    {"mask": "none"},
    {"mask": "sliding_window", "window": 512},
    {"mask": "chunked_local", "chunk": 512},
    {"mask": "custom"},
    {"page_size": 16},
    {"kv_layout": "contiguous"},
    {"head_dim": 59},
    {"head_dim": 192, "head_dim_v": 128},
    {"head_dim": 256},
    {"softcap": 50},
    {"sinks": True, "return_lse": True},
    {"kv_dtype": "int8"},
    {"kv_dtype": "fp8"},
    {"schedule": {"kv_splits": 2}},
    {"schedule": {"scheduler": "persistent"}},
]
GAINS = [
    (
        "Causal prefill of 8192 tokens",
        PREFILL | {"q_len": 8192, "kv_len": 8192},
        {"mask": "sliding_window", "window": 512},
        "cold",
    ),
    (
        "One query on 32,768 keys, 8 heads, 1 KV head",
        {"q_len": 1, "kv_len": 32768, "heads": 8, "kv_heads": 1},
        {"schedule": {"kv_splits": "auto"}},
        "cold",
    ),
    (
        "Decode of one 16,384-key sequence and 32 of 512 keys, warm L2",
        LLAMA | {"q_len": 1, "kv_len": [16384] + [512] * 32},
        {"schedule": {"scheduler": "persistent"}},
        "warm",
    ),
]


def time_us(kernel: dict, l2: str = "cold") -> float:
    simulation = {"numerics": False, "hazards": False, "trace": False, "l2": l2}
    run = {"hardware": "ascend-910b2", "kernel": {"type": "flash_attention"} | kernel, "simulation": simulation}
    return npusim.simulate(run).time_us


def shown(change: dict) -> str:
    return ", ".join(f"`{key}: {str(value).lower()}`" for key, value in change.get("schedule", change).items())


if __name__ == "__main__":
    print("| Change | Prefill, us | Decode, us |\n|---|---|---|")
    for change in CHANGES:
        print(f"| {shown(change) or 'None'} | {time_us(PREFILL | change):.0f} | {time_us(DECODE | change):.0f} |")
    print("\n| Problem | Change | Before, us | After, us |\n|---|---|---|---|")
    for name, kernel, change, l2 in GAINS:
        print(f"| {name} | {shown(change)} | {time_us(kernel, l2):.1f} | {time_us(kernel | change, l2):.1f} |")
