# Attention timings that others published from real chips. points.py explains the keys.
format: 1
series:

- group: pto_fa_jit_arm
  timed: "PTO-ISA manual flash attention (JIT demo)"
  measured_by: "Huawei PTO team; tables by Mirko De Vita"
  source: "hw-native-sys/pto-isa@3186c381bd49:demos/torch_jit/flash_atten/README.md"
  licence: CANN Open Software License 2.0
  method: events
  note: "The shapes of pto_fa_jit_x86, from another host"
  use: check
  schedule: same
  repeats_fit_rows: true
  hardware: ascend-910b2
  kernel: {type: flash_attention, dtype: fp16, batch: 1, heads: 1, kv_heads: 1, head_dim: 128, mask: none, out_dtype: fp32, schedule.style: pto, schedule.tile_q: 128, schedule.tile_kv: 256, schedule.cube_kv: 128, schedule.prelaunch: 4, schedule.fifo_depth: 8, schedule.sync_period: 1}
  points:
  - {id: pto_fa_jit_arm-02, time_us: 23.42, l2: warm, kernel: {q_len: 128, kv_len: 2048}}
  - {id: pto_fa_jit_arm-03, time_us: 38.317, l2: warm, kernel: {q_len: 128, kv_len: 4096}}
  - {id: pto_fa_jit_arm-04, time_us: 68.778, l2: warm, kernel: {q_len: 128, kv_len: 8192}}
  - {id: pto_fa_jit_arm-06, time_us: 23.939, l2: warm, kernel: {q_len: 256, kv_len: 2048}}
  - {id: pto_fa_jit_arm-07, time_us: 39.838, l2: warm, kernel: {q_len: 256, kv_len: 4096}}
  - {id: pto_fa_jit_arm-08, time_us: 71.212, l2: warm, kernel: {q_len: 256, kv_len: 8192}}
  - {id: pto_fa_jit_arm-10, time_us: 24.787, l2: warm, kernel: {q_len: 512, kv_len: 2048}}
  - {id: pto_fa_jit_arm-11, time_us: 41.475, l2: warm, kernel: {q_len: 512, kv_len: 4096}}
  - {id: pto_fa_jit_arm-12, time_us: 74.903, l2: warm, kernel: {q_len: 512, kv_len: 8192}}
  - {id: pto_fa_jit_arm-14, time_us: 26.221, l2: warm, kernel: {q_len: 1024, kv_len: 2048}}
  - {id: pto_fa_jit_arm-15, time_us: 43.127, l2: warm, kernel: {q_len: 1024, kv_len: 4096}}
  - {id: pto_fa_jit_arm-16, time_us: 76.855, l2: warm, kernel: {q_len: 1024, kv_len: 8192}}
  - {id: pto_fa_jit_arm-17, time_us: 23.424, l2: warm, kernel: {q_len: 2048, kv_len: 1024}}
  - {id: pto_fa_jit_arm-18, time_us: 36.055, l2: warm, kernel: {q_len: 2048, kv_len: 2048}}
  - {id: pto_fa_jit_arm-19, time_us: 59.69, l2: warm, kernel: {q_len: 2048, kv_len: 4096}}
  - {id: pto_fa_jit_arm-20, time_us: 107.78, l2: warm, kernel: {q_len: 2048, kv_len: 8192}}

