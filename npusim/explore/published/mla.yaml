# MLA timings that others published from real chips. points.py explains the keys.
format: 1
series:

- group: fanpu_mla_decode
  timed: "flash-attention-npu v3 FAInfer; flash-attention-npu v4 FAInfer; CANN 9.2 FusedInferAttentionScore"
  measured_by: defeng2008
  source: "defeng2008/flash-attention-npu@d48d4a3abe46:mlaperf.md"
  licence: "upstream is BSD 3-Clause; not confirmed for the fork"
  method: msprof device time
  use: check
  schedule: related
  hardware: ascend-910b3
  kernel: {type: mla_decode, dtype: fp16, batch: 1, q_len: 1, kv_len: 1025, heads: 32, mask: none}
  points:
  - {id: fanpu_mla_decode-01, time_us: 24.89}
  - {id: fanpu_mla_decode-02, time_us: 24.48}
  - {id: fanpu_mla_decode-03, time_us: 24.09}
  - {id: fanpu_mla_decode-04, time_us: 24.6}

- group: cannbench_mla
  timed: "CANN FusedInferAttentionScore (MLA mode)"
  measured_by: Huawei CANN teams
  source: "hicann/cann-bench@462c88fd45c2:tasks/metadata/910b2.json"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The vendor's operator reads V apart from the keys; mla_decode shares them"
  use: check
  schedule: related
  hardware: ascend-910b2
  kernel: {type: mla_decode, dtype: fp16, kv_len: 2048}
  points:
  - {id: cannbench_mla-06, time_us: 117.96, kernel: {batch: 16, q_len: 1, heads: 128, mask: none}}
  - {id: cannbench_mla-08, time_us: 287.75, kernel: {batch: 60, q_len: 1, heads: 128, mask: none}}
  - {id: cannbench_mla-10, time_us: 272.99, kernel: {batch: 60, q_len: 1, heads: 64, mask: none}}
  - {id: cannbench_mla-14, time_us: 145.84, kernel: {batch: 16, q_len: 2, heads: 128, mask: causal}}
  - {id: cannbench_mla-16, time_us: 140.66, kernel: {batch: 16, q_len: 2, heads: 128, mask: none}}
  left_out:
  - reason: mla_decode takes at most 4 query tokens a sequence
    ids: [cannbench_mla-02, cannbench_mla-04, cannbench_mla-12]

- group: cannbench_mla_prolog
  timed: CANN MlaPrologV3
  measured_by: Huawei CANN teams
  source: "hicann/cann-bench@462c88fd45c2:tasks/metadata/910b2.json"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The timed build is about half a year younger than the source that the schedule follows"
  use: check
  schedule: same
  hardware: ascend-910b2
  kernel: {type: mla_prolog, dtype: bf16, heads: 128, q_rank: 1536, schedule: {style: fused}}
  points:
  - {id: cannbench_mla_prolog-02, time_us: 106.68, kernel: {batch: 4, q_len: 1, hidden: 7168}}
  - {id: cannbench_mla_prolog-04, time_us: 121.3, kernel: {batch: 64, q_len: 1, hidden: 7168}}
  - {id: cannbench_mla_prolog-06, time_us: 99.5, kernel: {batch: 1, q_len: 4, hidden: 7168}}
  - {id: cannbench_mla_prolog-08, time_us: 100.28, kernel: {batch: 4, q_len: 4, hidden: 7168}}
  - {id: cannbench_mla_prolog-10, time_us: 108.88, kernel: {batch: 2, q_len: 16, hidden: 7168}}
  - {id: cannbench_mla_prolog-12, time_us: 110.74, kernel: {batch: 4, q_len: 16, hidden: 6144}}
  - {id: cannbench_mla_prolog-14, time_us: 423.85, kernel: {batch: 128, q_len: 4, hidden: 7168}}

- group: aiconf_mla
  timed: CANN FusedInferAttentionScore V2 (MLA) through vllm-ascend 0.23
  measured_by: xiaowanCN
  source: "xiaowanCN/aiconfigurator-npu@6eca62fcd39d:src/aiconfigurator_npu/systems/data/ascend_910b/vllm-ascend/0.23.0/generation_mla_perf.txt"
  licence: not checked
  method: events round graph replays
  note: "The time is that of the whole backend call, which has a floor of 35 to 70 us. The chip is taken to be a 910B2"
  use: check
  schedule: related
  hardware: ascend-910b2
  kernel: {type: mla_decode, dtype: bf16, q_len: 1, mask: none}
  points:
  - {id: aiconf_mla-10, time_us: 42.058, l2: warm, kernel: {batch: 1, kv_len: 4096, heads: 64}}
  - {id: aiconf_mla-26, time_us: 42.649, l2: warm, kernel: {batch: 4, kv_len: 1024, heads: 64}}
  - {id: aiconf_mla-30, time_us: 74.293, l2: warm, kernel: {batch: 4, kv_len: 4096, heads: 64}}
  - {id: aiconf_mla-34, time_us: 146.586, l2: warm, kernel: {batch: 4, kv_len: 16384, heads: 64}}
  - {id: aiconf_mla-35, time_us: 139.425, l2: warm, kernel: {batch: 4, kv_len: 16384, heads: 32}}
  - {id: aiconf_mla-37, time_us: 40.364, l2: warm, kernel: {batch: 16, kv_len: 128, heads: 128}}
  - {id: aiconf_mla-50, time_us: 211.226, l2: warm, kernel: {batch: 16, kv_len: 8192, heads: 64}}
  - {id: aiconf_mla-55, time_us: 444.327, kernel: {batch: 16, kv_len: 16384, heads: 32}}
  - {id: aiconf_mla-66, time_us: 223.349, l2: warm, kernel: {batch: 32, kv_len: 4096, heads: 64}}
  - {id: aiconf_mla-69, time_us: 863.938, kernel: {batch: 32, kv_len: 16384, heads: 128}}
  - {id: aiconf_mla-70, time_us: 826.06, kernel: {batch: 32, kv_len: 16384, heads: 64}}
  - {id: aiconf_mla-72, time_us: 718.031, kernel: {batch: 32, kv_len: 16384, heads: 16}}
  - {id: aiconf_mla-80, time_us: 102.932, l2: warm, kernel: {batch: 64, kv_len: 1024, heads: 16}}
  - {id: aiconf_mla-84, time_us: 393.684, kernel: {batch: 64, kv_len: 4096, heads: 16}}
  - {id: aiconf_mla-88, time_us: 1389.91, kernel: {batch: 64, kv_len: 16384, heads: 16}}
  - {id: aiconf_mla-92, time_us: 53.375, l2: warm, kernel: {batch: 128, kv_len: 128, heads: 16}}
  - {id: aiconf_mla-99, time_us: 819.558, kernel: {batch: 128, kv_len: 4096, heads: 32}}
  - {id: aiconf_mla-101, time_us: 3235.881, kernel: {batch: 128, kv_len: 16384, heads: 128}, shorter: {keys: [batch], divisors: [8, 4]}}
  - {id: aiconf_mla-103, time_us: 2907.783, kernel: {batch: 128, kv_len: 16384, heads: 32}, shorter: {keys: [batch], divisors: [8, 4]}}
  - {id: aiconf_mla-104, time_us: 2717.014, kernel: {batch: 128, kv_len: 16384, heads: 16}, shorter: {keys: [batch], divisors: [4, 2]}}
