"""One decode step of a DeepSeek attention layer, as one run of four kernels on a simulated 910B2.

    python examples/deepseek_layer.py [--small] [--nz]

The kernels never form a head's keys or values. They fold W_uk into the query and attend over the latent cache, and
W_uv and W_o are applied afterwards. This script checks that against ordinary multi-head attention in float64, which
does form them. Only the earlier tokens' cache rows are computed on the host.
"""

import argparse
import sys

import numpy as np

import npusim

SIZES = {"v3": {"hidden": 7168, "q_rank": 1536, "heads": 128}, "small": {"hidden": 256, "q_rank": 128, "heads": 4}}
KV_LENS, NEW_TOKENS = [600, 129], 2  # the second sequence's new tokens lie in two pages
LATENT, NOPE, ROPE, VALUE, PAGE = 512, 128, 64, 128, 128
SCALE, EPS = 0.1352, 1e-6
TOLERANCE = 0.003  # of the RMS: several roundings to fp16 lie on the way, and softmax magnifies those of the scores


def make_weights(rng, hidden, q_rank, heads):
    def matrix(inputs, *shape):
        return (rng.standard_normal(shape, np.float32) * inputs**-0.5).astype(np.float16)

    return (
        {
            "w_dq": matrix(hidden, hidden, q_rank),
            "w_uq_qr": matrix(q_rank, q_rank, heads * (NOPE + ROPE)),
            "w_dkv_kr": matrix(hidden, hidden, LATENT + ROPE),
            "w_uk": matrix(LATENT, heads, NOPE, LATENT),
            "gamma_cq": rng.uniform(0.5, 1.5, q_rank).astype(np.float16),
            "gamma_ckv": rng.uniform(0.5, 1.5, LATENT).astype(np.float16),
        },
        matrix(LATENT, heads, LATENT, VALUE),
        matrix(heads * VALUE, heads * VALUE, hidden),
    )


def angles(positions):
    return positions[..., None] * 10000.0 ** (-np.arange(0, ROPE, 2) / ROPE)


def rotated(rows, positions):
    """RoPE turns each pair of neighbours as a complex number. The prolog's order is all real parts first."""
    turned = (rows[:, 0::2] + 1j * rows[:, 1::2]) * np.exp(1j * angles(positions))
    return np.hstack([turned.real, turned.imag])


def rms_norm(rows, gamma):
    return rows / np.sqrt(np.mean(rows**2, axis=-1, keepdims=True) + EPS) * gamma


def compressed(x, weights):
    """The latent and the rope key of each token of a sequence, in float64."""
    down = x.astype(np.float64) @ weights["w_dkv_kr"]
    return rms_norm(down[:, :LATENT], weights["gamma_ckv"]), rotated(down[:, LATENT:], np.arange(len(x)))


def multi_head_attention(x, weights, w_uv):
    """[new tokens, heads, VALUE] of one sequence, with every head's keys and values written out."""
    latent, rope_keys = compressed(x, weights)
    positions = np.arange(len(x) - NEW_TOKENS, len(x))
    cq = rms_norm(x[positions].astype(np.float64) @ weights["w_dq"], weights["gamma_cq"])
    out = []
    for w_uq, w_uk, w_v in zip(np.hsplit(weights["w_uq_qr"], len(w_uv)), weights["w_uk"], w_uv, strict=True):
        q = cq @ w_uq
        q = np.hstack([q[:, :NOPE], rotated(q[:, NOPE:], positions)])
        k, v = np.hstack([latent @ w_uk.T, rope_keys]), latent @ w_v
        scores = np.where(np.arange(len(x)) <= positions[:, None], SCALE * q @ k.T, -np.inf)
        p = np.exp(scores - scores.max(axis=1, keepdims=True))
        out.append(p / p.sum(axis=1, keepdims=True) @ v)
    return np.stack(out, axis=1)


