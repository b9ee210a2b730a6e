"""The values of FlashAttention under every mask, layout and option."""

import ml_dtypes
import numpy as np
import pytest
from attention_cases import (
    LAYOUTS,
    MASKS,
    attention,
    checked,
    in_layout,
    patchy_mask,
    problem_of,
    problems,
    random_tree,
    with_mask,
)
from hypothesis import given, settings
from support import fault_of

import npusim
from npusim.lang import VectorCore

EVERY_OUTPUT = {"return_lse": True, "return_softmax_stats": True}


@settings(max_examples=20)
@given(problems)
def test_any_combination_of_features(problem):
    kernel, inputs = problem
    checked(inputs, **kernel)


@pytest.mark.slow
@pytest.mark.parametrize("first_seed", range(0, 200, 50))
def test_many_more_combinations(first_seed):
    for kernel, inputs in map(problem_of, range(first_seed, first_seed + 50)):
        checked(inputs, **kernel)


@pytest.mark.parametrize(
    "kernel",
    [
        {"head_dim": 59, "q_len": 16, "kv_len": 20000, "mask": "sliding_window", "window": 1000, "heads": 2},
        {"head_dim": 200, "q_len": 130, "kv_len": 700, "mask": "causal"},
        {"q_len": 129, "kv_len": 513, "mask": "causal", "schedule": {"kv_splits": 3}},
        {"q_len": 4, "kv_len": 2, "mask": "causal"},
        {"q_len": 70, "kv_len": 600, "mask": "custom"},
        {"head_dim": 192, "head_dim_v": 128, "q_len": 200, "kv_len": 800, "mask": "causal"},
        {"q_len": 1, "kv_len": 9000, "heads": 26, "kv_heads": 1, "sinks": True, "schedule": {"kv_splits": 64}},
        {"q_len": 1, "kv_len": [0] * 70 + [5], "schedule": {"scheduler": "persistent"}},
    ],
)
def test_awkward_shapes(kernel):
    checked(**kernel, **EVERY_OUTPUT)


@pytest.mark.slow
def test_every_head_size():
    for dim in range(8, 257):
        checked(cores=1, q_len=18, kv_len=150, mask="causal", head_dim=dim, head_dim_v=264 - dim)


@pytest.mark.parametrize("options", [{"mask": "causal"}, {"mask": "sliding_window", "window": 300, "head_dim": 59}])
def test_all_layouts_give_the_same_bits(options):
    lengths, rng = [650, 37], np.random.default_rng(0)
    q, k, v = (rng.standard_normal((sum(lengths), heads, options.get("head_dim", 128))) for heads in (4, 2, 2))
    layouts = [{"kv_layout": layout} for layout in LAYOUTS]
    layouts += [{"page_size": 16, "page_layout": "hnd"}, {"page_size": 48}, {"page_size": 512, "own_v_table": True}]
    outputs = set()
    for layout in layouts:
        keys = {key: value for key, value in layout.items() if key != "own_v_table"} | options
        result = checked(
            in_layout(q, k, v, lengths, **layout), q_len=lengths, kv_len=lengths, heads=4, kv_heads=2, **keys
        )
        outputs.add(result.outputs["o"].tobytes())
    assert len(outputs) == 1


def seen_keys(kv_len, inputs=None, **kernel):
    """With equal scores and V the identity, a row of O is non-zero at the keys that it sees."""
    tensors = {"k": np.zeros((kv_len, 1, 8)), "v": np.eye(kv_len, 8)[:, None]} | (inputs or {})
    o = checked(tensors, kv_layout="separate", kv_len=kv_len, head_dim=8, **kernel).outputs["o"]
    return [np.flatnonzero(row).tolist() for row in o[:, 0]]


def test_each_mask_by_hand():
    assert seen_keys(2, q_len=4, mask="causal") == [[], [], [0], [0, 1]]
    assert seen_keys(6, q_len=3, mask="sliding_window", window=2) == [[2, 3], [3, 4], [4, 5]]
    assert seen_keys(7, q_len=4, mask="chunked_local", chunk=3) == [[3], [3, 4], [3, 4, 5], [6]]
    assert seen_keys(5, q_len=4, mask="tree", tree_parents=[-1, 0, 0, 1]) == [
        [0, 1],
        [0, 1, 2],
        [0, 1, 3],
        [0, 1, 2, 4],
    ]
    assert seen_keys(3, {"mask": [[0, 1, 1], [0, 0, 0], [1, 0, 0]]}, q_len=3, mask="custom") == [[1, 2], [], [0]]


