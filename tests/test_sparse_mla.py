"""sparse_mla: its values against plain attention, AMLA's correction, and its schedule against upstream's counts."""

import ml_dtypes
import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from support import VENDOR_CASES, by_stage, config, needs_vendor_cases, refusal, relative_rms, shuffled_cache, sketch

import npusim
from npusim.kernels.sparse_mla.amla import Amla
from npusim.kernels.sparse_mla.buffers import DELTA_FREE, OUT_FREE, Buffers
from npusim.lang import Input, Output

slow = pytest.mark.slow


def sparse(cores=2, **keys):
    return config({"type": "sparse_mla", "heads": 2, "mask": "causal"} | keys, {"cube_cores": cores}, trace=False)


def tensors(q_lens, kv_lens, heads, page_size=128):
    """Both 16-bit types hold the values exactly."""
    rng = np.random.default_rng(0)
    cache, table = shuffled_cache(rng, kv_lens, page_size, 576, lambda shape: rng.integers(-128, 128, shape) / 64)
    q = rng.integers(-128, 128, (sum(q_lens), heads, 576)) / 64
    parts = {"q": q[..., :512], "q_rope": q[..., 512:], "kv_cache": cache[..., :512], "rope_cache": cache[..., 512:]}
    return parts | {"block_table": table}


def tokens_of(q_lens, kv_lens, mask):
    """Each token's sequence, and how many keys it sees."""
    for sequence, (q_len, kv_len) in enumerate(zip(q_lens, kv_lens, strict=True)):
        yield from ((sequence, max(0, kv_len - (mask == "causal") * later)) for later in reversed(range(q_len)))


def assert_attends(q_lens, kv_lens, lists, cores=2, **keys):
    source = sparse(cores, q_len=q_lens, kv_len=kv_lens, **keys)
    kernel = npusim.Config(**source).kernel
    inputs = tensors(q_lens, kv_lens, kernel.heads, kernel.page_size)
    inputs["indices"] = np.array([[[*row, *[-1] * (kernel.top_k - len(row))]] for row in lists])
    result = npusim.simulate(source, inputs)
    assert not result.findings
    q, cache = (np.concatenate([inputs[a], inputs[b]], -1) for a, b in (("q", "q_rope"), ("kv_cache", "rope_cache")))
    for token, (sequence, seen) in enumerate(tokens_of(q_lens, kv_lens, kernel.mask)):
        page, row = np.divmod(np.array([key for key in lists[token] if key < seen], int), kernel.page_size)
        if not len(page):
            assert not result.outputs["o"][token].any()
            continue
        chosen = cache[inputs["block_table"][sequence, page], row, 0]
        scores = kernel.scale * q[token] @ chosen.T
        p = np.exp(scores - scores.max(1, keepdims=True))
        error = relative_rms(result.outputs["o"][token], p / p.sum(1, keepdims=True) @ chosen[:, :512])
        assert error < {"fp16": 0.001, "bf16": 0.006}[kernel.dtype]


@needs_vendor_cases
@slow
@pytest.mark.parametrize("cores", [1, 4, 24])
def test_vendor_case(cores):
    case = VENDOR_CASES / "sparse_mla_bf16"
    result = npusim.api.run_config(case / "config.yaml", [f"hardware.cube_cores={cores}", "simulation.trace=false"])
    assert not result.findings
    assert relative_rms(result.outputs["o"], np.load(case / "expected.npz")["o"]) < 0.003


@st.composite
def problems(draw):
    def near(*edges):
        return max(0, draw(st.sampled_from(edges)) + draw(st.integers(-3, 3)))

    q_lens = draw(st.lists(st.integers(1, 3), min_size=1, max_size=2))
    kv_lens, top_k = [near(1024, 512, 256, 192, 128, 64, 0) for _ in q_lens], max(1, near(1100, 1024, 512, 32))
    mask, rng, lists = draw(st.sampled_from(["causal", "none"])), np.random.default_rng(draw(st.integers(0, 99))), []
    for sequence, seen in tokens_of(q_lens, kv_lens, mask):
        length = min(top_k, seen, near(2048, 2048, 512, 256, 0))
        lists.append(rng.choice(kv_lens[sequence], length, replace=draw(st.booleans())))  # some may be hidden
    return {
        "q_lens": q_lens,
        "kv_lens": kv_lens,
        "lists": lists,
        "top_k": top_k,
        "mask": mask,
        "cores": draw(st.sampled_from([1, 2])),
        "dtype": draw(st.sampled_from(["fp16", "bf16"])),
        "heads": draw(st.sampled_from([1, 5, 16, 17, 40, 128])),
        "page_size": draw(st.sampled_from([128, 48])),
        "scale": draw(st.sampled_from([0.04, 0.5])),
    }