- group: pto_fa_jit_x86
  timed: "PTO-ISA manual flash attention (JIT demo)"
  measured_by: "Huawei PTO team; tables by Mirko De Vita"
  source: "hw-native-sys/pto-isa@3186c381bd49:demos/torch_jit/flash_atten/README.md"
  licence: CANN Open Software License 2.0
  method: events
  note: "The rows of 1024 keys on up to 8 cores may show the host's launch rate"
  use: fit
  schedule: same
  hardware: ascend-910b2
  kernel: {type: flash_attention, dtype: fp16, batch: 1, heads: 1, kv_heads: 1, head_dim: 128, mask: none, out_dtype: fp32, schedule.style: pto, schedule.tile_q: 128, schedule.tile_kv: 256, schedule.cube_kv: 128, schedule.prelaunch: 4, schedule.fifo_depth: 8, schedule.sync_period: 1}
  points:
  - {id: pto_fa_jit_x86-01, time_us: 16.54, l2: warm, kernel: {q_len: 128, kv_len: 1024}}
  - {id: pto_fa_jit_x86-02, time_us: 23.98, l2: warm, kernel: {q_len: 128, kv_len: 2048}}
  - {id: pto_fa_jit_x86-03, time_us: 40.94, l2: warm, kernel: {q_len: 128, kv_len: 4096}}
  - {id: pto_fa_jit_x86-04, time_us: 72.14, l2: warm, kernel: {q_len: 128, kv_len: 8192}}
  - {id: pto_fa_jit_x86-05, time_us: 16.77, l2: warm, kernel: {q_len: 256, kv_len: 1024}}
  - {id: pto_fa_jit_x86-06, time_us: 22.96, l2: warm, kernel: {q_len: 256, kv_len: 2048}}
  - {id: pto_fa_jit_x86-07, time_us: 40.43, l2: warm, kernel: {q_len: 256, kv_len: 4096}}
  - {id: pto_fa_jit_x86-08, time_us: 72.39, l2: warm, kernel: {q_len: 256, kv_len: 8192}}
  - {id: pto_fa_jit_x86-09, time_us: 18.03, l2: warm, kernel: {q_len: 512, kv_len: 1024}}
  - {id: pto_fa_jit_x86-10, time_us: 25.02, l2: warm, kernel: {q_len: 512, kv_len: 2048}}
  - {id: pto_fa_jit_x86-11, time_us: 41.21, l2: warm, kernel: {q_len: 512, kv_len: 4096}}
  - {id: pto_fa_jit_x86-12, time_us: 73.93, l2: warm, kernel: {q_len: 512, kv_len: 8192}}
  - {id: pto_fa_jit_x86-13, time_us: 18.7, l2: warm, kernel: {q_len: 1024, kv_len: 1024}}
  - {id: pto_fa_jit_x86-14, time_us: 26.76, l2: warm, kernel: {q_len: 1024, kv_len: 2048}}
  - {id: pto_fa_jit_x86-15, time_us: 44.2, l2: warm, kernel: {q_len: 1024, kv_len: 4096}}
  - {id: pto_fa_jit_x86-16, time_us: 77.65, l2: warm, kernel: {q_len: 1024, kv_len: 8192}}
  - {id: pto_fa_jit_x86-17, time_us: 23.27, l2: warm, kernel: {q_len: 2048, kv_len: 1024}}
  - {id: pto_fa_jit_x86-18, time_us: 35.15, l2: warm, kernel: {q_len: 2048, kv_len: 2048}}
  - {id: pto_fa_jit_x86-19, time_us: 58.43, l2: warm, kernel: {q_len: 2048, kv_len: 4096}}
  - {id: pto_fa_jit_x86-20, time_us: 100.93, l2: warm, kernel: {q_len: 2048, kv_len: 8192}}

- group: tilelang_fa
  timed: TileLang-Ascend expert-mode flash attention
  measured_by: Yuchen Zhang
  source: "tile-ai/tilelang-ascend@95acbd7f7283:examples/flash_attention/fa_opt/bench_mark.md"
  licence: MIT
  method: msprof device time
  use: check
  schedule: same
  hardware: ascend-910c
  kernel: {type: "tilelang_attention.py:TileLangAttention", heads: 12, kv_heads: 1, fifo_depth: 14, sync_period: 2}
  points:
  - {id: tilelang_fa-01, time_us: 46643.0, kernel: {q_len: 32768, kv_len: 32768}, rounds: [q_len, 256], shorter: {keys: [kv_len], divisors: [4, 2]}}
  - {id: tilelang_fa-03, time_us: 185188.0, kernel: {q_len: 65536, kv_len: 65536}, rounds: [q_len, 256], shorter: {keys: [kv_len], divisors: [8, 4]}}
  - {id: tilelang_fa-05, time_us: 741211.0, kernel: {q_len: 131072, kv_len: 131072}, rounds: [q_len, 256], shorter: {keys: [kv_len], divisors: [16, 8]}}

