"""Runs each version on one core group, prints its cycles per block of keys, and draws 8 us of its timeline.

python examples/attention_950/timelines.py [-o FOLDER]
"""

import argparse
from pathlib import Path

import npusim

EXAMPLE = f"{Path(__file__).with_name('kernel.py')}:Attention"
KERNELS = {
    version: {"type": EXAMPLE, "version": version} for version in ("v0", "v1", "v2", "v3", "v4", "v5", "rolling")
}
KERNELS["lite"] = {"type": "flash_attention", "dtype": "bf16", "heads": 1, "kv_layout": "separate"}
BLOCKS = 32


def run(kernel, blocks):
    kernel = kernel | {"q_len": 128, "kv_len": 128 * blocks}
    return npusim.simulate(
        {"hardware": "ascend-950pr", "kernel": kernel, "simulation": {"l2": "warm", "numerics": False}}
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("-o", "--out", type=Path, default=Path("timelines"))
    folder = parser.parse_args().out
    folder.mkdir(parents=True, exist_ok=True)
    for name, kernel in KERNELS.items():
        short, long = run(kernel, BLOCKS // 2), run(kernel, BLOCKS)
        # The difference leaves out the launch, and the filling and draining of the pipeline.
        print(f"{name:<8}{(long.cycles - short.cycles) / (BLOCKS // 2):8,.0f} cycles per block")
        long.plot_timeline(from_us=12, to_us=20).savefig(folder / f"{name}.png", dpi=70, bbox_inches="tight")
    print(f"Wrote the timelines to {folder}")


if __name__ == "__main__":
    main()
