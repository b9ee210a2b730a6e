# Timings that others published from Ascend 950 chips. points.py explains the keys.
format: 1
series:

- group: ascendc950_datacopy
  timed: Ascend C data_copy example
  measured_by: Huawei Ascend C team
  source: "cannmirror/asc-devkit@0da921b91aeb:examples/01_simd_cpp_api/05_best_practices/04_memory_access/data_copy/README_en.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "With 64 vector cores and 1.6 TB/s, the chip is taken to be a 950PR"
  use: fit
  schedule: same
  hardware: ascend-950pr
  kernel: {type: copy, dtype: fp16}
  points:
  - {id: ascendc950_datacopy-01, time_us: 884.06, kernel: {path: gm_to_ub, rows: 12288, cols: 12288, repeats: 1, schedule.cores: 64, schedule.tile_rows: 1, schedule.tile_cols: 64}, stand_in: {rows: 64}, shorter: {keys: [rows], divisors: [192, 96]}}
  - {id: ascendc950_datacopy-02, time_us: 208.64, kernel: {path: gm_to_ub, rows: 12288, cols: 12288, repeats: 1, schedule.cores: 64, schedule.tile_rows: 64, schedule.tile_cols: 64}, stand_in: {rows: 4096}}
  - {id: ascendc950_datacopy-03, time_us: 188.52, kernel: {path: gm_to_ub, rows: 12288, cols: 12288, repeats: 1, schedule.cores: 64, schedule.tile_rows: 64, schedule.tile_cols: 1024}, stand_in: {rows: 4096}}
  - {id: ascendc950_datacopy-04, time_us: 245.1, kernel: {path: gm_to_l1, rows: 12288, cols: 12288, repeats: 1, schedule.cores: 32, schedule.tile_rows: 64, schedule.tile_cols: 64}, stand_in: {rows: 4096}}
  - {id: ascendc950_datacopy-05, time_us: 190.52, kernel: {path: gm_to_l1, rows: 12288, cols: 12288, repeats: 1, schedule.cores: 32, schedule.tile_rows: 64, schedule.tile_cols: 256}, stand_in: {rows: 4096}}
  - {id: ascendc950_datacopy-06, time_us: 192.07, kernel: {path: gm_to_ub, rows: 12288, cols: 12287, repeats: 1, schedule.cores: 64, schedule.tile_rows: 64, schedule.tile_cols: 1024}, stand_in: {rows: 4096}}
  - {id: ascendc950_datacopy-07, time_us: 206.61, kernel: {path: gm_to_l1, rows: 12288, cols: 12287, repeats: 1, schedule.cores: 32, schedule.tile_rows: 64, schedule.tile_cols: 256}, stand_in: {rows: 4096}}
  - {id: ascendc950_datacopy-08, time_us: 741.58, kernel: {path: gm_to_ub, rows: 12288, cols: 12288, repeats: 4, schedule.cores: 64, schedule.tile_rows: 64, schedule.tile_cols: 1024}, stand_in: {rows: 4096, repeats: 1}}
  - {id: ascendc950_datacopy-09, time_us: 354.95, kernel: {path: gm_to_ub, rows: 12288, cols: 12288, repeats: 4, schedule.cores: 64, schedule.tile_rows: 64, schedule.tile_cols: 1024, schedule.column_slices: 4}, stand_in: {rows: 4096}}
  - {id: ascendc950_datacopy-10, time_us: 732.809, kernel: {path: gm_to_l1, rows: 12288, cols: 12288, repeats: 4, schedule.cores: 32, schedule.tile_rows: 64, schedule.tile_cols: 1024}, stand_in: {rows: 4096, repeats: 1}}
  - {id: ascendc950_datacopy-11, time_us: 390.347, kernel: {path: gm_to_l1, rows: 12288, cols: 12288, repeats: 4, schedule.cores: 32, schedule.tile_rows: 64, schedule.tile_cols: 1024, schedule.column_slices: 4}, stand_in: {rows: 4096}}
  - {id: ascendc950_datacopy-12, time_us: 342.29, kernel: {path: gm_to_ub, rows: 8192, cols: 512, repeats: 1, schedule.cores: 64, schedule.tile_rows: 128, schedule.tile_cols: 64, schedule.bands: all, schedule.bypass_l2: true}}
  - {id: ascendc950_datacopy-13, time_us: 335.64, kernel: {path: gm_to_ub, rows: 8192, cols: 512, repeats: 1, schedule.cores: 64, schedule.tile_rows: 128, schedule.tile_cols: 64, schedule.bands: all_rotated, schedule.bypass_l2: true}}
  - {id: ascendc950_datacopy-14, time_us: 369.99, kernel: {path: gm_to_l1, rows: 8192, cols: 512, repeats: 1, schedule.cores: 32, schedule.tile_rows: 256, schedule.tile_cols: 64, schedule.bands: all, schedule.bypass_l2: true}}
  - {id: ascendc950_datacopy-15, time_us: 187.35, kernel: {path: gm_to_l1, rows: 8192, cols: 512, repeats: 1, schedule.cores: 32, schedule.tile_rows: 256, schedule.tile_cols: 64, schedule.bands: all_rotated, schedule.bypass_l2: true}}

