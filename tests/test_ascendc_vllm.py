"""Kernels of vllm-ascend 0.23.0, unchanged, against numpy. NPUSIM_VLLM_ASCEND is the folder of its source package."""

import os
from pathlib import Path

import numpy as np
import pytest
from ml_dtypes import bfloat16
from support import VENDOR_CASES, config, needs_vendor_cases, relative_rms

import npusim

FOLDER = os.environ.get("NPUSIM_VLLM_ASCEND")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not FOLDER, reason="NPUSIM_VLLM_ASCEND is not set")]
WORKSPACE = {"workspace": 0}


def normal(*shape, dtype=np.float16):
    return np.random.default_rng(shape).standard_normal(shape).astype(dtype)


def described(role, name, shape, dtype, **more):
    return {
        role: name,
        "shape": list(shape),
        "dtype": np.dtype(dtype).name.replace("bfloat", "bf").replace("float", "fp"),
        **more,
    }


def out(name, shape, dtype, **more):
    return described("output", name, shape, dtype, **more)


def run(source, entry, blocks, arguments, **keys):
    """An argument (name, array) is an input, and (name, array, "updated") an output too."""
    inputs = {each[0]: each[1] for each in arguments if isinstance(each, tuple)}
    arguments = [
        described("input", each[0], each[1].shape, each[1].dtype, output=each[0] if each[2:] else None)
        if isinstance(each, tuple)
        else each
        for each in arguments
    ]
    kernel = {"type": "ascendc", "sources": [Path(FOLDER, "csrc", source)], "entry": entry, "blocks": blocks}
    return npusim.simulate(config(kernel | {"arguments": arguments} | keys, trace=False), inputs).outputs


def operator(folder, blocks, arguments, struct, fields, on_host=True, **keys):
    name = Path(folder).name
    tiling = {"tiling": struct, "fields": fields}
    if on_host:
        headers = [f"{name}_tiling.h", *keys.pop("more_headers", ())]
        tiling["defined_in"] = [str(Path(FOLDER, "csrc", folder, "op_host", each)) for each in headers]
    arguments = [*arguments, keys.pop("workspace", WORKSPACE), tiling]
    return run(f"{folder}/op_kernel/{name}.cpp", keys.pop("entry", name), blocks, arguments, **keys)


ADAPTERS = np.array([2, 2, 0, 1, 1, 1])
CHOOSING = {"bgmv": [("ids", ADAPTERS), 6], "sgmv": [("ids", np.array([2, 0, 1])), 3, ("runs", np.array([2, 1, 3])), 3]}


@pytest.mark.parametrize("kind", CHOOSING)
def test_lora_shrink(kind):
    x, w = normal(6, 1024), normal(3, 16, 1024)
    arguments = [("x", x), ("w", w), *CHOOSING[kind], out("y", (6, 16), "float32"), 6, 2, 1024, 16, 0.5]
    y = run(f"kernels/{kind}_shrink.cpp", f"{kind}_shrink_half", 3, arguments, auto_sync=True)["y"]
    assert relative_rms(y, 0.5 * np.einsum("th,trh->tr", x.astype(float), w[ADAPTERS])) < 1e-5


@pytest.mark.parametrize("kind", CHOOSING)
def test_lora_expand(kind):
    x, w, y = normal(6, 16, dtype=np.float32), normal(3, 1024, 16), normal(6, 1024)
    arguments = [("x", x), ("w", w), *CHOOSING[kind], ("y", y), out("z", y.shape, y.dtype), 6, 2, 16, 1024, 0, 1024]
    z = run(f"kernels/{kind}_expand.cpp", f"{kind}_expand_half", 3, arguments, auto_sync=True)["z"]
    assert relative_rms(z, y + np.einsum("tr,thr->th", x.astype(float), w[ADAPTERS])) < 1e-3


def test_add_example():
    x, y = normal(8, 2048, dtype=np.float32), normal(2048, 8, dtype=np.float32).reshape(8, -1)
    tiling = {"tiling": "AddExampleTilingData", "fields": {"totalLength": x.size, "tileNum": 4}}
    arguments = [("x", x), ("y", y), out("z", x.shape, x.dtype), WORKSPACE, tiling]
    z = run("scripts/opgen/template/add/op_kernel/add_example.cpp", "add_example<0>", 8, arguments)["z"]
    assert np.array_equal(z, x + y)


