"""lightning_indexer: its selection against a plain one, and its schedule against upstream's counts."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import VENDOR_CASES, by_stage, calls_of, config, fault_of, needs_vendor_cases, refusal, shuffled_cache

import npusim
from npusim.kernels.lightning_indexer import LightningIndexer, top_k
from npusim.kernels.lightning_indexer.tiling import Tiling


def indexer(cores=3, **keys):
    return config(
        {"type": "lightning_indexer", "heads": 2, "mask": "causal"} | keys, {"cube_cores": cores}, trace=False
    )


def tensors(q_lens, kv_lens, heads, page_size=128, largest=40):
    """Small integers, so that every score is exact."""
    rng = np.random.default_rng(0)
    cache, table = shuffled_cache(
        rng, kv_lens, page_size, 128, lambda shape: rng.integers(-largest, largest + 1, shape)
    )
    q, weights = (rng.integers(-2, 3, (sum(q_lens), heads, *dim)).astype(np.float32) for dim in ((128,), ()))
    return {"q": q, "weights": weights, "k_cache": cache, "block_table": table}


def visible_scores(inputs, q_lens, kv_lens, causal):
    """For each token, the scores of the keys that it sees."""
    tokens = iter(zip(inputs["q"].astype(float), inputs["weights"], strict=True))
    for pages, q_len, kv_len in zip(inputs["block_table"], q_lens, kv_lens, strict=True):
        page, row = np.divmod(np.arange(kv_len), inputs["k_cache"].shape[1])
        keys = inputs["k_cache"][pages[page], row, 0].astype(float)
        for later in reversed(range(q_len)):
            q, weights = next(tokens)
            yield weights @ np.maximum(q @ keys[: max(0, kv_len - causal * later)].T, 0)


def assert_selects_the_best(q_lens, kv_lens, cores=3, largest=40, **keys):
    source = indexer(cores, q_len=q_lens, kv_len=kv_lens, **keys)
    kernel = npusim.Config(**source).kernel
    inputs = tensors(q_lens, kv_lens, kernel.heads, kernel.page_size, largest)
    result = npusim.simulate(source, inputs)
    assert not result.findings
    for token, scores in enumerate(visible_scores(inputs, q_lens, kv_lens, kernel.mask == "causal")):
        chosen, padding = np.split(result.outputs["indices"][token, 0], [min(len(scores), kernel.top_k)])
        assert (padding == -1).all() and len(set(chosen.tolist()) - {-1}) == len(chosen)
        assert scores[chosen].tolist() == sorted(scores, reverse=True)[: len(chosen)]
        if kernel.return_scores:
            assert result.outputs["scores"][token, 0] == pytest.approx(
                [*scores[chosen], *[-np.inf] * len(padding)], 2**-8
            )
    return result


@needs_vendor_cases
@pytest.mark.slow
@pytest.mark.parametrize("cores", [1, 4, 24])
def test_vendor_case(cores):
    case = VENDOR_CASES / "lightning_indexer_fp16"
    settings = [f"hardware.cube_cores={cores}", f"inputs.expected={case / 'expected.npz'}", "simulation.trace=false"]
    result = npusim.api.run_config(case / "config.yaml", settings)
    assert not result.findings and result.summary["numerics"]["expected"]["indices"]["passed"]
    tokens = visible_scores(dict(np.load(case / "inputs.npz")), [3, 1, 10], [2700, 300, 2100], causal=True)
    for ours, theirs, scores in zip(
        result.outputs["indices"], np.load(case / "expected.npz")["indices"], tokens, strict=True
    ):
        assert sorted(ours[0]) == sorted(theirs[0]) and ((ours == -1) == (theirs == -1)).all()
        assert np.abs(scores[ours] - scores[theirs]).max() <= 1e-4 * np.sqrt(np.mean(scores**2))


@st.composite
def problems(draw):
    q_lens = draw(st.lists(st.sampled_from([1, 2, 3, 4, 5, 9]), min_size=1, max_size=2))
    near_an_edge = st.builds(
        lambda edge, off: max(0, edge + off), st.sampled_from([0, 128, 256, 512, 1024, 2048]), st.integers(-2, 8)
    )
    dtype = draw(st.sampled_from(["fp16", "bf16"]))
    return {
        "q_lens": q_lens,
        "kv_lens": [draw(near_an_edge) for _ in q_lens],
        "cores": draw(st.sampled_from([1, 2, 3, 7])),
        "largest": draw(st.sampled_from([1, 20])),  # with 1, most scores are tied
        "dtype": dtype,
        "heads": draw(st.sampled_from([1, 3, 8, 17, 35])),
        "top_k": draw(st.sampled_from([2048, 315, 1])),
        "page_size": draw(st.sampled_from([128, 48, 1024])),
        "mask": draw(st.sampled_from(["causal", "none"])),
        "weights_dtype": draw(st.sampled_from([dtype, "fp32"])),
        "return_scores": draw(st.booleans()),
        "schedule": {"kv_splits": draw(st.sampled_from(["auto", "auto", 1]))},
    }


@pytest.mark.slow
@settings(max_examples=60)
@given(problems())
def test_lengths_round_each_edge_with_short_lists_and_ties(problem):
    assert_selects_the_best(**problem)


def test_tokens_that_see_no_key_and_tokens_whose_keys_end_in_different_groups():
    assert_selects_the_best([3, 2, 9], [1, 0, 516], cores=5, heads=3, page_size=48, return_scores=True)


def merges_of(source, core):
    """Each mrg_sort of a core, as the records of its lists and whether it is suspended."""
    instructions = (op.instruction for recording, _ in calls_of(source, core) for op in recording.ops if op.instruction)
    return Counter(
        (*(each.size // 2 for each in merge.sources), merge.operands[-1])
        for merge in instructions
        if merge.name == "mrg_sort"
    )


@pytest.mark.parametrize("trend", [1, -1, 0], ids=["rising", "falling", "unordered"])
def test_a_suspended_merge_keeps_the_best_whichever_list_runs_out(trend):
    source, inputs = indexer(1, heads=1, kv_len=4700), tensors([1], [4700], heads=1)
    assert merges_of(source, "vector0.0")[2048, 2048, True] == 1
    if trend:
        page, row = np.divmod(np.arange(4700), 128)
        inputs["k_cache"][inputs["block_table"][0, page], row, 0, :2] = np.stack([page, row], 1)
        inputs["q"][:], inputs["q"][0, 0, :2], inputs["weights"][:] = 0, (128, 1), trend
    [scores] = visible_scores(inputs, [1], [4700], causal=True)
    assert (
        npusim.simulate(source, inputs).outputs["indices"][0, 0].tolist()
        == np.argsort(-scores, kind="stable")[:2048].tolist()
    )


def test_the_lists_of_many_groups_are_merged_four_at_a_time():
    assert_selects_the_best([2], [4000], cores=8, heads=1)
    merges = merges_of(indexer(8, heads=1, q_len=2, kv_len=4000), "vector0.1")
    assert (merges[2048, 2048, 2048, 2048, True], merges[2048, 2048, True]) == (2, 1)


@pytest.mark.parametrize(("q_len", "cores", "first"), [(4, 1, 0), (5, 1, 512), (5, 2, 0)])
def test_of_equal_scores_the_lower_key_wins_except_between_the_blocks_of_a_long_query(q_len, cores, first):
    inputs = {"weights": np.zeros((q_len, 2))}
    indices = npusim.simulate(indexer(cores, q_len=q_len, kv_len=1024, top_k=512, mask="none"), inputs).outputs[
        "indices"
    ]
    assert (indices == first + np.arange(512)).all()


def test_a_full_block_has_upstreams_instructions():
    one, two = (indexer(1, heads=64, q_len=8, kv_len=kv_len, mask="none") for kv_len in (512, 1024))
    block = by_stage(two, "cube0") - by_stage(one, "cube0")
    assert block == {
        ("QK", "MTE2"): 4, ("QK", "MTE1"): 32, ("QK", "M"): 16, ("QK", "FIX"): 16,
        ("QK", "MTE2", "bytes"): 2**17, ("QK", "FIX", "bytes"): 2**20,
    }  # fmt: skip
    assert by_stage(one, "cube0") - block == {("QK", "MTE2"): 2, ("QK", "MTE2", "bytes"): 2**17}
    per_token = {("scores", "MTE2"): 8, ("scores", "MTE2", "bytes"): 131200, ("scores", "V"): 82, ("top-k", "V"): 6}
    assert by_stage(two, "vector0.1") - by_stage(one, "vector0.1") == {key: 4 * each for key, each in per_token.items()}


def test_a_short_query_merges_its_cache_every_fourth_block():
    sorts = [by_stage(indexer(1, kv_len=512 * blocks), "vector0.0")["top-k", "V"] for blocks in (4, 8)]
    assert sorts == [4 * 6 + 1, 8 * 6 + 1 + 4]
    assert ("scores", "V") not in by_stage(indexer(1, kv_len=512), "vector0.1")


def test_each_group_takes_a_consecutive_run_of_blocks():
    def runs(**schedule):
        tiling = Tiling(LightningIndexer(q_len=[9, 1], kv_len=[1025, 1500], mask="causal", schedule=schedule), 3)
        return [[(part.tile.tokens[0].number, *part.blocks) for part in tiling.parts(group)] for group in range(3)]

    assert runs() == [[(0, 0, 1), (8, 0)], [(8, 1, 2), (9, 0)], [(9, 1, 2)]]
    assert runs(kv_splits=1) == [[(0, 0, 1), (8, 0, 1, 2)], [(9, 0, 1, 2)], []]


@pytest.mark.parametrize(
    ("change", "passes"),
    [
        (lambda row: row[::-1], True),  # all scores are equal
        (lambda row: [*row[:-1], row[0]], False),
        (lambda row: [*row[:-1], -1], False),
        (lambda row: [*row[:-1], 15], False),  # hidden from the first token
        (lambda row: [*row[:-1], 99], False),
    ],
)
def test_the_check_allows_ties_to_swap_and_nothing_else(change, passes, tmp_path):
    np.savez(path := tmp_path / "golden.npz", indices=[[change(list(range(8)))]] * 2)
    source = indexer(1, q_len=2, kv_len=16, top_k=8) | {"inputs": {"expected": str(path)}}
    result = npusim.api.run_config(source, inputs={"weights": np.zeros((2, 2))})
    assert result.summary["numerics"]["passed"] is passes


def test_the_check_notices_a_list_that_is_not_the_best(monkeypatch):
    monkeypatch.setattr(top_k.TopK, "add_cached", lambda self, core, place, *_: core.copy(self.lists[0], self.lists[2]))
    assert "in the scores of its entries" in fault_of(indexer(1, kv_len=1000, top_k=64)).findings[0].message


def test_a_model_gives_the_sizes_and_each_rank_keeps_all_heads():
    kernel = npusim.Config(
        **config({"type": "lightning_indexer", "model": "deepseek-v3.2", "tensor_parallel": 8, "kv_len": 1})
    ).kernel
    assert (kernel.heads, kernel.top_k, kernel.mask, kernel.warnings()) == (64, 2048, "causal", [])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"model": "deepseek-v3"}, "has no index_topk, which lightning_indexer needs"),
        ({"q_len": 2, "mask": None}, "kernel.mask: is required when a q_len exceeds 1"),
        ({"top_k": 2049}, "kernel.top_k = 2049: must be at most 2048"),
        ({"heads": 65}, "kernel.heads = 65: must be at most 64"),
        ({"page_size": 24}, "kernel.page_size = 24: must be a multiple of 16"),
        ({"weights_dtype": "bf16"}, "must be dtype (fp16) or fp32"),
        ({"schedule": {"kv_splits": 2}}, "kv_splits = 2: must be 'auto' or 1"),
        ({"q_len": [1, 1], "kv_len": [5, 5, 5]}, "has 3 entries, but the batch is 2"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    assert message in refusal(indexer(**{"kv_len": 100} | keys))