- group: ascendc950_add
  timed: Ascend C add example
  measured_by: Huawei Ascend C team
  source: "cannmirror/asc-devkit@0da921b91aeb:examples/01_simd_cpp_api/05_best_practices/00_vector_compute/add_high_performance/README_en.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The chip is taken to be a 950PR, as in ascendc950_datacopy. Two rows use all 256 KiB of UB"
  use: fit
  schedule: same
  hardware: {base: ascend-950pr, ub_kib: 256}
  kernel: {type: add, length: 67108864}
  points:
  - {id: ascendc950_add-01, time_us: 8924.021, kernel: {schedule.cores: 1, schedule.tile: 4096, schedule.buffers: 1, schedule.bypass_l2: false}, stand_in: {length: 2097152}}
  - {id: ascendc950_add-02, time_us: 310.489, kernel: {schedule.cores: 64, schedule.tile: 4096, schedule.buffers: 1, schedule.bypass_l2: false}}
  - {id: ascendc950_add-03, time_us: 251.684, kernel: {schedule.cores: 64, schedule.tile: 21760, schedule.buffers: 1, schedule.bypass_l2: false}}
  - {id: ascendc950_add-04, time_us: 247.665, kernel: {schedule.cores: 64, schedule.tile: 21760, schedule.buffers: 2, schedule.bypass_l2: false}}
  - {id: ascendc950_add-05, time_us: 182.04, kernel: {schedule.cores: 64, schedule.tile: 21760, schedule.buffers: 2, schedule.bypass_l2: true}}

- group: ascendc950_matmul_basic
  timed: Ascend C hand-written matmul
  measured_by: Huawei Ascend C team
  source: "cannmirror/asc-devkit@0da921b91aeb:examples/01_simd_cpp_api/05_best_practices/01_matrix_compute/matmul_basic_api_high_performance/README_en.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  use: fit
  schedule: same
  hardware: ascend-950pr
  kernel: {type: matmul, dtype: fp16, m: 8192, n: 8192, k: 8192, layout_b: col, schedule.core_n: 1024, schedule.tile_m: 256, schedule.tile_n: 256, schedule.l1_ka: 256, schedule.l1_kb: 256, schedule.l0_k: 64, schedule.tile_order: n_outer}
  points:
  - {id: ascendc950_matmul_basic-01, time_us: 2572.047, kernel: {schedule.core_m: 2048, schedule.m_passes: 1}, stand_in: {m: 4096, schedule.core_m: 1024, k: 1024}, ratios: {aic_mac_ratio: 0.997, aic_mte1_ratio: 0.322, aic_mte2_ratio: 0.729, aic_fixpipe_ratio: 0.086}}
  - {id: ascendc950_matmul_basic-02, time_us: 2574.492, kernel: {schedule.core_m: 1024, schedule.m_passes: 2}, stand_in: {m: 4096, schedule.core_m: 512, k: 1024}, ratios: {aic_mac_ratio: 0.996, aic_mte1_ratio: 0.318, aic_mte2_ratio: 0.736, aic_fixpipe_ratio: 0.087}}