- group: tilelang_fa
  timed: "CANN FlashAttentionScore (npu_fusion_attention)"
  measured_by: Yuchen Zhang
  source: "tile-ai/tilelang-ascend@95acbd7f7283:examples/flash_attention/fa_opt/bench_mark.md"
  licence: MIT
  method: msprof device time
  use: check
  schedule: related
  hardware: ascend-910c
  kernel: {type: flash_attention, dtype: fp16, batch: 1, heads: 12, kv_heads: 1, head_dim: 128, mask: none, kv_layout: separate}
  points:
  - {id: tilelang_fa-02, time_us: 37555.0, kernel: {q_len: 32768, kv_len: 32768}, rounds: [q_len, 256], shorter: {keys: [kv_len], divisors: [4, 2]}}
  - {id: tilelang_fa-04, time_us: 149578.0, kernel: {q_len: 65536, kv_len: 65536}, rounds: [q_len, 256], shorter: {keys: [kv_len], divisors: [8, 4]}}
  - {id: tilelang_fa-06, time_us: 600018.0, kernel: {q_len: 131072, kv_len: 131072}, rounds: [q_len, 256], shorter: {keys: [kv_len], divisors: [16, 8]}}

- group: catlass23_hust
  timed: "CATLASS example 23 binary, fp32 output and LSE added; CATLASS example 23 as a torch operator, fp32 output and LSE added"
  measured_by: Raing5Days
  source: "Raing5Days/vllm-hust-cascade-kernel@6a2723df04a5:ascend-kernel/csrc/ops/fa_fp32_stage1/test/fa_fp32_stage1-test-cases.md"
  licence: "none at the top level; file headers name BSD 3-Clause"
  method: msprof device time
  note: One kernel under two launchers
  use: check
  schedule: same
  hardware: ascend-910b3
  kernel: {type: flash_attention, dtype: bf16, batch: 4, q_len: 1, kv_len: 4096, heads: 40, kv_heads: 8, head_dim: 128, mask: none, out_dtype: fp32, return_lse: true}
  points:
  - {id: catlass23_hust-01, time_us: 56.8, l2: warm}
  - {id: catlass23_hust-02, time_us: 64.2, l2: warm}

- group: fanpu_gqa
  timed: "flash-attention-npu FAInfer (derived from CATLASS example 23); CANN 9.2 FusedInferAttentionScore V4"
  measured_by: defeng2008
  source: "defeng2008/flash-attention-npu@16f194dce21a:sync/kvcache_gqa_vs_fia_v2_reportv2.md"
  licence: "upstream is BSD 3-Clause; not confirmed for the fork"
  method: msprof device time
  use: check
  schedule: related
  hardware: ascend-910b3
  kernel: {type: flash_attention, dtype: bf16, q_len: 293, kv_len: 1024, heads: 16, kv_heads: 8, head_dim: 128, mask: causal, kv_layout: separate}
  points:
  - {id: fanpu_gqa-01, time_us: 56.12, l2: warm, kernel: {batch: 1}}
  - {id: fanpu_gqa-02, time_us: 950.67, l2: warm, kernel: {batch: 32}, ratios: {aic_mte2_ratio: 0.68}}
  - {id: fanpu_gqa-03, time_us: 78.4, l2: warm, kernel: {batch: 1}}
  - {id: fanpu_gqa-04, time_us: 811.15, l2: warm, kernel: {batch: 32}, ratios: {aic_mac_ratio: 0.38, aic_mte1_ratio: 0.34, aic_mte2_ratio: 0.43, aic_fixpipe_ratio: 0.43, aiv_vec_ratio: 0.57}}