def earlier_caches(sequences, weights, table, nz):
    """Both caches as the steps before this one leave them. The new tokens' rows are still zero."""
    pools = [np.zeros((table.size, PAGE, width), np.float16) for width in (LATENT, ROPE)]
    for x, pages in zip(sequences, table, strict=True):
        page, row = np.divmod(np.arange(len(x) - NEW_TOKENS), PAGE)
        for pool, rows in zip(pools, compressed(x[:-NEW_TOKENS], weights), strict=True):
            pool[pages[page], row] = rows
    if nz:
        pools = [pool.reshape(table.size, PAGE, -1, 16).transpose(0, 2, 1, 3) for pool in pools]
    kv_cache, rope_cache = (pool.reshape(table.size, PAGE, 1, -1) for pool in pools)
    return {"kv_cache": kv_cache, "rope_cache": rope_cache}


def simulate_step(size, sequences, weights, w_uv, w_o, table, nz):
    positions = np.array([np.arange(kv_len - NEW_TOKENS, kv_len) for kv_len in KV_LENS])
    new_tokens = {
        "x": np.stack([x[-NEW_TOKENS:] for x in sequences]),
        "cos": np.tile(np.cos(angles(positions)), 2),
        "sin": np.tile(np.sin(angles(positions)), 2),
        "cache_index": np.take_along_axis(table, positions // PAGE, axis=1) * PAGE + positions % PAGE,
    }
    common = {"batch": len(KV_LENS), "q_len": NEW_TOKENS, "cache_mode": "pa_nz" if nz else "pa_bsnd"}
    heads, tokens = size["heads"], positions.size
    kernels = [
        {"name": "prolog", "type": "mla_prolog", **common, **size, "eps_cq": EPS, "eps_ckv": EPS},
        {
            "name": "decode",
            "type": "mla_decode",
            **common,
            "heads": heads,
            "kv_len": KV_LENS,
            "scale": SCALE,
            "mask": "causal",
            "from": {name: f"prolog.{name}" for name in ("q", "q_rope", "kv_cache", "rope_cache")},
        },
        {
            "name": "values",
            "type": "matmul",
            "heads": heads,
            "m": tokens,
            "k": LATENT,
            "n": VALUE,
            "from": {"a": "decode.o"},
        },
        {
            "name": "output",
            "type": "matmul",
            "m": tokens,
            "k": heads * VALUE,
            "n": size["hidden"],
            "from": {"a": "values.c"},
        },
    ]
    of_prolog = weights | new_tokens | earlier_caches(sequences, weights, table, nz)
    inputs = {f"prolog.{name}": tensor for name, tensor in of_prolog.items()}
    inputs |= {"decode.block_table": table, "values.b": w_uv, "output.b": w_o}
    # The whole layer is checked below, so the kernels' own references are not needed.
    return npusim.simulate({"hardware": "ascend-910b2", "kernels": kernels, "simulation": {"check": False}}, inputs)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--small", action="store_true", help="4 heads and narrow weights, in place of DeepSeek-V3's")
    parser.add_argument("--nz", action="store_true", help="keep the caches in the NZ layout")
    options = parser.parse_args()
    size, rng = SIZES["small" if options.small else "v3"], np.random.default_rng(0)
    weights, w_uv, w_o = make_weights(rng, **size)
    sequences = [rng.standard_normal((kv_len, size["hidden"])).astype(np.float16) for kv_len in KV_LENS]
    table = rng.permutation(len(KV_LENS) * -(-max(KV_LENS) // PAGE)).reshape(len(KV_LENS), -1)

    result = simulate_step(size, sequences, weights, w_uv, w_o, table, options.nz)
    attended = np.concatenate([multi_head_attention(x, weights, w_uv) for x in sequences])
    expected = sum(attended[:, head] @ rows for head, rows in enumerate(np.split(w_o, size["heads"])))
    error = np.sqrt(np.mean((result.outputs["output.c"] - expected) ** 2) / np.mean(expected**2))

    for launch in result.summary["launches"]:
        print(f"{launch['name']:<8}{launch['time_us']:8.2f} us")
    print(f"{'total':<8}{result.time_us:8.2f} us")
    print(f"RMS error against multi-head attention in float64: {error:.3%} (limit {TOLERANCE:.1%})")
    return 0 if error < TOLERANCE else 1


if __name__ == "__main__":
    sys.exit(main())