- group: ascendc950_matmul_steps
  timed: Ascend C Matmul API
  measured_by: Huawei Ascend C team
  source: "cannmirror/asc-devkit@0da921b91aeb:examples/01_simd_cpp_api/05_best_practices/01_matrix_compute/matmul_high_performance/README_en.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The tiles are assumed: the steps of ascendc_matmul_steps, with the sizes of the hand-written matmul"
  use: check
  schedule: related
  hardware: ascend-950pr
  kernel: {type: matmul, dtype: fp16, m: 8192, n: 8192, k: 8192, layout_b: col, schedule.core_n: 1024, schedule.tile_m: 256, schedule.tile_n: 256, schedule.l1_ka: 256, schedule.l0_k: 64, schedule.unit_flag: false}
  points:
  - {id: ascendc950_matmul_steps-01, time_us: 1096626.431, kernel: {schedule.core_m: 8192, schedule.core_n: 8192, schedule.tile_m: 64, schedule.tile_n: 64, schedule.l1_ka: 64, schedule.l1_stages: 1}, shorter: {keys: [m, schedule.core_m], divisors: [128, 64]}, ratios: {aic_mac_ratio: 0.181, aic_mte1_ratio: 0.106, aic_mte2_ratio: 0.876, aic_fixpipe_ratio: 0.026}}
  - {id: ascendc950_matmul_steps-02, time_us: 130560.475, kernel: {schedule.core_m: 8192, schedule.core_n: 8192, schedule.l1_ka: 64, schedule.l1_stages: 1}, ratios: {aic_mac_ratio: 0.679, aic_mte1_ratio: 0.172, aic_mte2_ratio: 0.818, aic_fixpipe_ratio: 0.032}}
  - {id: ascendc950_matmul_steps-03, time_us: 4294.619, kernel: {schedule.core_m: 4096, schedule.core_n: 512, schedule.l1_ka: 64, schedule.l1_stages: 1}, ratios: {aic_mac_ratio: 0.649, aic_mte1_ratio: 0.165, aic_mte2_ratio: 0.825, aic_fixpipe_ratio: 0.033}}
  - {id: ascendc950_matmul_steps-04, time_us: 4332.557, kernel: {schedule.core_m: 2048, schedule.l1_ka: 64, schedule.l1_stages: 1}, ratios: {aic_mac_ratio: 0.64, aic_mte1_ratio: 0.162, aic_mte2_ratio: 0.827, aic_fixpipe_ratio: 0.033}}
  - {id: ascendc950_matmul_steps-05, time_us: 2668.224, kernel: {schedule.core_m: 2048, schedule.l1_ka: 128}, ratios: {aic_mac_ratio: 0.964, aic_mte1_ratio: 0.3, aic_mte2_ratio: 0.949, aic_fixpipe_ratio: 0.013}}
  - {id: ascendc950_matmul_steps-06, time_us: 2591.366, kernel: {schedule.core_m: 2048}, ratios: {aic_mac_ratio: 0.983, aic_mte1_ratio: 0.322, aic_mte2_ratio: 0.744, aic_fixpipe_ratio: 0.014}}
  - {id: ascendc950_matmul_steps-07, time_us: 2589.888, kernel: {schedule.core_m: 1024, schedule.m_passes: 2}, ratios: {aic_mac_ratio: 0.984, aic_mte1_ratio: 0.319, aic_mte2_ratio: 0.726, aic_fixpipe_ratio: 0.013}}
  - {id: ascendc950_matmul_steps-08, time_us: 2589.09, kernel: {schedule.core_m: 1024, schedule.m_passes: 2}, ratios: {aic_mac_ratio: 0.984, aic_mte1_ratio: 0.32, aic_mte2_ratio: 0.732, aic_fixpipe_ratio: 0.013}}
  - {id: ascendc950_matmul_steps-09, time_us: 2558.155, kernel: {schedule.core_m: 1024, schedule.m_passes: 2, schedule.unit_flag: true}, ratios: {aic_mac_ratio: 0.997, aic_mte1_ratio: 0.327, aic_mte2_ratio: 0.743, aic_fixpipe_ratio: 0.084}}