@pytest.mark.parametrize("kv_splits", [1, 3])
def test_a_row_that_sees_no_key(kv_splits):
    mask = np.ones((6, 600), bool)
    mask[1] = False
    kernel = {"q_len": 3, "kv_len": [600, 0], "mask": "custom", "schedule": {"kv_splits": kv_splits}} | EVERY_OUTPUT
    blind = [1, 3, 4, 5]
    plain = checked({"mask": mask}, **kernel).outputs
    assert not plain["o"][blind].any() and plain["o"][[0, 2]].all()
    assert (plain["lse"][blind] == -np.inf).all()
    assert plain["softmax_stats"][blind, 0].tolist() == [[-np.inf, 0]] * 4
    with_sink = checked({"mask": mask, "sinks": [0.25]}, sinks=True, **kernel).outputs
    assert not with_sink["o"][blind].any()
    assert (with_sink["lse"][blind] == 0.25).all()


@pytest.mark.parametrize("kv_splits", [1, 4])
def test_a_sink_counts_once_and_cannot_overflow(kv_splits):
    """512 scores of 0 sum to 512, so a sink of ln 512 takes half the weight."""
    inputs = {"q": np.zeros((2, 3, 128)), "k": np.ones((512, 1, 128)), "v": np.ones((512, 1, 128))}
    inputs["sinks"] = [np.log(512), -np.inf, 500]
    kernel = {"q_len": 2, "kv_len": 512, "heads": 3, "kv_heads": 1, "kv_layout": "separate", "sinks": True}
    outputs = checked(inputs, lse_base=2, schedule={"kv_splits": kv_splits}, **kernel, **EVERY_OUTPUT).outputs
    assert outputs["o"][1, :, 0].tolist() == [0.5, 1, 0]
    assert outputs["lse"][1] == pytest.approx([10, 9, 500 / np.log(2)])
    assert outputs["softmax_stats"][1, :2].ravel() == pytest.approx([0, 1024, 0, 512], rel=1e-5)


def test_scales_and_softcap_by_hand():
    inputs = {"q": np.ones((1, 1, 8)), "k": np.ones((1, 1, 8)), "v": np.ones((1, 1, 8))}
    kernel = {"q_len": 1, "kv_len": 1, "head_dim": 8, "kv_layout": "separate", "return_lse": True}
    outputs = checked(inputs, scale=0.5, q_scale=3, k_scale=0.25, v_scale=6, o_scale=4, softcap=2, **kernel).outputs
    assert outputs["lse"].item() == pytest.approx(2 * np.tanh(8 * 0.5 * 3 * 0.25 / 2))
    assert outputs["o"].ravel().tolist() == [1.5] * 8


def every_code(kv_dtype):
    codes = np.arange(256, dtype=np.uint8)
    if kv_dtype == "int8":
        return codes.view(np.int8)
    return np.where(codes & 127 == 127, 0, codes).astype(np.uint8).view(ml_dtypes.float8_e4m3fn)  # without the NaNs


@pytest.mark.parametrize("dtype", ["fp16", "bf16"])
@pytest.mark.parametrize("kv_dtype", ["int8", "fp8"])
def test_every_stored_value_is_widened_exactly(kv_dtype, dtype):
    v = every_code(kv_dtype).reshape(1, 1, 256)
    kernel = {"q_len": 1, "kv_len": 1, "head_dim_v": 256, "kv_layout": "separate"}
    o = checked({"v": v}, dtype=dtype, kv_dtype=kv_dtype, **kernel).outputs["o"]
    assert (o == v.astype(np.float32)).all()


@pytest.mark.parametrize(
    ("removed", "kernel"),
    [
        ("bit_and", {"kv_dtype": "fp8"}),
        ("adds", {"softcap": 2}),
        ("abs", {"mask": "custom"}),
        ("ln", {"return_lse": True}),
        ("repeat_sum", {"schedule": {"kv_splits": 2}}),
    ],
)
def test_a_feature_is_done_by_its_instructions(removed, kernel, monkeypatch):
    run = attention(q_len=32, kv_len=256, **kernel)
    whole = npusim.simulate(run)
    monkeypatch.setattr(VectorCore, removed, lambda *operands: None)
    broken = fault_of(run).result
    assert not broken.summary["numerics"]["passed"]
    busy = [each.summary["ratios"]["aiv_vec_ratio"] * each.cycles for each in (broken, whole)]
    assert busy[0] < busy[1] - 1