- group: fanpu_mla_prefill
  timed: "flash-attention-npu v3 FAInfer; flash-attention-npu v4 FAInfer; CANN 9.2 FusedInferAttentionScore"
  measured_by: defeng2008
  source: "defeng2008/flash-attention-npu@d48d4a3abe46:mlaperf.md"
  licence: "upstream is BSD 3-Clause; not confirmed for the fork"
  method: msprof device time
  use: check
  schedule: related
  hardware: ascend-910b3
  kernel: {type: flash_attention, dtype: fp16, batch: 1, q_len: 198, kv_len: 198, heads: 32, kv_heads: 32, head_dim: 192, mask: causal, head_dim_v: 128, kv_layout: separate}
  points:
  - {id: fanpu_mla_prefill-01, time_us: 49.85}
  - {id: fanpu_mla_prefill-02, time_us: 42.31}
  - {id: fanpu_mla_prefill-03, time_us: 49.98}
  - {id: fanpu_mla_prefill-04, time_us: 54.62}

- group: cannbench_gqa
  timed: CANN FusedInferAttentionScore
  measured_by: Huawei CANN teams
  source: "hicann/cann-bench@462c88fd45c2:tasks/metadata/910b2.json"
  licence: CANN Open Software License 2.0
  method: msprof device time
  use: check
  schedule: related
  hardware: ascend-910b2
  kernel: {type: flash_attention, kv_layout: separate}
  points:
  - {id: cannbench_gqa-02, time_us: 40.0, kernel: {dtype: fp16, batch: 2, q_len: 128, kv_len: 128, heads: 48, kv_heads: 4, head_dim: 128, mask: none}}
  - {id: cannbench_gqa-04, time_us: 103.72, kernel: {dtype: bf16, batch: 4, q_len: 256, kv_len: 256, heads: 64, kv_heads: 8, head_dim: 128, mask: none}}
  - {id: cannbench_gqa-06, time_us: 175.65, kernel: {dtype: bf16, batch: 2, q_len: 256, kv_len: 256, heads: 128, kv_heads: 8, head_dim: 256, mask: causal}}
  - {id: cannbench_gqa-08, time_us: 389.69, kernel: {dtype: fp16, batch: 4, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}}
  - {id: cannbench_gqa-10, time_us: 685.34, kernel: {dtype: bf16, batch: 4, q_len: 512, kv_len: 512, heads: 128, kv_heads: 8, head_dim: 128, mask: causal}}
  - {id: cannbench_gqa-12, time_us: 145.54, kernel: {dtype: bf16, batch: 16, q_len: 1, kv_len: 2048, heads: 96, kv_heads: 8, head_dim: 128, mask: none}}
  - {id: cannbench_gqa-14, time_us: 290.79, kernel: {dtype: fp16, batch: 128, q_len: 1, kv_len: 512, heads: 128, kv_heads: 8, head_dim: 128, mask: none}}
  - {id: cannbench_gqa-16, time_us: 443.29, kernel: {dtype: fp16, batch: 60, q_len: 2, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}}
  - {id: cannbench_gqa-18, time_us: 38.6, kernel: {dtype: fp16, batch: 2, q_len: 128, kv_len: 128, heads: 32, kv_heads: 1, head_dim: 128, mask: none}}
  - {id: cannbench_gqa-20, time_us: 41.8, kernel: {dtype: bf16, batch: 2, q_len: 128, kv_len: 128, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}}