- group: catlass950_basic
  timed: CATLASS example 43
  measured_by: Huawei CANN teams
  source: "hicann/catlass@0dfcf9df:docs/en/2_Design/01_kernel_design/05_aswt.md"
  licence: CANN Open Software License 2.0
  method: unstated
  note: "The chip is taken to be a 950PR with 32 cores"
  use: check
  schedule: related
  hardware: ascend-950pr
  kernel: {type: matmul, dtype: fp16, out_dtype: fp32, schedule.tile_m: 256, schedule.tile_n: 256, schedule.l1_ka: 128, schedule.l0_k: 64}
  points:
  - {id: catlass950_basic-02, time_us: 11.95, kernel: {m: 2048, n: 2048, k: 256}}
  - {id: catlass950_basic-04, time_us: 38.15, kernel: {m: 2208, n: 2048, k: 1024}}
  - {id: catlass950_basic-06, time_us: 26.18, kernel: {m: 1024, n: 2368, k: 1024}}

- group: deepgemm950
  timed: DeepGEMM-Ascend
  measured_by: DeepSeek
  source: "deepseek-ai/DeepGEMM-Ascend@0937b5f2ac86:README.md"
  licence: MIT
  method: msprof device time
  note: "Its tiles and its output type are not published. Ours are the default, with 256 rows where m has as many. Scales are left out"
  use: check
  schedule: related
  hardware: ascend-950dt
  kernel: {type: matmul, out_dtype: bf16, layout_b: col}
  points:
  - {id: deepgemm950-02, time_us: 2229.9, kernel: {dtype: bf16, m: 4096, n: 7168, k: 16384, schedule.tile_m: 256}}
  - {id: deepgemm950-04, time_us: 10.1, kernel: {dtype: fp8, m: 128, n: 576, k: 7168}}
  - {id: deepgemm950-06, time_us: 10.4, kernel: {dtype: fp8, m: 128, n: 32768, k: 512}}
  - {id: deepgemm950-08, time_us: 19.0, kernel: {dtype: fp8, m: 128, n: 4096, k: 7168}}
  - {id: deepgemm950-10, time_us: 156.9, kernel: {dtype: fp8, m: 4096, n: 2112, k: 7168, schedule.tile_m: 256}}
  - {id: deepgemm950-12, time_us: 362.2, kernel: {dtype: fp8, m: 4096, n: 24576, k: 1536, schedule.tile_m: 256}}
  - {id: deepgemm950-14, time_us: 1117.6, kernel: {dtype: fp8, m: 4096, n: 7168, k: 16384, schedule.tile_m: 256}}
  - {id: deepgemm950-16, time_us: 143.4, kernel: {dtype: fp8, m: 4096, n: 7168, k: 2048, schedule.tile_m: 256}}

- group: falite950
  timed: cann-samples Flash Attention Lite, v1 to v5
  measured_by: Huawei CANN teams
  source: "hicann/cann-samples@a934ed9:Samples/2_Performance/flash_attn_lite_story/README.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  use: fit
  schedule: same
  hardware: ascend-950pr
  kernel: {type: attention_950/kernel.py:Attention, q_len: 131072, kv_len: 131072}
  points:
  - {id: falite950-02, time_us: 139645.0, kernel: {version: v1}, shorter: {keys: [kv_len], divisors: [64, 32]}, rounds: [q_len, 4096]}
  - {id: falite950-03, time_us: 113837.031, kernel: {version: v2}, shorter: {keys: [kv_len], divisors: [64, 32]}, rounds: [q_len, 4096]}
  - {id: falite950-04, time_us: 75413.797, kernel: {version: v3}, shorter: {keys: [kv_len], divisors: [64, 32]}, rounds: [q_len, 4096]}
  - {id: falite950-05, time_us: 51068.414, kernel: {version: v4}, shorter: {keys: [kv_len], divisors: [64, 32]}, rounds: [q_len, 4096]}
  - {id: falite950-06, time_us: 46974.508, kernel: {version: v5}, shorter: {keys: [kv_len], divisors: [64, 32]}, rounds: [q_len, 4096]}

