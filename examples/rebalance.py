"""Evens out the KV caches of several NPUs, and shows that attention gives the same answer after the move.

    python examples/rebalance.py

The plan follows SHMEM's test of its shuffle: the lightest rank is paired with the heaviest, and so on inwards, and
whole sequences move for as long as neither rank passes the mean.
"""

import sys
from itertools import accumulate

import numpy as np

import npusim

HARDWARE = "ascend-910b2"
KV_LENS = [[300, 90], [900, 410, 700, 130], [520], [640, 260, 1000]]  # the sequences of each rank
HEADS, KV_HEADS, HEAD_DIM, PAGE = 8, 2, 128, 128


def page_tables(kv_lens):
    """A rank's sequences fill its pool from page 0 on."""
    ends = list(accumulate(-(-kv_len // PAGE) for kv_len in kv_lens))
    return [list(range(first, end)) for first, end in zip([0, *ends], ends, strict=False)]


def plan(kv_lens):
    """A move for each sequence that goes elsewhere: (sender, receiver, kv_len, its pages, its new pages)."""
    tokens = [sum(each) for each in kv_lens]
    mean, order = np.mean(tokens), np.argsort(tokens).tolist()
    for receiver, sender in zip(order[: len(order) // 2], reversed(order), strict=False):
        budget = min(tokens[sender] - mean, mean - tokens[receiver])
        free = sum(map(len, page_tables(kv_lens[receiver])))
        for kv_len, pages in zip(kv_lens[sender], page_tables(kv_lens[sender]), strict=True):
            if kv_len < budget:
                yield sender, receiver, kv_len, pages, list(range(free, free + len(pages)))
                budget, free = budget - kv_len, free + len(pages)


def shuffle(caches, moves):
    transfers = {}
    for sender, receiver, _, source, destination in moves:
        pair = transfers.setdefault(sender, {"sender": sender, "receiver": receiver, "source": [], "destination": []})
        pair["source"] += source
        pair["destination"] += destination
    sizes = dict(zip(("ranks", "pages", "page_size", "kv_heads", "head_dim"), caches["k_cache"].shape, strict=True))
    kernel = {"type": "kv_shuffle", **sizes, "transfers": list(transfers.values())}
    return npusim.simulate({"hardware": HARDWARE, "kernel": kernel}, caches)


def decode(caches, rank, q, kv_len, pages):
    """A rank's slice of the caches is attention's pool as it stands."""
    kernel = {"type": "flash_attention", "q_len": 1, "kv_len": kv_len, "heads": HEADS, "kv_heads": KV_HEADS}
    inputs = {"q": q, "k": caches["k_cache"][rank], "v": caches["v_cache"][rank], "block_table": np.array([pages])}
    return npusim.simulate({"hardware": HARDWARE, "kernel": kernel}, inputs).outputs["o"]


def main():
    rng, moves, tokens = np.random.default_rng(0), list(plan(KV_LENS)), [sum(each) for each in KV_LENS]
    pages = 1 + max([page_tables(each)[-1][-1] for each in KV_LENS] + [move[-1][-1] for move in moves])
    shape = len(KV_LENS), pages, PAGE, KV_HEADS, HEAD_DIM
    before = {name: rng.standard_normal(shape, np.float32).astype(np.float16) for name in ("k_cache", "v_cache")}
    result = shuffle(before, moves)
    print(f"Tokens on each rank: {tokens}. The shuffle takes {result.time_us:.1f} us")
    all_same = True
    for sender, receiver, kv_len, source, destination in moves:
        q = rng.standard_normal((1, HEADS, HEAD_DIM))
        there = decode(result.outputs, receiver, q, kv_len, destination)
        all_same &= (same := np.array_equal(there, decode(before, sender, q, kv_len, source)))
        print(f"  {kv_len} tokens from rank {sender} to {receiver}: attention {'is the same' if same else 'DIFFERS'}")
        tokens[sender] -= kv_len
        tokens[receiver] += kv_len
    print(f"Tokens on each rank: {tokens}")
    return 0 if all_same else 1


if __name__ == "__main__":
    sys.exit(main())