- group: cannbench_mha
  timed: CANN FusedInferAttentionScore
  measured_by: Huawei CANN teams
  source: "hicann/cann-bench@462c88fd45c2:tasks/metadata/910b2.json"
  licence: CANN Open Software License 2.0
  method: msprof device time
  use: check
  schedule: related
  hardware: ascend-910b2
  kernel: {type: flash_attention, kv_layout: separate}
  points:
  - {id: cannbench_mha-02, time_us: 58.71, kernel: {dtype: bf16, batch: 4, q_len: 256, kv_len: 256, heads: 16, kv_heads: 16, head_dim: 64, mask: causal}}
  - {id: cannbench_mha-04, time_us: 42.23, kernel: {dtype: fp16, batch: 2, q_len: 256, kv_len: 256, heads: 8, kv_heads: 8, head_dim: 256, mask: causal}}
  - {id: cannbench_mha-06, time_us: 50.4, kernel: {dtype: bf16, batch: 2, q_len: 512, kv_len: 128, heads: 16, kv_heads: 16, head_dim: 128, mask: none}}
  - {id: cannbench_mha-08, time_us: 429.63, kernel: {dtype: bf16, batch: 4, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 32, head_dim: 128, mask: causal}}
  - {id: cannbench_mha-10, time_us: 53.44, kernel: {dtype: fp16, batch: 1, q_len: 1, kv_len: 2048, heads: 32, kv_heads: 32, head_dim: 128, mask: none}}
  - {id: cannbench_mha-12, time_us: 272.27, kernel: {dtype: bf16, batch: 32, q_len: 1, kv_len: 512, heads: 32, kv_heads: 32, head_dim: 128, mask: none}}
  - {id: cannbench_mha-14, time_us: 527.55, kernel: {dtype: fp16, batch: 128, q_len: 1, kv_len: 128, heads: 32, kv_heads: 32, head_dim: 128, mask: none}}
  - {id: cannbench_mha-16, time_us: 439.39, kernel: {dtype: fp16, batch: 60, q_len: 2, kv_len: 512, heads: 32, kv_heads: 32, head_dim: 128, mask: causal}}
  - {id: cannbench_mha-18, time_us: 408.79, kernel: {dtype: fp16, batch: 60, q_len: 2, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 256, mask: none}}
  - {id: cannbench_mha-20, time_us: 40.78, kernel: {dtype: fp16, batch: 2, q_len: 128, kv_len: 128, heads: 32, kv_heads: 32, head_dim: 128, mask: none}}

- group: pyptolib_paged_decode
  timed: "paged kernel derived from CANN FusedInferAttentionScore; CANN FusedInferAttentionScore under vLLM"
  measured_by: Chao Wang
  source: "hw-native-sys/pypto-lib@4ee8cf44e4af:the commit message"
  licence: CANN Open Software License 2.0
  method: device trace
  use: check
  schedule: related
  hardware: ascend-910c
  kernel: {type: flash_attention, dtype: bf16, batch: 16, q_len: 1, kv_len: 3338, heads: 40, kv_heads: 8, head_dim: 128, mask: none}
  points:
  - {id: pyptolib_paged_decode-01, time_us: 235.0}
  - {id: pyptolib_paged_decode-02, time_us: 233.0}

- group: pto_dsl_fa_a3
  timed: PTO Python DSL flash attention
  measured_by: Huawei PTO team
  source: "hw-native-sys/pto-isa@3186c381bd49:kernels/python/flash_atten/README.md"
  licence: CANN Open Software License 2.0
  method: events
  note: "As the next series. No one bandwidth bounds these short rows, so they are not fitted"
  use: check
  schedule: related
  hardware: ascend-910c
  kernel: {type: flash_attention, dtype: fp16, batch: 1, heads: 1, kv_heads: 1, head_dim: 128, mask: none, out_dtype: fp32, kv_layout: separate, schedule.style: pto, schedule.tile_q: 128, schedule.cube_kv: 128, schedule.prelaunch: 3, schedule.fifo_depth: 8, schedule.sync_period: 4}
  points:
  - {id: pto_dsl_fa_a3-01, time_us: 21.0, l2: warm, kernel: {q_len: 1024, kv_len: 1024, schedule.tile_kv: 256}}
  - {id: pto_dsl_fa_a3-02, time_us: 38.0, l2: warm, kernel: {q_len: 2048, kv_len: 2048, schedule.tile_kv: 256}}

