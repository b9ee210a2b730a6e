"""Random attention problems, and one set of values in each layout."""

import numpy as np
from hypothesis import strategies as st
from support import config

import npusim

MASKS = ["none", "causal", "sliding_window", "chunked_local", "tree", "custom"]
LAYOUTS = ["paged", "separate", "contiguous", "packed"]


def attention(hardware=None, simulation=None, **kernel):
    return config({"type": "flash_attention", "heads": 1} | kernel, hardware, **(simulation or {}))


def checked(inputs=None, cores=3, **kernel):
    """A run that matches the reference and has no finding."""
    result = npusim.simulate(attention({"cube_cores": cores}, {"trace": False}, **kernel), inputs)
    assert result.summary["numerics"]["passed"]
    assert result.findings == []
    return result


def timed(l2="cold", **kernel):
    return npusim.simulate(attention(None, {"numerics": False, "trace": False, "hazards": False, "l2": l2}, **kernel))


def patchy_mask(rng, rows, keys):
    """Stretches of keys that all, some or none of the rows see, and some rows that see nothing."""
    density = np.repeat(rng.choice([0, 0.3, 1], keys), rng.integers(1, 300, keys))[:keys]
    return (rng.random((rows, keys)) < density) & (rng.random((rows, 1)) < rng.choice([0.9, 1]))


def random_tree(rng, tokens):
    return [int(rng.integers(-1, token)) if token else -1 for token in range(tokens)]


def with_mask(rng, mask, q_lens, kv_lens):
    """The kernel's keys and the inputs for a mask."""
    keys, span = {"mask": mask}, int(rng.choice([1, 2, 17, 64, 127, 128, 129, 200, 256, 257, 300, 700]))
    if mask in ("sliding_window", "chunked_local"):
        keys["window" if mask == "sliding_window" else "chunk"] = span
    if mask == "tree":
        keys["tree_parents"] = [random_tree(rng, q_len) for q_len in q_lens]
    return keys, {"mask": patchy_mask(rng, sum(q_lens), max(1, *kv_lens))} if mask == "custom" else {}


def problem_of(seed):
    """Each feature is drawn on its own, so that any two meet often."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    layout, batch, dtype = pick("paged", *LAYOUTS), pick(1, 1, 2, 3), pick("fp16", "bf16")
    q_lens = [pick(1, 1, 2, 5, 16, 33, 64, 129, 260) for _ in range(batch)]
    kv_lens = q_lens if layout == "packed" else [pick(0, 2, 127, 128, 130, 300, 513, 777, 1700) for _ in q_lens]
    heads, kv_heads = pick((1, 1), (2, 2), (4, 2), (3, 1), (14, 1) if max(q_lens) < 33 else (2, 1))
    dim = pick(8, 24, 59, 64, 128, 128, 129, 192, 200, 256)
    kernel, inputs = with_mask(rng, pick(*MASKS), q_lens, kv_lens)
    kernel |= {
        "dtype": dtype,
        "q_len": q_lens,
        "kv_len": kv_lens,
        "heads": heads,
        "kv_heads": kv_heads,
        "head_dim": dim,
        "head_dim_v": pick(dim, dim, 9, 128, 255),
        "kv_layout": layout,
        "out_dtype": pick(None, None, "fp32"),
        "softcap": pick(None, None, 1.5, 50),
        "scale": pick(None, None, 0.5),
        "sinks": pick(False, True),
        "return_lse": pick(False, True),
        "lse_base": pick("e", 2),
        "return_softmax_stats": pick(False, False, True),
        "schedule": {
            "kv_splits": pick(1, 1, 2, 5, "auto"),
            "scheduler": pick("static", "persistent"),
            "prelaunch": pick(2, 2, 0, 1, 3),
        }
        | pick({}, {}, {"tile_q": 16}, {"tile_q": 32, "tile_kv": 128}),
    }
    if layout == "paged":
        kernel |= {"page_size": pick(16, 48, 64, 128, 200, 512), "page_layout": pick("nhd", "hnd")}
    if layout != "packed" and pick(False, False, True):
        kernel |= {"kv_dtype": pick("int8", "fp8"), "k_scale": 0.03, "v_scale": 0.02, "o_scale": pick(1, 0.5)}
    return kernel, inputs


problems = st.integers(0, 2**32).map(problem_of)


def in_layout(q, k, v, lengths, kv_layout="paged", page_size=128, page_layout="nhd", own_v_table=False):
    """The inputs that hold q, k and v [tokens, heads, d]. Room that holds no key is NaN."""
    rng, starts = np.random.default_rng(1), np.cumsum([0, *lengths])
    if kv_layout == "separate":
        return {"q": q, "k": k, "v": v}
    if kv_layout == "packed":
        return {"qkv": np.concatenate([q, k, v], axis=1)}
    if kv_layout == "contiguous":
        kv = np.full((len(lengths), 2, k.shape[1], max(lengths) + 3, k.shape[2]), np.nan)
        for b, n in enumerate(lengths):
            kv[b, :, :, :n] = np.stack([k, v])[:, starts[b] : starts[b + 1]].swapaxes(1, 2)
        return {"q": q, "kv": kv}
    inputs, width = {"q": q}, -(-max(lengths) // page_size)
    for name, rows in (("k", k), ("v", v)):
        if name == "k" or own_v_table:
            table = rng.permutation(len(lengths) * width).reshape(-1, width)
            inputs["block_table" if name == "k" else "v_block_table"] = table
        pool = np.full((table.size, page_size, *rows.shape[1:]), np.nan)
        for b, n in enumerate(lengths):
            pool[table[b, np.arange(n) // page_size], np.arange(n) % page_size] = rows[starts[b] : starts[b + 1]]
        inputs[name] = pool.swapaxes(1, 2) if page_layout == "hnd" else pool
    return inputs
