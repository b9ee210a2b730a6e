"""FlashAttention against the outputs of the vendor's reference scripts, and its worked schedules."""

import json

import numpy as np
import pytest
from support import VENDOR_CASES, calls_of, config, needs_vendor_cases, relative_rms

import npusim
from npusim.kernels.attention.catlass.tiling import Tiling

pytestmark = needs_vendor_cases


@pytest.mark.parametrize("name", ["fa_readme_fp16", "fa_readme_bf16", "fa_gqa_decode_fp16", "fa_chunked_prefill_bf16"])
def test_vendor_case(name):
    result = npusim.simulate(VENDOR_CASES / name / "config.yaml")
    o = result.outputs["o"]
    assert np.isfinite(o).all()
    assert relative_rms(o, np.load(VENDOR_CASES / name / "expected.npz")["o"]) < (0.01 if "bf16" in name else 0.002)
    assert result.summary["generated_inputs"] == []


def issued_stages(run, core):
    """Each task's [stage, first key, keys, slot], read back from the GM addresses of the cube's instructions."""
    tasks = []
    for recording, registers in calls_of(run, f"cube{core}"):
        runs = [op for op in recording.ops if op.instruction]
        touched = {op.cost.gm.tile.region.name: op.cost.gm.tile for op in runs if op.cost.gm}
        if "q" in touched:
            tasks.append([])
        elif runs:
            stage = runs[0].stage.lower()
            keys = sum(op.instruction.sources[1].shape[stage == "pv"] for op in runs if op.pipe == "M")
            out = touched["scores" if stage == "qk" else "partial_out"]
            slot = out.address(registers) // (out.region.nbytes // run["hardware"]["cube_cores"] // 3) % 3
            tasks[-1].append([stage, sum(done[2] for done in tasks[-1] if done[0] == stage), keys, slot])
    return tasks


@pytest.mark.parametrize("number", range(15))
def test_tasks_and_stage_order(number):
    problem = json.loads((VENDOR_CASES / "flash-attention-schedules.json").read_text())["problems"][number]
    kernel = {
        "type": "flash_attention",
        "q_len": problem["q_lens"],
        "kv_len": problem["kv_lens"],
        "heads": problem["num_heads"],
        "kv_heads": problem["kv_heads"],
        "mask": "causal" if problem["causal"] else "none",
    }
    run = config(kernel, {"cube_cores": problem["cores"]})
    fitted = npusim.Config(**run).kernel
    tiling = Tiling(fitted, fitted.schedule)
    ours = [
        {
            "task": task.number,
            "core": core,
            "batch": task.sequence,
            "q_start": task.q_start,
            "q_count": task.tokens,
            "head_start": task.head,
            "head_count": task.heads,
            "kv_head": task.kv_head,
            "stages": stages,
        }
        for core in range(problem["cores"])
        for task, stages in zip(tiling.tasks_of_core(core, problem["cores"]), issued_stages(run, core), strict=True)
    ]
    assert tiling.task_count == problem["total_tasks"]
    assert sorted(ours, key=lambda task: task["task"]) == problem["tasks"]