- group: pto_dsl_fa_a3
  timed: PTO Python DSL flash attention
  measured_by: Huawei PTO team
  source: "hw-native-sys/pto-isa@3186c381bd49:kernels/python/flash_atten/README.md"
  licence: CANN Open Software License 2.0
  method: "events; host timer"
  note: "The same schedule as in pto_fa_jit_x86, from another compiler. The sync period is taken to be 4, and the chip to be one die"
  use: fit
  schedule: related
  hardware: ascend-910c
  kernel: {type: flash_attention, dtype: fp16, batch: 1, heads: 1, kv_heads: 1, head_dim: 128, mask: none, out_dtype: fp32, kv_layout: separate, schedule.style: pto, schedule.tile_q: 128, schedule.cube_kv: 128, schedule.prelaunch: 3, schedule.fifo_depth: 8, schedule.sync_period: 4}
  points:
  - {id: pto_dsl_fa_a3-03, time_us: 105.0, l2: warm, kernel: {q_len: 4096, kv_len: 4096, schedule.tile_kv: 256}, stand_in: {q_len: 3072, kv_len: 3072}}
  - {id: pto_dsl_fa_a3-04, time_us: 239.0, l2: warm, kernel: {q_len: 8192, kv_len: 8192, schedule.tile_kv: 256}, stand_in: {q_len: 3072, kv_len: 6144}}
  - {id: pto_dsl_fa_a3-05, time_us: 1001.0, l2: warm, kernel: {q_len: 16384, kv_len: 16384, schedule.tile_kv: 256, schedule.kv_splits: 2}, stand_in: {q_len: 3072, kv_len: 6144, schedule.kv_splits: 1}}
  - {id: pto_dsl_fa_a3-06, time_us: 3185.0, l2: warm, kernel: {q_len: 32768, kv_len: 32768, schedule.tile_kv: 512}, stand_in: {q_len: 3072, kv_len: 12288}, rounds: [q_len, 3072], shorter: {keys: [kv_len], divisors: [4, 2]}}
  - {id: pto_dsl_fa_a3-07, time_us: 12106.0, l2: warm, kernel: {q_len: 65536, kv_len: 65536, schedule.tile_kv: 512}, stand_in: {q_len: 3072, kv_len: 12288}, rounds: [q_len, 3072], shorter: {keys: [kv_len], divisors: [8, 4]}}
  - {id: pto_dsl_fa_a3-08, time_us: 48062.0, l2: warm, kernel: {q_len: 131072, kv_len: 131072, schedule.tile_kv: 512}, stand_in: {q_len: 3072, kv_len: 12288}, rounds: [q_len, 3072], shorter: {keys: [kv_len], divisors: [16, 8]}}

- group: pto_dsl_vendor_fia
  timed: CANN FusedInferAttentionScore
  measured_by: Huawei PTO team
  source: "hw-native-sys/pto-isa@3186c381bd49:kernels/python/flash_atten/README.md"
  licence: CANN Open Software License 2.0
  method: host timer
  use: check
  schedule: related
  hardware: ascend-910c
  kernel: {type: flash_attention, head_dim: 128, dtype: fp16, batch: 1, heads: 1, kv_heads: 1, mask: none, kv_layout: separate}
  points:
  - {id: pto_dsl_vendor_fia-01, time_us: 985.0, l2: warm, kernel: {q_len: 16384, kv_len: 16384}, rounds: [q_len, 3072], shorter: {keys: [kv_len], divisors: [2, 1]}}
  - {id: pto_dsl_vendor_fia-02, time_us: 3184.0, l2: warm, kernel: {q_len: 32768, kv_len: 32768}, rounds: [q_len, 3072], shorter: {keys: [kv_len], divisors: [4, 2]}}

- group: b4_train_fa
  timed: CANN FlashAttentionScore
  measured_by: the authors of the test data of Ascend/msinsight
  source: "Ascend/msinsight@4e16fca1f118:test/st/level2/rank_*_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv"
  licence: Mulan PSL 2
  method: msprof device time
  note: "A training step. The chip is inferred from its clock and cores, and the mask from the shape of an input"
  use: check
  schedule: related
  hardware: ascend-910b4
  kernel: {type: flash_attention, head_dim: 128, dtype: bf16, batch: 1, q_len: 4096, kv_len: 4096, heads: 16, kv_heads: 8, mask: causal, kv_layout: separate}
  points:
  - {id: b4_train_fa-01, time_us: 883.0, ratios: {aic_mac_ratio: 0.35, aic_mte1_ratio: 0.282, aic_mte2_ratio: 0.718, aic_fixpipe_ratio: 0.798, aiv_vec_ratio: 0.525, aiv_mte2_ratio: 0.406, aiv_mte3_ratio: 0.268}}
  - {id: b4_train_fa-02, time_us: 874.95, ratios: {aic_mac_ratio: 0.351, aic_mte1_ratio: 0.282, aic_mte2_ratio: 0.718, aic_fixpipe_ratio: 0.799, aiv_vec_ratio: 0.526, aiv_mte2_ratio: 0.406, aiv_mte3_ratio: 0.267}}