- group: falite950
  timed: cann-samples Flash Attention Lite, v8
  measured_by: Huawei CANN teams
  source: "hicann/cann-samples@a934ed9:Samples/2_Performance/flash_attn_lite_story/README.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  use: fit
  schedule: same
  hardware: ascend-950pr
  kernel: {type: flash_attention, dtype: bf16, q_len: 131072, kv_len: 131072, heads: 1, kv_layout: separate, schedule.style: lite}
  points:
  - {id: falite950-07, time_us: 21263.841, shorter: {keys: [kv_len], divisors: [64, 32]}, rounds: [q_len, 4096]}

- group: falite950
  timed: cann-samples Flash Attention Lite, v0, and v8 with the vector functions of v5
  measured_by: Huawei CANN teams
  source: "hicann/cann-samples@a934ed9:Samples/2_Performance/flash_attn_lite_story/README.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The source does not say which earlier functions the second row has"
  use: check
  schedule: same
  hardware: ascend-950pr
  kernel: {type: attention_950/kernel.py:Attention, q_len: 131072, kv_len: 131072}
  points:
  - {id: falite950-01, time_us: 269403.0, kernel: {version: v0}, shorter: {keys: [kv_len], divisors: [64, 32]}, rounds: [q_len, 4096]}
  - {id: falite950-08, time_us: 29511.0, kernel: {version: rolling}, shorter: {keys: [kv_len], divisors: [64, 32]}, rounds: [q_len, 4096]}

- group: falite950
  timed: cann-samples Flash Attention Lite, v0 and v1
  measured_by: Huawei CANN teams
  source: "hicann/cann-samples@a934ed9:Samples/2_Performance/flash_attn_lite_story/README.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  use: check
  schedule: same
  hardware: ascend-950pr-28
  kernel: {type: attention_950/kernel.py:Attention, q_len: 32768, kv_len: 32768}
  points:
  - {id: falite950-09, time_us: 20359.0, kernel: {version: v0}, shorter: {keys: [kv_len], divisors: [16, 8]}, rounds: [q_len, 3584]}
  - {id: falite950-10, time_us: 10409.0, kernel: {version: v1}, shorter: {keys: [kv_len], divisors: [16, 8]}, rounds: [q_len, 3584]}

- group: falite950_later
  timed: cann-samples Flash Attention Lite, the causal v01 to v09
  measured_by: Huawei CANN teams
  source: "hicann/cann-samples@0ce622e1:Samples/2_Performance/flash_attn_lite_story/README.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The timed kernels are causal, on 131,072 tokens, and we read only their description. Ours have no mask, and give each core as many blocks as their busiest has"
  use: check
  schedule: related
  hardware: ascend-950pr
  kernel: {type: attention_950/kernel.py:Attention, q_len: 131072, kv_len: 67584}
  points:
  - {id: falite950_later-01, time_us: 88378.0, kernel: {version: v0}, shorter: {keys: [kv_len], divisors: [66, 33]}, rounds: [q_len, 4096]}
  - {id: falite950_later-02, time_us: 62900.0, kernel: {version: v1}, shorter: {keys: [kv_len], divisors: [66, 33]}, rounds: [q_len, 4096]}
  - {id: falite950_later-03, time_us: 58697.0, kernel: {version: v2}, shorter: {keys: [kv_len], divisors: [66, 33]}, rounds: [q_len, 4096]}
  - {id: falite950_later-04, time_us: 31165.0, kernel: {version: v3}, shorter: {keys: [kv_len], divisors: [66, 33]}, rounds: [q_len, 4096]}
  - {id: falite950_later-05, time_us: 26320.0, kernel: {version: v4}, shorter: {keys: [kv_len], divisors: [66, 33]}, rounds: [q_len, 4096]}
  - {id: falite950_later-06, time_us: 24256.0, kernel: {version: v5}, shorter: {keys: [kv_len], divisors: [66, 33]}, rounds: [q_len, 4096]}
  - {id: falite950_later-07, time_us: 19447.0, kernel: {version: rolling, depth: 2}, shorter: {keys: [kv_len], divisors: [66, 33]}, rounds: [q_len, 4096]}
  - {id: falite950_later-08, time_us: 15132.0, kernel: {version: rolling, depth: 3}, shorter: {keys: [kv_len], divisors: [66, 33]}, rounds: [q_len, 4096]}
  - {id: falite950_later-09, time_us: 15120.0, kernel: {version: rolling, depth: 4}, shorter: {keys: [kv_len], divisors: [66, 33]}, rounds: [q_len, 4096]}
  left_out:
  - reason: it is v01 on one core
    ids: [falite950_later-00]