def test_store_kv_block():
    keys, cache = normal(20, 64), normal(64, 64)
    groups = {"lengths": [7, 9, 4], "sources": [0, 7, 16], "slots": [41, 0, 20]}
    arguments = [("keys", keys), ("cache", cache, "updated"), *((k, np.int32(v)) for k, v in groups.items())]
    fields = {"blockTableSize": 16, "typeByte": 2, "tokenSize": 64, "corePerNum": 1, "coreTail": 1}
    struct = "StoreKVBlock::StoreKVBlockTilingData"
    got = operator("attention/store_kv_block", 2, arguments, struct, fields, on_host=False, tiling_key=2)["cache"]
    for length, source, slot in zip(*groups.values(), strict=True):
        cache[slot : slot + length] = keys[source : source + length]
    assert np.array_equal(got, cache)


def test_copy_and_expand_eagle_inputs():
    tokens, starts = np.arange(100, 108, dtype=np.int32), np.int32([0, 3, 8])
    arguments = [("tokens", tokens), ("positions", tokens - 100), ("next", np.int32([7, 9])), ("starts", starts)]
    arguments += [("ends", np.int32([2, 6])), out("ids", [12], "int32"), out("places", [12], "int32")]
    arguments += [out("rejected", [12], "int8"), out("masked", [12], "int8"), out("new", [4], "int32"), None]
    fields = {"usedCoreNum": 2, "numReqs": 2, "reqsPerCore": 1, "paddingTokenId": -1, "parallelDraftingTokenId": 5}
    fields |= {"numPaddingSlotsPerReq": 2, "totalInputTokens": 8, "totalDraftTokens": 12}
    struct = "CopyAndExpandEagleInputsTilingData"
    got = operator("moe/copy_and_expand_eagle_inputs", 2, arguments, struct, fields, tiling_key=1, auto_sync=True)
    assert np.array_equal(got["ids"], np.r_[tokens[:3], 7, 5, tokens[3:7], 9, 5, -1])
    assert np.array_equal(got["new"], [3, 4, 9, 10])


def test_fused_gdn_gating():
    a_log, bias = normal(2, 32, dtype=np.float32)
    a, b = normal(2, 24, 32)
    arguments = [
        ("a_log", a_log),
        ("a", a),
        ("b", b),
        ("bias", bias),
        out("g", a.shape, "float32"),
        out("beta", a.shape, a.dtype),
    ]
    fields = {"numHeads": 32, "numBatches": 24, "rowsPerIter": 4, "useBulkDma": 0, "beta": 1.0, "threshold": 20.0}
    struct = "FusedGdnGating::FusedGdnGatingTilingData"
    got = operator(
        "attention/fused_gdn_gating", 3, arguments, struct, fields, on_host=False, tiling_key=2, auto_sync=True
    )
    assert relative_rms(got["g"], -np.exp(a_log) * np.log1p(np.exp(a.astype(float) + bias))) < 1e-5
    assert relative_rms(got["beta"], 1 / (1 + np.exp(-b.astype(float)))) < 1e-3


def test_add_rms_norm_bias():
    (x1, x2), (gamma, beta) = normal(2, 10, 1000), normal(2, 1000)
    arguments = [("x1", x1), ("x2", x2), ("gamma", gamma), ("beta", beta), out("y", x1.shape, x1.dtype)]
    arguments += [out("rstd", [10], "float32"), out("x", x1.shape, x1.dtype)]
    fields = {"num_row": 10, "num_col": 1000, "block_factor": 4, "row_factor": 64, "ub_factor": 1024, "epsilon": 1e-6}
    got = operator(
        "moe/add_rms_norm_bias", 3, arguments, "AddRMSNormBiasTilingData", fields, tiling_key=10, auto_sync=True
    )
    x = (x1 + x2).astype(float)
    assert relative_rms(got["y"], x / np.sqrt((x**2).mean(1, keepdims=True) + 1e-6) * gamma + beta) < 1e-3


