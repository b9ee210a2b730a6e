"""DeepSeek's decode attention on a simulated 910B2, dense and sparse, across context lengths, in one plot.

    python examples/dense_against_sparse.py [--batch 8] [--longest 32768] [--tensor-parallel 1] [-o FILE.png]

Dense is mla_decode over all keys. Sparse is lightning_indexer over all keys, and then sparse_mla over 2048 of them.
Each kernel is timed alone, from a cold L2, and sparse_mla draws its keys at random.
"""

import argparse

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

import npusim

SHORTEST = 1024
TIMING_ONLY = {"numerics": False, "hazards": False, "trace": False}
KERNELS = {
    "dense": {"type": "mla_decode", "model": "deepseek-v3", "schedule": {"kv_splits": "balanced"}},
    "indexer": {"type": "lightning_indexer", "model": "deepseek-v3.2"},
    "sparse_mla": {"type": "sparse_mla", "model": "deepseek-v3.2"},
}


def time_us(kernel, **problem):
    kernel = kernel | problem | {"dtype": "bf16"}
    return npusim.simulate({"hardware": "ascend-910b2", "kernel": kernel, "simulation": TIMING_ONLY}).time_us


def crossing(lengths, dense, sparse):
    """The length from which sparse stays faster, where the plot's lines cross; None if they do not."""
    lead = np.log(dense / sparse)
    if lead[-1] <= 0 or (lead > 0).all():
        return None
    last = np.flatnonzero(lead <= 0)[-1]
    return np.exp(np.interp(0, lead[last : last + 2], np.log(lengths[last : last + 2])))


def plot(lengths, times, crosses_at, title):
    figure = Figure((7, 4.2), dpi=100, layout="constrained")
    axes = figure.subplots()
    axes.loglog(lengths, times["dense"], marker="o", label="dense: mla_decode")
    axes.loglog(lengths, times["sparse"], marker="o", color="C1", label="sparse: the sum of the next two")
    for name, style in (("indexer", ":"), ("sparse_mla", "--")):
        axes.loglog(lengths, times[name], style, color="C1", label=KERNELS[name]["type"])
    if crosses_at:
        axes.axvline(crosses_at, color="grey", linewidth=1, label=f"they cross at about {crosses_at:.0f} keys")
    axes.set(title=title, xlabel="keys per sequence", ylabel="simulated time (µs)")
    axes.set_xticks(lengths, map(str, lengths))
    axes.set_xticks([], minor=True)
    axes.yaxis.set_major_formatter("{x:.0f}")
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.tick_params(which="minor", labelleft=False)
    axes.grid(which="both", linewidth=0.3)
    axes.legend(frameon=False)
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--batch", type=int, default=8, help="sequences, each with one new token")
    parser.add_argument("--longest", type=int, default=32768, help=f"keys; lengths double from {SHORTEST}")
    parser.add_argument("--tensor-parallel", type=int, default=1, help="ranks that share the 128 heads")
    parser.add_argument("-o", "--out", default="dense_against_sparse.png")
    options = parser.parse_args()
    if options.longest < SHORTEST:
        parser.error(f"--longest must be at least {SHORTEST}")
    lengths = [SHORTEST << i for i in range((options.longest // SHORTEST).bit_length())]
    problem = {"batch": options.batch, "tensor_parallel": options.tensor_parallel}
    try:
        times = {
            name: np.array([time_us(each, kv_len=n, **problem) for n in lengths]) for name, each in KERNELS.items()
        }
    except npusim.ConfigError as error:
        parser.error(str(error))
    times["sparse"] = times["indexer"] + times["sparse_mla"]

    print(f"{'us, by keys':<12}" + "".join(f"{n:>9}" for n in lengths))
    for name, row in times.items():
        print(f"{name:<12}" + "".join(f"{each:9.1f}" for each in row))
    at = crossing(lengths, times["dense"], times["sparse"])
    at = at and round(at, -2)
    print(f"Sparse is faster from about {at:.0f} keys" if at else "They do not cross at these lengths")
    title = f"Decode of {options.batch} sequences with {128 // options.tensor_parallel} heads, on a 910B2"
    plot(lengths, times, at, title).savefig(options.out)
    print(f"Wrote {options.out}")


if __name__ == "__main__":
    main()