@slow
@settings(max_examples=30, phases=[Phase.generate])  # shrinking would take minutes
@given(problems())
def test_lengths_round_each_edge_with_lists_that_end_early(problem):
    assert_attends(**problem)


def test_hidden_and_repeated_keys_and_tokens_without_any():
    assert_attends([3, 1], [40, 0], [[39, 5, 5, 38, 37], [39], [39, 0, 38], []], cores=1, heads=17, top_k=8)


def test_a_single_key_gives_its_own_value_even_where_that_is_0():
    assert_attends([4], [4], [[0], [1], [2], [3]], dtype="bf16", heads=1)


@slow
def test_a_first_block_of_hidden_keys_and_a_last_one_that_is_empty():
    assert_attends([2], [1600], [[1599] * 512 + list(range(300)), range(9)], top_k=1600)


@pytest.mark.parametrize(("heads", "kv_lens"), [(4, [520, 3]), pytest.param(128, [1100, 129], marks=slow)])
def test_with_every_key_selected_it_agrees_with_mla_decode(heads, kv_lens):
    source, inputs = sparse(heads=heads, q_len=[1, 2], kv_len=kv_lens), tensors([1, 2], kv_lens, heads)
    dense = source | {"kernel": source["kernel"] | {"type": "mla_decode"}}
    assert relative_rms(*(npusim.simulate(each, inputs).outputs["o"] for each in (source, dense))) < 0.0006


def two_blocks_of_amla(launch):
    """Sets each row's maximum for two blocks, and then rescales an accumulator as the second block does."""
    ub, gm = Buffers(launch, "bf16"), launch.tensors
    amla, weights = Amla(ub, "bf16"), ub.inputs[0].view(16, 64, dtype="fp32")

    def program(core):
        if core.sub_index == 0:
            with core.flags_free(OUT_FREE, DELTA_FREE):
                core.copy(ub.max[:, :16], gm["maxima"])
                core.sync("MTE2_V", 0)
                for block in (0, 1):
                    amla.scale(core, weights, range(16), block, first=not block, last=False)
                    core.barrier("V")
                amla.rescale(core, gm["accumulator"].view(16, 512, dtype="int32"))
                core.copy(gm["delta"], ub.delta[:16])

    launch.start(vector=program, groups=1)


def test_amlas_integer_correction_follows_both_the_exponent_and_the_rounding_of_p():
    first = np.linspace(-9, 9, 16, dtype=np.float32)
    maxima = np.stack([first, first + np.array([0, 50, *np.linspace(0.1, 12, 14)], np.float32)])
    inputs = {"maxima": Input((2, 16), "fp32"), "accumulator": Input((16, 512), "fp32")}
    kernel = sketch(
        two_blocks_of_amla, inputs, {"accumulator": Output((16, 512), "fp32"), "delta": Output((16,), "int32")}
    )
    before = np.tile([1.5, -96.0], (16, 256))  # with a mantissa of 1.5, the correction is exact
    result = npusim.simulate(config(kernel), {"maxima": maxima, "accumulator": before})
    assert not result.findings

    exponents = np.round(-maxima.astype(float) / np.log(2))
    factors = np.exp(maxima.astype(float)) * 2**exponents
    roundings = factors / factors.astype(ml_dtypes.bfloat16).astype(float)
    step, change = np.maximum(exponents[1] - exponents[0], -30), roundings[0] / roundings[1]
    assert (step[0], step[1]) == (0, -30) and np.abs(change - 1).max() > 0.002
    assert result.outputs["delta"] == pytest.approx((step + 1.5 * (change - 1) + 1e-6) * 2**23, abs=100)
    assert result.outputs["delta"][0] == 8
    assert result.outputs["accumulator"] / before == pytest.approx(np.outer(2**step * change, np.ones(512)), 2e-5, 0)


