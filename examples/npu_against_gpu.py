"""One Llama-3-8B layer's attention on a simulated 910B2, 950PR and H100, across sequence lengths, in one plot.

    python examples/npu_against_gpu.py [--longest 4096] [-o npu_against_gpu.png]

The runs differ only in `hardware`, and in the schedule where the label names one.
"""

import argparse

from matplotlib.figure import Figure

import npusim

SETUPS = {
    "910B2, CATLASS": ("ascend-910b2", {}),
    "950PR, Flash Attention Lite": ("ascend-950pr", {}),
    "H100, TensorRT-LLM": ("h100-sxm", {}),
    "H100, FlashAttention-3": ("h100-sxm", {"style": "fa3"}),
}
SHORTEST, DECODE_BATCH = 256, 16
TIMING_ONLY = {"numerics": False, "hazards": False, "trace": False}


def time_us(hardware, schedule, **problem):
    kernel = {"type": "flash_attention", "model": "llama-3-8b", "schedule": schedule, **problem}
    return npusim.simulate({"hardware": hardware, "kernel": kernel, "simulation": TIMING_ONLY}).time_us


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--longest", type=int, default=4096, help=f"tokens; lengths double from {SHORTEST}")
    parser.add_argument("-o", "--out", default="npu_against_gpu.png")
    options = parser.parse_args()
    if options.longest < SHORTEST:
        parser.error(f"--longest must be at least {SHORTEST}")
    lengths = [SHORTEST << i for i in range((options.longest // SHORTEST).bit_length())]
    phases = {
        "Prefill of one sequence": [{"q_len": n, "kv_len": n} for n in lengths],
        f"Decode of {DECODE_BATCH} sequences": [{"batch": DECODE_BATCH, "q_len": 1, "kv_len": n} for n in lengths],
    }

    figure = Figure((10, 4.2), dpi=100, layout="constrained")
    for axes, (phase, problems) in zip(figure.subplots(1, 2), phases.items(), strict=True):
        print(f"{phase + ', us':<30}" + "".join(f"{n:>9}" for n in lengths))
        for label, setup in SETUPS.items():
            times = [time_us(*setup, **problem) for problem in problems]
            print(f"  {label:<28}" + "".join(f"{each:9.1f}" for each in times))
            axes.loglog(lengths, times, marker="o", label=label)
        axes.set(title=phase, xlabel="tokens", ylabel="simulated time (µs)")
        axes.set_xticks(lengths, map(str, lengths))
        axes.set_xticks([], minor=True)
        axes.grid(which="both", linewidth=0.3)
        axes.legend(frameon=False)
    figure.suptitle("Attention of one Llama-3-8B layer")
    figure.savefig(options.out)
    print(f"Wrote {options.out}")


if __name__ == "__main__":
    main()