- group: aiconf_prefill
  timed: CANN FusedInferAttentionScore through vllm-ascend 0.18
  measured_by: hudingyi688
  source: "hudingyi688/aiconfigurator-npu@90d7765a9249:systems/data/ascend_910b/vllm-ascend/0.18.0/FusedInferAttentionScore.csv"
  licence: none found
  method: events round graph replays
  note: "The time is that of the whole backend call, which has a floor of 35 to 70 us. The chip is taken to be a 910B2"
  use: check
  schedule: related
  hardware: ascend-910b2
  kernel: {type: flash_attention, head_dim: 128, dtype: bf16, mask: causal, kv_layout: separate}
  points:
  - {id: aiconf_prefill-114, time_us: 1269.89, l2: warm, kernel: {batch: 1, q_len: 4096, kv_len: 4096, heads: 40, kv_heads: 1}}
  - {id: aiconf_prefill-228, time_us: 383.04, l2: warm, kernel: {batch: 2, q_len: 2048, kv_len: 2048, heads: 16, kv_heads: 8}}
  - {id: aiconf_prefill-329, time_us: 221.94, l2: warm, kernel: {batch: 4, q_len: 512, kv_len: 512, heads: 32, kv_heads: 32}}
  - {id: aiconf_prefill-330, time_us: 245.24, l2: warm, kernel: {batch: 4, q_len: 512, kv_len: 512, heads: 32, kv_heads: 1}}
  - {id: aiconf_prefill-337, time_us: 350.76, l2: warm, kernel: {batch: 4, q_len: 512, kv_len: 512, heads: 64, kv_heads: 64}}
  - {id: aiconf_prefill-455, time_us: 231.23, l2: warm, kernel: {batch: 8, q_len: 256, kv_len: 256, heads: 40, kv_heads: 4}}
  - {id: aiconf_prefill-495, time_us: 1316.01, l2: warm, kernel: {batch: 8, q_len: 1024, kv_len: 1024, heads: 40, kv_heads: 4}}
  - {id: aiconf_prefill-505, time_us: 1356.97, kernel: {batch: 8, q_len: 2048, kv_len: 2048, heads: 16, kv_heads: 16}}
  - {id: aiconf_prefill-528, time_us: 4345.17, kernel: {batch: 8, q_len: 4096, kv_len: 4096, heads: 16, kv_heads: 8}, shorter: {keys: [batch], divisors: [8, 4]}}
  - {id: aiconf_prefill-594, time_us: 411.08, l2: warm, kernel: {batch: 16, q_len: 256, kv_len: 256, heads: 40, kv_heads: 1}}
  - {id: aiconf_prefill-650, time_us: 5818.38, kernel: {batch: 16, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 1}, shorter: {keys: [batch], divisors: [16, 8]}}
  - {id: aiconf_prefill-717, time_us: 193.04, l2: warm, kernel: {batch: 32, q_len: 256, kv_len: 256, heads: 8, kv_heads: 1}}
  - {id: aiconf_prefill-737, time_us: 428.15, l2: warm, kernel: {batch: 32, q_len: 512, kv_len: 512, heads: 8, kv_heads: 1}}
  - {id: aiconf_prefill-753, time_us: 3696.88, kernel: {batch: 32, q_len: 512, kv_len: 512, heads: 64, kv_heads: 1}, shorter: {keys: [batch], divisors: [8, 4]}}
  - {id: aiconf_prefill-846, time_us: 657.84, l2: warm, kernel: {batch: 64, q_len: 256, kv_len: 256, heads: 16, kv_heads: 8}}
  - {id: aiconf_prefill-855, time_us: 2434.66, kernel: {batch: 64, q_len: 256, kv_len: 256, heads: 64, kv_heads: 64}, shorter: {keys: [batch], divisors: [4, 2]}}
  - {id: aiconf_prefill-874, time_us: 4638.26, kernel: {batch: 64, q_len: 512, kv_len: 512, heads: 40, kv_heads: 8}, shorter: {keys: [batch], divisors: [8, 4]}}
  - {id: aiconf_prefill-881, time_us: 2203.16, kernel: {batch: 64, q_len: 1024, kv_len: 1024, heads: 8, kv_heads: 4}, shorter: {keys: [batch], divisors: [4, 2]}}
  - {id: aiconf_prefill-930, time_us: 659.32, kernel: {batch: 128, q_len: 128, kv_len: 128, heads: 16, kv_heads: 16}}
  - {id: aiconf_prefill-983, time_us: 14900.35, kernel: {batch: 128, q_len: 512, kv_len: 512, heads: 64, kv_heads: 1}, shorter: {keys: [batch], divisors: [32, 16]}}