def test_a_full_block_has_upstreams_instructions():
    two, three = (sparse(1, heads=128, kv_len=2**17, top_k=top_k) for top_k in (1024, 1536))
    assert by_stage(three, "cube0") - by_stage(two, "cube0") == {
        ("QK", "MTE2"): 19, ("QK", "MTE1"): 48, ("QK", "M"): 24, ("QK", "FIX"): 4,
        ("QK", "MTE2", "bytes"): 737280, ("QK", "FIX", "bytes"): 262144,
        ("PV", "MTE2"): 18, ("PV", "MTE1"): 32, ("PV", "M"): 16, ("PV", "FIX"): 4,
        ("PV", "MTE2", "bytes"): 655360, ("PV", "FIX", "bytes"): 262144,
    }  # fmt: skip
    of_two = by_stage(two, "vector0.1")
    assert by_stage(three, "vector0.1") - of_two == {
        ("gather", "MTE2"): 256, ("gather", "MTE3"): 17, ("gather", "S"): 1,
        ("gather", "MTE2", "bytes"): 294912, ("gather", "MTE3", "bytes"): 295424,
        ("softmax", "MTE2"): 5, ("softmax", "V"): 364, ("softmax", "MTE3"): 4, ("softmax", "S"): 8,
        ("softmax", "MTE2", "bytes"): 132096, ("softmax", "MTE3", "bytes"): 65536,
        ("rescale", "V"): 16, ("rescale", "MTE3"): 4, ("rescale", "MTE3", "bytes"): 131072,
    }  # fmt: skip
    finish = {key[1:]: count for key, count in of_two.items() if key[0] == "finish"}
    assert finish == {("MTE2",): 4, ("V",): 52, ("MTE3",): 4, ("MTE2", "bytes"): 131072, ("MTE3", "bytes"): 65536}


def test_tokens_are_dealt_in_equal_consecutive_runs_which_can_leave_groups_idle():
    assert [bool(by_stage(sparse(4, batch=5, kv_len=1), f"cube{group}")) for group in range(4)] == [1, 1, 1, 0]


def test_only_the_selected_rows_are_fetched_from_hbm():
    def fetched(indices):
        source = config(sparse(kv_len=4096, top_k=64)["kernel"], numerics=False)
        return npusim.simulate(source, {"indices": np.reshape(indices, (1, 1, 64))}).summary["memory"]["hbm_read_bytes"]

    assert fetched(np.arange(64) * 64) - fetched(np.arange(64) % 2 * 64) == 62 * (1024 + 512)  # in lines of 512 bytes


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ([0, 3, -1, -1], "indices[0][0][1] = 3: is out of range: its sequence has 3 keys"),
        ([-2, -1, -1, -1], "indices[0][0][0] = -2: is out of range"),
        ([-1, 1, -1, -1], "indices[0][0][1] = 1: follows a -1"),
        ([2, 0, 1, -1], "indices[0][0][2] = 1: would be lost: the token sees 2 keys"),
    ],
)
def test_bad_lists_are_refused(row, message):
    assert message in refusal(sparse(q_len=2, kv_len=3, top_k=4), {"indices": np.array([[row], [[0, 1, 2, -1]]])})


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"heads": 96}, "kernel.heads = 96: must be 1 to 64, or 128"),
        ({"q_len": 2, "mask": None}, "kernel.mask: is required when a q_len exceeds 1"),
        ({"q_len": 2**18}, "makes 262144 tokens in the batch; with top_k 2048, at most 131072"),
        ({"model": "llama-3-8b"}, "sparse_mla needs a model whose kv_lora_rank is 512"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    assert message in refusal(sparse(kv_len=100, **keys))


def test_a_model_gives_the_sizes_and_the_wrong_kind_of_kernel_gets_a_warning():
    def kernel(kind, model):
        return npusim.Config(**config({"type": kind, "model": model, "tensor_parallel": 8, "kv_len": 1})).kernel

    ours = kernel("sparse_mla", "deepseek-v3.2")
    assert (ours.heads, ours.top_k, ours.mask, round(ours.scale, 4), ours.warnings()) == (
        16,
        2048,
        "causal",
        0.1352,
        [],
    )
    assert "has no indexer" in kernel("sparse_mla", "deepseek-v3").warnings()[0]
    assert "lightning_indexer and sparse_mla" in kernel("mla_decode", "deepseek-v3.2").warnings()[0]
