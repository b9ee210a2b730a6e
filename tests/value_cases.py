"""Right answers of the built-in kernels, and wrong ones that are made from them, for the values check."""

from typing import Any, NamedTuple
from unittest import mock

import numpy as np
from attention_cases import problem_of

import npusim
from npusim.checks.numerics import Expected, compare

NPU, GPU = {"base": "ascend-910b2", "cube_cores": 2}, {"base": "h100-sxm", "sms": 3}
MUTATIONS = ("zeroed", "halved", "swapped", "16 zeroed")


class Judged(NamedTuple):
    """The arguments of `compare` for one output."""

    name: str
    actual: Any
    expected: Expected
    dtype: str
    tolerance: float
    before: Any

    def figures(self, **changes):
        return compare(*self._replace(**changes))[0]


def judged(hardware, kernel, inputs=None):
    """Runs a kernel, which must pass."""
    source = {"hardware": hardware, "kernel": kernel, "simulation": {"trace": False, "hazards": False}}
    with mock.patch("npusim.run.data.compare", wraps=compare) as spy:
        result = npusim.simulate(source, inputs)
    assert result.summary["numerics"]["passed"]
    last_checks = {call.args[0]: Judged(*call.args) for call in spy.call_args_list}
    return [each._replace(actual=result.outputs[name]) for name, each in last_checks.items()]


def mutated(output, how, rng):
    """A copy of the output in which one of the rows that the kernel wrote is wrong."""
    width = output.actual.shape[-1] if output.actual.ndim > 1 else 16
    wrong = output.actual.copy()
    rows = wrong.reshape(-1, width)
    written = rows != (0 if output.before is None else output.before.reshape(rows.shape).astype(rows.dtype))
    row = rng.choice(np.flatnonzero((written & (rows != 0)).any(axis=1)))
    if how == "swapped":
        other = rng.choice(np.flatnonzero((rows != rows[row]).any(axis=1)))
        rows[[row, other]] = rows[[other, row]]
    elif how == "16 zeroed":
        rows[row, 16 * rng.integers(max(1, width // 16)) :][:16] = 0
    else:
        rows[row] = rows[row].astype(np.float32) * {"zeroed": 0, "halved": 0.5}[how]
    return wrong


def _kernels():
    """Each built-in kernel in each of its types. Attention has rows of few keys beside far smaller ones of many."""
    ragged = {"type": "flash_attention", "q_len": [6, 2], "kv_len": [6, 1500], "heads": 4, "kv_heads": 1}
    ragged |= {"mask": "causal"}
    statistics = {"return_lse": True, "return_softmax_stats": True}
    prolog = {"type": "mla_prolog", "batch": 3, "hidden": 64, "q_rank": 64, "heads": 2, "page_size": 16}
    for dtype in ("fp16", "bf16"):
        typed = ragged | {"dtype": dtype}
        yield f"catlass {dtype}", NPU, typed | statistics
        yield f"catlass {dtype} split", NPU, typed | {"out_dtype": "fp32", "schedule": {"kv_splits": 3}}
        for cache in ("int8", "fp8"):
            yield f"catlass {dtype} {cache} cache", NPU, typed | {"kv_dtype": cache, "k_scale": 0.02}
        yield f"hopper {dtype}", GPU, typed | statistics
        yield f"mla_decode {dtype}", NPU, {"type": "mla_decode", "dtype": dtype, "heads": 16, "kv_len": [3, 900]}
        for quant, mode in (("none", "pa_nz"), ("up", "bnsd"), ("all", "pa_bsnd")):
            yield f"mla_prolog {dtype} {quant}", NPU, prolog | {"dtype": dtype, "quant": quant, "cache_mode": mode}
        yield f"matmul {dtype}", NPU, {"type": "matmul", "dtype": dtype, "m": 40, "n": 600, "k": 96}
    pto = {"q_len": 128, "kv_len": 128, "heads": 1, "mask": "causal"}
    yield "pto", NPU, {"type": "flash_attention", **pto, "schedule": {"style": "pto"}}
    for dtype, cache, out in [
        ("fp16", "fp4", "fp8"),
        ("bf16", "bf16", "fp4"),
        ("fp8", "fp8", "bf16"),
        ("fp8", "fp8", "fp8"),
        ("fp8", "fp4", "fp8"),
        ("fp8", "fp4", "fp4"),
    ]:
        types = {"dtype": dtype, "kv_dtype": cache, "out_dtype": out}
        yield f"hopper {dtype} {cache} {out}", GPU, ragged | types | {"o_scale": 0.1 if out == "fp4" else 1}
    yield "matmul fp32", NPU, {"type": "matmul", "out_dtype": "fp32", "m": 70, "n": 1, "k": 96}
    for dtype in ("fp16", "fp32"):
        yield f"add {dtype}", NPU, {"type": "add", "dtype": dtype, "length": 4096}
    yield "copy", NPU, {"type": "copy", "rows": 8, "cols": 64, "path": "ub_to_gm"}
    transfer = {"sender": 0, "receiver": 1, "source": [0, 1], "destination": [2, 3]}
    yield (
        "kv_shuffle",
        NPU | {"cube_cores": 8},
        {"type": "kv_shuffle", "ranks": 2, "pages": 4, "kv_heads": 1, "page_size": 16, "transfers": [transfer]},
    )


KERNELS = {name: (hardware, kernel) for name, hardware, kernel in _kernels()}


def hard_attention(seed):
    """A random problem, on either chip, whose scores or values make the rounding of P large against the result."""
    rng, (kernel, inputs) = np.random.default_rng([seed, 1]), problem_of(seed)
    hardware, dim, dim_v = NPU, kernel["head_dim"], kernel["head_dim_v"]
    kernel = {key: value for key, value in kernel.items() if not key.startswith(("kv_dtype", "page_"))}
    kernel |= {"kv_layout": "separate", "scale": float(rng.choice([0.3, 1, 8, 50, 3000])) / dim**0.5}
    kernel["kv_len"] = [max(1, keys) for keys in kernel["kv_len"]]
    if "mask" in inputs:
        inputs = {"mask": rng.random((sum(kernel["q_len"]), max(kernel["kv_len"]))) < 0.3}
    if seed % 2:
        hardware, outs = GPU, ["fp16", "fp8", "fp4"][: 2 if dim_v % 16 else 3]
        kernel |= {"dtype": str(rng.choice([kernel["dtype"], "fp8"])), "out_dtype": str(rng.choice(outs))}
        kernel["schedule"] = {"style": "fa3", "kv_splits": int(rng.integers(1, 4))}
    keys = sum(kernel["kv_len"])
    k, v = (rng.standard_normal((keys, kernel["kv_heads"], each)) for each in (dim, dim_v))
    kind = seed // 2 % 5
    if kind == 1:  # pairs of nearly equal keys have opposite values, so they cancel
        k[1::2], v[1::2] = k[: keys - 1 : 2] + 0.01 * k[1::2], -v[: keys - 1 : 2]
    elif kind == 2:  # a few keys take nearly all the weight of many rows, and their values are zero
        k[::200], v[::200] = 8 * k[::200], 0
    elif kind == 3:  # channels and keys differ widely in size
        v *= 10 ** rng.uniform(-2, 0.5, dim_v) * 10 ** rng.uniform(-2, 0.5, (keys, 1, 1))
    elif kind == 4:
        v += 3
    return hardware, {"type": "flash_attention"} | kernel, inputs | {"k": k, "v": v}