- group: aiconf_decode
  timed: CANN FusedInferAttentionScore through vllm-ascend 0.18
  measured_by: hudingyi688
  source: "hudingyi688/aiconfigurator-npu@90d7765a9249:systems/data/ascend_910b/vllm-ascend/0.18.0/FusedInferAttentionScore_Decode.csv"
  licence: none found
  method: events round graph replays
  note: "The time is that of the whole backend call, which has a floor of 35 to 70 us. The chip is taken to be a 910B2"
  use: check
  schedule: related
  hardware: ascend-910b2
  kernel: {type: flash_attention, head_dim: 128, dtype: bf16, mask: none}
  points:
  - {id: aiconf_decode-297, time_us: 489.58, kernel: {batch: 2, q_len: 1, kv_len: 8192, heads: 64, kv_heads: 64}}
  - {id: aiconf_decode-577, time_us: 562.59, kernel: {batch: 8, q_len: 1, kv_len: 2048, heads: 64, kv_heads: 64}}
  - {id: aiconf_decode-604, time_us: 250.83, kernel: {batch: 8, q_len: 1, kv_len: 8192, heads: 8, kv_heads: 8}}
  - {id: aiconf_decode-624, time_us: 487.2, kernel: {batch: 8, q_len: 1, kv_len: 16384, heads: 8, kv_heads: 8}}
  - {id: aiconf_decode-628, time_us: 612.43, kernel: {batch: 8, q_len: 1, kv_len: 16384, heads: 16, kv_heads: 8}}
  - {id: aiconf_decode-631, time_us: 406.06, kernel: {batch: 8, q_len: 1, kv_len: 16384, heads: 32, kv_heads: 4}}
  - {id: aiconf_decode-876, time_us: 255.29, kernel: {batch: 32, q_len: 1, kv_len: 2048, heads: 8, kv_heads: 8}}
  - {id: aiconf_decode-928, time_us: 1102.85, kernel: {batch: 32, q_len: 1, kv_len: 8192, heads: 40, kv_heads: 8}}
  - {id: aiconf_decode-1012, time_us: 496.16, kernel: {batch: 64, q_len: 1, kv_len: 1024, heads: 16, kv_heads: 16}}
  - {id: aiconf_decode-1020, time_us: 1279.68, kernel: {batch: 64, q_len: 1, kv_len: 1024, heads: 40, kv_heads: 40}}
  - {id: aiconf_decode-1035, time_us: 597.76, kernel: {batch: 64, q_len: 1, kv_len: 2048, heads: 16, kv_heads: 8}}
  - {id: aiconf_decode-1060, time_us: 1128.42, kernel: {batch: 64, q_len: 1, kv_len: 4096, heads: 40, kv_heads: 8}}
  - {id: aiconf_decode-1149, time_us: 330.98, kernel: {batch: 128, q_len: 1, kv_len: 512, heads: 64, kv_heads: 8}}
  - {id: aiconf_decode-1154, time_us: 992.86, kernel: {batch: 128, q_len: 1, kv_len: 1024, heads: 16, kv_heads: 16}}
  - {id: aiconf_decode-1179, time_us: 1131.46, kernel: {batch: 128, q_len: 1, kv_len: 2048, heads: 32, kv_heads: 8}}
  - {id: aiconf_decode-1184, time_us: 619.72, kernel: {batch: 128, q_len: 1, kv_len: 2048, heads: 64, kv_heads: 4}}
