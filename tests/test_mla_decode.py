"""What mla_decode computes, and what it refuses."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import ROOT, VENDOR_CASES, config, needs_vendor_cases, refusal, relative_rms

import npusim

TOLERANCE = {"fp16": 0.002, "bf16": 0.01}


def decode(cores=3, **keys):
    return config({"type": "mla_decode", "heads": 4, "kv_len": 200} | keys, {"cube_cores": cores}, trace=False)


def tensors(q_lens, kv_lens, heads, seed=0):
    """Inputs with shuffled pages, and NaN in every cache row that holds no key."""
    rng = np.random.default_rng(seed)
    counts = [-(-kv_len // 128) for kv_len in kv_lens]
    free = list(rng.permutation(sum(counts) + 2))
    pool = np.full((len(free), 128, 1, 576), np.nan, np.float32)
    table = np.full((len(kv_lens), max(counts) + 1), -1)

    def draw(*shape):
        return rng.integers(-127, 128, shape).astype(np.float32) / 64  # exact in fp16 and in bf16

    keys = [draw(kv_len, 576) for kv_len in kv_lens]
    for sequence, rows in enumerate(keys):
        for i in range(counts[sequence]):
            table[sequence, i] = page = free.pop()
            pool[page, : len(rows[128 * i : 128 * i + 128]), 0] = rows[128 * i : 128 * i + 128]
    q = draw(sum(q_lens), heads, 576)
    inputs = {"q": q[..., :512], "q_rope": q[..., 512:], "kv_cache": pool[..., :512], "rope_cache": pool[..., 512:]}
    return inputs | {"block_table": table}, q, keys


def as_nz(inputs):
    """Element (row, j) of a page goes to (j // 16) * 128 * 16 + row * 16 + j % 16."""
    moved = dict(inputs)
    for name in ("kv_cache", "rope_cache"):
        pool = inputs[name]
        row, j = np.indices((128, pool.shape[-1]))
        flat = np.empty((len(pool), row.size), pool.dtype)
        flat[:, j // 16 * 2048 + row * 16 + j % 16] = pool[:, :, 0]
        moved[name] = flat.reshape(pool.shape)
    return moved


def attend(q, keys, q_lens, causal, scale=1 / 24):
    """From the keys themselves, so that it shares no paging with the kernel or its reference."""
    out = []
    for queries, k in zip(np.split(q.astype(np.float64), np.cumsum(q_lens)[:-1]), keys, strict=True):
        scores = queries @ k.T * scale
        if causal:
            scores += np.triu(np.full((len(queries), len(k)), -np.inf), len(k) - len(queries) + 1)[:, None]
        weights = np.exp(scores)
        out.append(weights / weights.sum(axis=-1, keepdims=True) @ k[:, :512])
    return np.concatenate(out)


def check(q_lens, kv_lens, heads, cores=3, splits="auto", mask="none", dtype="fp16", cache_mode="pa_bsnd"):
    inputs, q, keys = tensors(q_lens, kv_lens, heads)
    kernel = {"q_len": q_lens, "kv_len": kv_lens, "heads": heads, "mask": mask, "dtype": dtype}
    run = decode(cores, **kernel, cache_mode=cache_mode, schedule={"kv_splits": splits})
    result = npusim.simulate(run, as_nz(inputs) if cache_mode == "pa_nz" else inputs)
    assert result.summary["numerics"]["passed"]
    assert result.findings == []
    for ours, expected in zip(result.outputs["o"], attend(q, keys, q_lens, mask == "causal"), strict=True):
        assert relative_rms(ours, expected) < TOLERANCE[dtype] if expected.any() else not ours.any()
    return result


@needs_vendor_cases
@pytest.mark.parametrize("name", ["mla_decode_16_heads_fp16", "mla_decode_128_heads_bf16"])
def test_vendor_case(name):
    result = npusim.simulate(VENDOR_CASES / name / "config.yaml")
    o = result.outputs["o"]
    assert np.isfinite(o).all()
    assert relative_rms(o, np.load(VENDOR_CASES / name / "expected.npz")["o"]) < TOLERANCE[name[-4:]]
    assert result.summary["generated_inputs"] == []


@st.composite
def problems(draw):
    mask = draw(st.sampled_from(["none", "causal"]))
    q_lens = draw(st.lists(st.integers(1, draw(st.sampled_from([1, 2, 4]))), min_size=1, max_size=3))
    lengths = st.one_of(st.integers(1, 700), st.sampled_from([0, 1, 64, 65, 128, 129, 130, 256, 513]))
    kv_lens = [draw(lengths) for _ in q_lens]
    return {
        "q_lens": q_lens,
        "kv_lens": [n and max(n, q_len) for n, q_len in zip(kv_lens, q_lens, strict=True)],
        "heads": draw(st.one_of(st.integers(1, 127), st.sampled_from([1, 16, 17, 33, 65]), st.just(128))),
        "cores": draw(st.integers(1, 4)),
        "splits": draw(st.sampled_from(["auto", "auto", 1, 2, 5])),
        "mask": mask,
        "dtype": draw(st.sampled_from(["fp16", "bf16"])),
        "cache_mode": draw(st.sampled_from(["pa_bsnd", "pa_nz"])),
    }


@settings(max_examples=12)
@given(problems())
def test_some_problems(problem):
    check(**problem)


@pytest.mark.slow
@settings(max_examples=80)
@given(problems())
def test_many_problems(problem):
    check(**problem)


@pytest.mark.parametrize("heads", [20, 128])
def test_a_ragged_split_agrees_with_no_split(heads):
    split, whole = (check([1, 1], [1100, 130], heads, splits=splits) for splits in ("auto", 1))
    assert (split.summary["tasks"], whole.summary["tasks"]) == (3 + 1, 2)
    assert relative_rms(split.outputs["o"], whole.outputs["o"]) < 2**-11


def test_a_core_runs_parts_and_then_whole_tokens():
    assert check([1, 1, 1], [100, 600, 300], 128, cores=2, cache_mode="pa_nz").summary["tasks"] == 1 + 2
    assert check([1, 1, 1], [100, 30, 600], 128, cores=2).summary["tasks"] == 2 + 2


def test_the_most_parts():
    assert check([1], [64 * 128], 2, splits=64).summary["tasks"] == 64


@pytest.mark.parametrize(("heads", "splits"), [(7, 1), (7, 2), (128, 2)])
def test_hidden_keys_may_fill_a_block_or_a_part(heads, splits):
    check([4, 3], [130, 3], heads, splits=splits, mask="causal")


@pytest.mark.parametrize(("heads", "splits"), [(1, 1), (19, 2), (128, 2)])
def test_no_keys_give_zeros(heads, splits):
    o = check([2, 1, 1], [0, 140, 0], heads, splits=splits, mask="causal").outputs["o"]
    assert [token.any() for token in o] == [False, False, True, False]


def test_a_batch_with_no_keys_at_all():
    assert not npusim.simulate(decode(kv_len=0, heads=128)).outputs["o"].any()


def test_large_scores_do_not_overflow_in_a_split():
    assert npusim.simulate(decode(kv_len=600, scale=30, schedule={"kv_splits": 3})).summary["numerics"]["passed"]


def test_queries_may_come_as_the_prolog_writes_them():
    inputs, q, keys = tensors([2, 2, 2], [40, 50, 60], 4)
    inputs |= {name: inputs[name].reshape(3, 2, 4, -1) for name in ("q", "q_rope")}
    result = npusim.simulate(decode(q_len=2, kv_len=[40, 50, 60], mask="none", scale=0.1), inputs)
    assert relative_rms(result.outputs["o"], attend(q, keys, [2, 2, 2], False, 0.1)) < 0.002


def test_the_resolved_config_runs_again_and_values_change_no_time():
    first = npusim.simulate(decode(q_len=2, mask="causal", schedule={"kv_splits": 2}))
    again = first.summary["config"] | {"simulation": {"numerics": False, "hazards": False}}
    assert npusim.simulate(again).cycles == first.cycles


def test_only_visible_pairs_count_as_work():
    kernel = npusim.Config(**decode(q_len=3, kv_len=[10, 0], heads=5, mask="causal")).kernel
    assert kernel.flops() == (2 * (8 + 9 + 10) * 5 * (576 + 512), "fp16")


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"mask": "causal"}, None),
        ({"kv_len": [900, 900]}, None),
        ({"q_len": 2, "mask": "causal"}, "causal mask"),
        ({"cache_mode": "pa_nz"}, "NZ cache"),
        ({"schedule": {"kv_splits": 2}}, "KV splits"),
        ({"kv_len": [900, 100]}, "ragged"),
        ({"kv_len": [5, 0]}, "no keys"),
    ],
)
def test_extensions_are_declared(keys, named):
    run = npusim.Config(**decode(**keys))
    _, said, ours = run.kernel.validation(run.hardware).partition("our extension")
    assert named in ours if named else not said


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"heads": 129}, ["kernel.heads", "129", "at most 128"]),
        ({"q_len": 5, "mask": "none"}, ["kernel.q_len", "5", "1 to 4"]),
        ({"q_len": [1, 7], "mask": "none"}, ["kernel.q_len[1]", "7", "1 to 4"]),
        ({"q_len": 2}, ["kernel.mask", "is required", "causal", "none"]),
        ({"q_len": 3, "kv_len": [9, 2], "mask": "causal"}, ["kernel.kv_len[1]", "at least q_len (3)"]),
        ({"kv_len": -1}, ["kernel.kv_len", "-1", "at least 0"]),
        ({"kv_len": [1, 2], "batch": 3}, ["kernel.kv_len", "2 entries", "batch is 3"]),
        ({"page_size": 64}, ["kernel.page_size", "64", "128"]),
        ({"cache_mode": "bnsd"}, ["kernel.cache_mode", "bnsd", "pa_bsnd", "pa_nz"]),
        ({"schedule": {"kv_splits": 65}}, ["kernel.schedule.kv_splits", "65", "auto", "1 to 64"]),
        ({"schedule": {"kv_splits": "many"}}, ["kernel.schedule.kv_splits", "many", "auto", "1 to 64"]),
    ],
)
def test_bad_keys(keys, words):
    message = refusal(decode(**keys))
    assert [word for word in words if word not in message] == []


def test_bad_tensors():
    inputs, _, _ = tensors([1], [200], 4)
    assert "must be 0 to 3" in refusal(decode(), inputs | {"block_table": np.array([[0, 4]])})
    assert "without block_table" in refusal(decode(), {"rope_cache": inputs["rope_cache"]})
    ragged = decode(q_len=[1, 3], mask="none")
    assert "needs [4, 4, 512]" in refusal(ragged, {"q": np.zeros((2, 2, 4, 512))})


def test_a_chip_that_is_too_small():
    assert "L1 needs" in refusal(decode() | {"hardware": {"base": "ascend-910b2", "l1_kib": 256}})


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/mla_decode*.yaml")), ids=lambda path: path.stem)
def test_bundled_config(path):
    result = npusim.simulate(path.stem)
    assert result.summary["numerics"]["passed"]
    assert result.findings == []