def test_hc_pre_inv_rms():
    x = normal(7, 16384)
    fields = {
        "A": 7,
        "R": 16384,
        "blockNumA": 4,
        "blockFactorA": 2,
        "blockTailFactorA": 1,
        "ubFactorA": 1,
        "epsilon": 1e-6,
    }
    struct = "HcPreInvRmsFullLoadTilingData"
    y = operator("moe/hc_pre_inv_rms", 4, [("x", x), out("y", [7], "float32")], struct, fields, tiling_key=1000)["y"]
    assert relative_rms(y, 1 / np.sqrt((x.astype(float) ** 2).mean(1) + 1e-6)) < 1e-5


def test_hc_post():
    x, residual, post, comb = normal(6, 512), normal(6, 4, 512), normal(6, 4, dtype="f4"), normal(6, 4, 4, dtype="f4")
    arguments = [("x", x), ("residual", residual), ("post", post), ("comb", comb), out("y", residual.shape, x.dtype)]
    fields = {"usedCoreNum": 4, "bsParam": 6, "hcParam": 4, "dParam": 512, "batchOneCore": 2, "batchOneCoreTail": 1}
    fields |= {"frontCore": 2, "dSplitTime": 2, "dOnceDealing": 256}
    y = operator("moe/hc_post", 4, arguments, "HcPostTilingData", fields)["y"]
    assert relative_rms(y, post[:, :, None] * x[:, None] + np.einsum("tij,tid->tjd", comb, residual)) < 1e-3


def test_batch_matmul_transpose():
    a, b = normal(40, 3, 512), normal(3, 512, 128)
    shape = {"batchSize": 3, "m": 40, "k": 512, "n": 128, "m0": 48, "k0": 256, "n0": 128}
    fields = {"opShape": shape, "mLoop": 1, "kLoop": 2, "nLoop": 1, "coreLoop": 3, "swizzlCount": 1}
    tiling = {"tiling": "pp_matmul::PpMatmulTilingData", "fields": fields | {"tilingKey": 0b100100100 << 2}}
    arguments = [("a", a), ("b", b), out("c", (40, 3, 128), a.dtype), tiling]
    source = "batch_matmul_transpose/op_kernel/batch_matmul_transpose_kernel.cpp"
    c = run(source, "batch_matmul_transpose", 2, arguments)["c"]
    assert relative_rms(c, np.einsum("mbk,bkn->mbn", a.astype(float), b)) < 1e-3