def test_masks_and_quantised_caches_come_from_files(tmp_path):
    rng = np.random.default_rng(0)
    k, v = rng.standard_normal((2, 3, 16, 1, 8)).astype(ml_dtypes.float8_e4m3fn)
    tables = {"block_table": np.int32([[2, 0, 1]]), "v_block_table": np.int32([[0, 1, 2]])}
    inputs = {"k": k, "v": v, "mask": patchy_mask(rng, 4, 40) | np.eye(4, 40, dtype=bool), **tables}
    run = attention(q_len=4, kv_len=40, head_dim=8, page_size=16, kv_dtype="float8_e4m3fn", mask="custom")
    np.savez(tmp_path / "all.npz", **inputs)
    for name, array in inputs.items():
        (array * np.uint8(255) if name == "mask" else array).tofile(tmp_path / f"{name}.bin")
    expected = npusim.simulate(run, inputs).outputs["o"]
    for files in (tmp_path / "all.npz", {name: tmp_path / f"{name}.bin" for name in inputs}):
        assert (npusim.simulate(run | {"inputs": {"files": files}}).outputs["o"] == expected).all()


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("sinks", [False, True])
def test_the_reference_against_pytorch(mask, sinks):
    torch = pytest.importorskip("torch")
    from torch.nn.attention.bias import causal_lower_right

    rng, q_len, kv_len = np.random.default_rng(3), 40, 300
    keys, inputs = with_mask(rng, mask, [q_len], [kv_len])
    keys |= {key: 23 for key in ("window", "chunk") if key in keys}
    q, k, v = (rng.standard_normal(shape) for shape in ((q_len, 4, 24), (kv_len, 2, 24), (kv_len, 2, 10)))
    inputs |= {"q": q, "k": k, "v": v, "sinks": rng.standard_normal(4)}
    sizes = {"q_len": q_len, "kv_len": kv_len, "heads": 4, "kv_heads": 2, "head_dim": 24, "head_dim_v": 10}
    run = attention(kv_layout="separate", scale=0.3, sinks=sinks, return_lse=True, **sizes, **keys)
    ours = npusim.Config(**run).kernel.reference(inputs)

    earlier, ones = kv_len - q_len, torch.ones(q_len, kv_len, dtype=torch.bool)
    visible = ones if mask == "none" else ones.tril(earlier)
    if mask == "sliding_window":
        visible = visible.triu(earlier - 22)
    if mask == "chunked_local":
        visible = visible & torch.block_diag(*[torch.ones(23, 23)] * 14)[earlier:kv_len, :kv_len].bool()
    if mask == "tree":
        to_parent = torch.nn.functional.one_hot(torch.tensor(keys["tree_parents"][0]) + 1, q_len + 1)[:, 1:]
        visible[:, earlier:] = torch.linalg.matrix_power(to_parent.double() + torch.eye(q_len), q_len) > 0
    if mask == "custom":
        visible = torch.from_numpy(inputs["mask"])
    q, k, v = (torch.from_numpy(x).transpose(0, 1)[None] for x in (q, k, v))
    bias = torch.zeros(1, 4, q_len, kv_len, dtype=torch.float64).masked_fill(~visible, -torch.inf)
    if sinks:  # one more key, with a zero value and the sink for its score
        k, v = (torch.nn.functional.pad(x, (0, 0, 0, 1)) for x in (k, v))
        bias = torch.cat([bias, torch.from_numpy(inputs["sinks"]).view(1, 4, 1, 1).expand(1, 4, q_len, 1)], -1)
    attn_mask = causal_lower_right(q_len, kv_len) if mask == "causal" and not sinks else bias
    o = torch.nn.functional.scaled_dot_product_attention(q, k, v, attn_mask, scale=0.3, enable_gqa=True)
    lse = (0.3 * q @ k.repeat_interleave(2, 1).mT + bias).logsumexp(-1)
    np.testing.assert_allclose(ours["o"], o[0].transpose(0, 1).numpy(), atol=1e-12)
    np.testing.assert_allclose(ours["lse"], lse[0].T.numpy(), atol=1e-12)


def test_a_chain_is_causal_and_one_tree_serves_every_sequence():
    problem = {"q_len": 9, "kv_len": [200, 9], "heads": 2}
    chain = checked(mask="tree", tree_parents=np.arange(-1, 8), **problem).outputs["o"]
    assert (chain == checked(mask="causal", **problem).outputs["o"]).all()
    tree = random_tree(np.random.default_rng(0), 9)
    once, twice = (checked(mask="tree", tree_parents=each, **problem).outputs["o"] for each in (tree, [tree, tree]))
    assert (once == twice).all() and (once != chain).any()
