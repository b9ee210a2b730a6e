"""What do a direct cube-to-vector path, a vector unit twice as wide and a 256 KiB UB each give FlashAttention?

Each chip runs the default schedule for its own buffers. The changed chips are unvalidated: nobody has built them.
"""

import npusim

PREFILL = {"type": "flash_attention", "q_len": 2048, "kv_len": 2048, "heads": 24, "kv_heads": 8, "mask": "causal"}
DIRECT_PATH = {"cube_vector_bytes_per_cycle": 128}  # as later chips have
WIDE_VECTOR = {"vector_bytes_per_cycle": 512}
BIG_UB = {"ub_kib": 256}
CHIPS = {
    "910B2 as it is": {},
    "direct path": DIRECT_PATH,
    "2x vector unit": WIDE_VECTOR,
    "256 KiB UB": BIG_UB,
    "all three": DIRECT_PATH | WIDE_VECTOR | BIG_UB,
}


def simulate(changes):
    handoff = "direct" if changes.items() >= DIRECT_PATH.items() else "gm"
    return npusim.simulate(
        {
            "hardware": {"base": "ascend-910b2", **changes},
            "kernel": PREFILL | {"schedule": {"handoff": handoff}},
            "simulation": {"numerics": False, "hazards": False, "trace": False},
        }
    )


if __name__ == "__main__":
    results = {name: simulate(changes) for name, changes in CHIPS.items()}
    for name, result in results.items():
        schedule, ratios = result.summary["config"]["kernel"]["schedule"], result.summary["ratios"]
        print(
            f"{name:<15} {result.time_us:6.1f} us  {results['910B2 as it is'].time_us / result.time_us:.2f}x"
            f"  cube {ratios['aic_mac_ratio']:.0%}, vector {ratios['aiv_vec_ratio']:.0%} busy"
            f"  (tile_kv {schedule['tile_kv']}, softmax_rows {schedule['softmax_rows']})"
        )
    print(f"\nAccuracy of the last: {result.summary['validation']}")