def test_reshape_and_cache_bnsd():
    keys, cache = np.random.default_rng(0).integers(0, 255, (2, 2, 20, 32), np.uint8), np.zeros((6, 2, 16, 32), "u1")
    slots = np.r_[3:23, 48:68].astype(np.int32)
    arguments = [("keys", keys), None, ("slots", slots), ("lengths", np.int32([20, 20])), ("cache", cache, "updated")]
    fields = {"headDim": 32, "numHeads": 2, "blockSize": 16, "batch": 2, "numCore": 3}
    got = operator("attention/reshape_and_cache_bnsd", 3, arguments, "ReshapeAndCacheBNSDTilingData", fields)["cache"]
    cache[slots // 16, :, slots % 16] = keys.swapaxes(1, 2).reshape(40, 2, 32)
    assert np.array_equal(got, cache)


def test_scatter_nd_update_v2():
    table, rows, updates = normal(50, 48), np.random.default_rng(0).permutation(50)[:21].astype("i4"), normal(21, 48)
    arguments = [("var", table, "updated"), ("indices", rows), ("updates", updates), ("var", table, "updated")]
    scatter = {"scatterLength": 48, "tailRow": 600, "frontRow": 601, "tailNum": 4, "ubLengthForUpdates": 81920}
    scatter |= {"scatterAlignLength": 48, "copyRow": 1706, "scatterTileNum": 1, "scatterTileLength": 48}
    scatter |= {"scatterTileTail": 48, "scatterTileAlignLength": 48}
    index = {"coreNum": 4, "ubSize": 196608, "indexDim": 1, "blockLength": 4096, "blockRemainLength": 21}
    index |= {"frontCoreNum": 1, "sortWorkspace": 24, "indicesMask": [48]}
    fields = {"scatterTiling": scatter, "linearIndexTiling": index}
    keys = {"tiling_key": 11, "workspace": {"workspace": 4096}, "auto_sync": True}
    got = operator("moe/scatter_nd_update_v2", 4, arguments, "ScatterNdUpdateV2TilingData", fields, **keys)["var"]
    table[rows] = updates
    assert np.array_equal(got, table)


def test_rms_norm_dynamic_quant():
    x, gamma = normal(10, 1024), normal(1024)
    arguments = [("x", x), ("gamma", gamma), None, None, None, out("y1", x.shape, "int8"), None]
    arguments += [out("scale", [10], "float32"), None]
    fields = {"useCore": 3, "numFirstDim": 10, "numLastDim": 1024, "numLastDimAligned": 1024, "firstDimPerCore": 4}
    fields |= {"firstDimPerCoreTail": 2, "firstDimPerLoop": 3, "epsilon": 1e-6, "avgFactor": 1 / 1024}
    fields |= {"outQuant1Flag": -1, "outQuant2Flag": -1}
    struct = "RmsNormDynamicQuantTilingData"
    got = operator("attention/rms_norm_dynamic_quant", 3, arguments, struct, fields, tiling_key=1, auto_sync=True)
    y = x / np.sqrt((x.astype(float) ** 2).mean(1, keepdims=True) + 1e-6) * gamma
    assert relative_rms(got["scale"], abs(y).max(1) / 127) < 1e-5
    assert abs(got["y1"] - y / got["scale"][:, None]).max() < 0.501


def test_inplace_partial_rotary_mul():
    x, (cos, sin) = normal(6, 4, 128), normal(2, 6, 1, 64)
    arguments = [("x", x, "updated"), ("cos", cos), ("sin", sin), ("x", x, "updated")]
    fields = {"usedCoreNum": 2, "numHead": 4, "headDim": 64, "allHeadDim": 128, "start": 64, "blockFactor": 3}
    fields |= {"ubFactor": 2, "coreTUbLoopTime": 2, "coreBUbLoopTime": 2, "coreTUbLoopTail": 1, "coreBUbLoopTail": 1}
    folder = "attention/inplace_partial_rotary_mul"
    got = operator(folder, 2, arguments, "RopeRegbaseTilingData", fields, tiling_key=1, auto_sync=True)["x"]
    part = x[..., 64:].astype(float)
    turned = np.stack([-part[..., 1::2], part[..., ::2]], -1).reshape(part.shape)
    assert relative_rms(got, np.concatenate([x[..., :64], part * cos + turned * sin], -1)) < 1e-3


def test_moe_init_routing_custom():
    x, experts = normal(10, 64), np.random.default_rng(0).integers(0, 8, (10, 2), np.int32)
    arguments = [("x", x), ("experts", experts), None, None, out("expanded", (20, 64), x.dtype)]
    arguments += [out("places", [20], "int32"), out("counts", [8], "int64"), None]
    fields = {"n": 10, "k": 2, "cols": 64, "expertEnd": 8, "actualExpertNum": 8, "expertNum": 8, "activeNum": 20}
    fields |= {"quantMode": -1, "expertTokensNumType": 1, "expertTokensNumFlag": 1}
    fields |= {"vbsComputeParamsOp": {"lastCorePerLoopElements": 20}}
    fields["gatherOutComputeParamsOp"] = {"needCoreNum": 3, "perCoreIndicesElements": 7, "lastCoreIndicesElements": 6}
    struct = "MoeInitRoutingCustomTilingData"
    got = operator("moe/moe_init_routing_custom", 3, arguments, struct, fields, tiling_key=2100000, auto_sync=True)
    order = np.argsort(experts.ravel(), kind="stable")
    assert np.array_equal(got["expanded"], x[order // 2]) and np.array_equal(got["places"], np.argsort(order))
    assert np.array_equal(got["counts"], np.bincount(experts.ravel(), minlength=8))


def test_moe_gating_top_k():
    x, bias = normal(5, 72, dtype="f4"), normal(72, dtype="f4") / 8
    arguments = [("x", x), ("bias", bias), out("y", (5, 8), "float32"), out("experts", (5, 8), "int32"), None]
    fields = {"needCoreNum": 2, "rowCount": 5, "perCoreRowCount": 3, "lastCoreRowCount": 2, "expertCount": 72, "k": 8}
    fields |= {"addBias": 1, "kGroup": 1, "groupCount": 1, "perGroupExpertCount": 72, "perGroupExpertCountAlign": 96}
    fields |= {"normType": 1, "routedScalingFactor": 2.5}
    got = operator(
        "moe/moe_gating_top_k", 2, arguments, "MoeGatingTopKTilingData", fields, tiling_key=1, auto_sync=True
    )
    scores = 1 / (1 + np.exp(-x))
    chosen = np.take_along_axis(scores, best := np.argsort(-scores - bias)[:, :8], 1)
    assert np.array_equal(got["experts"], best)
    assert relative_rms(got["y"], 2.5 * chosen / chosen.sum(1, keepdims=True)) < 1e-5


def test_hc_pre_sinkhorn():
    """With a rowFactor above 1, it reads the wrong rows of `mixes`, and npusim reports those beyond the end."""
    mixes, rsqrt, scale, base = (normal(*shape, dtype="f4") for shape in ((6, 24), (6,), (3,), (24,)))
    x = normal(6, 4, 256, dtype=bfloat16)
    arguments = [("mixes", mixes), ("rsqrt", rsqrt), ("scale", scale), ("base", base), ("x", x)]
    arguments += [out("y", (6, 256), x.dtype), out("post", (6, 4), "float32"), out("comb", (6, 4, 4), "float32")]
    fields = {"bs": 6, "hcMix": 24, "hcMult": 4, "d": 256, "hcMultAlign": 8, "rowOfFormerBlock": 4, "rowFactor": 1}
    fields |= {"rowLoopOfFormerBlock": 4, "rowLoopOfTailBlock": 2, "tailRowFactorOfFormerBlock": 1, "dLoop": 1}
    fields |= {"tailRowFactorOfTailBlock": 1, "dFactor": 256, "tailDFactor": 256, "iterTimes": 3, "eps": 1e-6}
    got = operator("moe/hc_pre_sinkhorn", 2, arguments, "HcPreSinkhornTilingData", fields, tiling_key=0, auto_sync=True)
    weights = np.exp(mixes * rsqrt[:, None] * scale.repeat([4, 4, 16]) + base)
    (pre, post), comb = np.split((weights / (1 + weights))[:, :8], 2, 1), weights[:, 8:].reshape(6, 4, 4)
    for axis in (2, 1) * 3:
        comb = comb / comb.sum(axis, keepdims=True)
    assert relative_rms(got["y"], np.einsum("th,thd->td", pre, x.astype(float))) < 3e-3
    assert relative_rms(got["post"], 2 * post) < 1e-5 and relative_rms(got["comb"], comb) < 1e-4


def test_ngram_spec_decode():
    tokens = np.zeros((2, 128), np.int32)
    tokens[:, :9] = [[1, 2, 3, 4, 5, 6, 7, 2, 3], [1, 2, 3, 4, 5, 6, 7, 8, 9]]
    arguments = [("tokens", tokens, "updated"), ("lengths", np.int32([9, 9])), ("sampled", np.int32([[4], [10]]))]
    arguments += [("discard", np.int32([0, 0])), out("next", [2], "int32"), out("draft", (2, 3), "int32")]
    arguments += [out("valid", [2], "int32")]
    info = {"batchSize": 2, "maxSeqLen": 128, "maxNewTokens": 1, "vocabSize": 99, "minN": 2, "maxN": 3, "k": 3}
    info |= {"formerNum": 1, "rowsPerCore": 1, "tailRows": 1, "blockRows": 1}
    keys = {"on_host": False, "auto_sync": True}
    got = operator(
        "attention/ngram_spec_decode", 2, arguments, "NgramSpecDecodeTilingData", {"ngramInfo": info}, **keys
    )
    assert (got["next"].tolist(), got["draft"].tolist()) == ([4, 10], [[5, 6, 7], [-1, -1, -1]])


def test_recurrent_gated_delta_rule():
    q, k, v = normal(3, 3, 2, 80, dtype=bfloat16)
    beta, states = normal(3, 2, dtype=bfloat16), normal(3, 2, 80, 80, dtype="f4")
    arguments = [("q", q), ("k", k), ("v", v), ("beta", beta), ("state", states), ("lengths", np.int32([0, 3]))]
    arguments += [("places", np.int32([0, 1, 2])), None, None, None, out("y", v.shape, v.dtype)]
    arguments += [out("after", states.shape, "float32")]
    fields = {"ubRestBytes": 65536, "t": 3, "nk": 2, "dk": 80, "nv": 2, "dv": 80, "b": 1, "vStep": 48, "scale": 0.5}
    struct, keys = "RecurrentGatedDeltaRule::RecurrentGatedDeltaRuleTilingData", {"on_host": False, "auto_sync": True}
    got, state = operator("attention/recurrent_gated_delta_rule", 2, arguments, struct, fields, **keys), states[0]
    q, k, v, beta = (each.astype(float)[..., None] for each in (q, k, v, beta))
    for t in range(3):
        state = state + (beta[t, :, None] * (v[t] - state @ k[t])) * k[t].swapaxes(1, 2)
        assert relative_rms(got["after"][t], state) < 1e-5
        assert relative_rms(got["y"][t], 0.5 * (state @ q[t])[..., 0]) < 4e-3


def test_dequant_swiglu_quant():
    x, by_column, by_row = (normal(6, 256) * 100).astype(np.int32), normal(256, dtype="f4") / 99, normal(6, dtype="f4")
    arguments = [("x", x), ("by_column", by_column), ("by_row", by_row), None, None, None, None]
    arguments += [out("y", (6, 128), "int8"), out("scale", [6], "float32")]
    fields = {"inDimx": 6, "inDimy": 256, "outDimy": 128, "UbFactorDimx": 2, "UbFactorDimy": 128, "maxCoreNum": 2}
    fields |= {"usedCoreNum": 2, "quantMode": 1}
    struct, keys = "DequantSwigluQuantBaseTilingData", {"tiling_key": 200000000, "auto_sync": True}
    got = operator("moe/dequant_swiglu_quant", 2, arguments, struct, fields, more_headers=["swi_glu_tiling.h"], **keys)
    left, right = np.split(x * by_column * by_row[:, None], 2, 1)
    y = left / (1 + np.exp(-left)) * right
    assert relative_rms(got["scale"], abs(y).max(1) / 127) < 1e-5
    assert abs(got["y"] - y / got["scale"][:, None]).max() < 0.501


@needs_vendor_cases
def test_lightning_indexer():
    case = VENDOR_CASES / "lightning_indexer_fp16"
    given, expected = np.load(case / "inputs.npz"), np.load(case / "expected.npz")["indices"]
    arguments = [("query", given["q"]), ("key", given["k_cache"]), ("weights", given["weights"])]
    arguments += [("q_ends", np.int32([3, 4, 14])), ("kv_lens", np.int32([2700, 300, 2100]))]
    arguments += [("table", given["block_table"]), out("indices", expected.shape, "int32"), None]
    pages, page_size = given["block_table"].shape[1], given["k_cache"].shape[1]
    fields = {"bSize": 3, "gSize": 64, "s2Size": pages * page_size, "sparseCount": 2048, "usedCoreNum": 24}
    fields |= {"blockSize": page_size, "maxBlockNumPerBatch": pages, "sparseMode": 3}
    keys = {"entry": "lightning_indexer<1, 1, 3, 1, 1, 2, 0>", "workspace": {"workspace": 2**26}}
    indices = operator("attention/lightning_indexer", 24, arguments, "LITilingData", fields, **keys)["indices"]
    assert np.array_equal(np.sort(indices), np.sort(expected))