- group: falite950_causal
  timed: cann-samples Flash Attention Lite, the causal v10 to v12
  measured_by: Huawei CANN teams
  source: "hicann/cann-samples@0ce622e1:Samples/2_Performance/flash_attn_lite_story/README.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The mask is our own. The last row suggested the guess for mmad_gap_cycles"
  use: check
  schedule: related
  hardware: ascend-950pr
  kernel: {type: flash_attention, dtype: bf16, q_len: 131072, kv_len: 131072, heads: 1, kv_layout: separate, mask: causal, schedule.style: lite}
  points:
  - {id: falite950_causal-10, time_us: 13400.0, kernel: {schedule.depth: 3}, long: true}
  - {id: falite950_causal-11, time_us: 10619.0, kernel: {schedule.depth: 4}, long: true}
  - {id: falite950_causal-12, time_us: 10578.0, kernel: {schedule.depth: 5}, long: true}

- group: cannbench950_gqa
  timed: CANN FusedInferAttentionScore
  measured_by: Huawei CANN teams
  source: "hicann/cann-bench@042608e78e84:tasks/metadata/950pr.json"
  licence: CANN Open Software License 2.0
  method: msprof device time
  use: check
  schedule: related
  hardware: ascend-950pr
  kernel: {type: flash_attention, kv_layout: separate}
  points:
  - {id: cannbench950_gqa-02, time_us: 11.75, kernel: {dtype: fp16, batch: 2, q_len: 128, kv_len: 128, heads: 48, kv_heads: 4, head_dim: 128, mask: none}}
  - {id: cannbench950_gqa-04, time_us: 36.95, kernel: {dtype: bf16, batch: 4, q_len: 256, kv_len: 256, heads: 64, kv_heads: 8, head_dim: 128, mask: none}}
  - {id: cannbench950_gqa-06, time_us: 94.705, kernel: {dtype: bf16, batch: 2, q_len: 256, kv_len: 256, heads: 128, kv_heads: 8, head_dim: 256, mask: causal, schedule.style: catlass}}
  - {id: cannbench950_gqa-08, time_us: 135.07, kernel: {dtype: fp16, batch: 4, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}}
  - {id: cannbench950_gqa-10, time_us: 150.66, kernel: {dtype: bf16, batch: 4, q_len: 512, kv_len: 512, heads: 128, kv_heads: 8, head_dim: 128, mask: causal}}
  - {id: cannbench950_gqa-12, time_us: 106.845, kernel: {dtype: bf16, batch: 16, q_len: 1, kv_len: 2048, heads: 96, kv_heads: 8, head_dim: 128, mask: none}}
  - {id: cannbench950_gqa-14, time_us: 216.885, kernel: {dtype: fp16, batch: 128, q_len: 1, kv_len: 512, heads: 128, kv_heads: 8, head_dim: 128, mask: none}}
  - {id: cannbench950_gqa-16, time_us: 382.49, kernel: {dtype: fp16, batch: 60, q_len: 2, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}}
  - {id: cannbench950_gqa-18, time_us: 10.6, kernel: {dtype: fp16, batch: 2, q_len: 128, kv_len: 128, heads: 32, kv_heads: 1, head_dim: 128, mask: none}}
  - {id: cannbench950_gqa-20, time_us: 16.285, kernel: {dtype: bf16, batch: 2, q_len: 128, kv_len: 128, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}}
