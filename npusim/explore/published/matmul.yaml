# Matmul timings that others published from real chips. points.py explains the keys.
format: 1
series:

- group: cannbench_gemm
  timed: "CANN matmul (torch.matmul)"
  measured_by: Huawei CANN teams
  source: "hicann/cann-bench@d59d44ca1cf1:bench_lab/tilelang_ascend_bench/metadata/910b2.json"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The vendor's tiling is unknown; matmul runs its default"
  use: check
  schedule: related
  hardware: ascend-910b2
  kernel: {type: matmul, layout_b: row}
  points:
  - {id: cannbench_gemm-01, time_us: 15.65, kernel: {dtype: fp16, m: 1024, n: 1024, k: 1024}}
  - {id: cannbench_gemm-02, time_us: 80.77, kernel: {dtype: fp16, m: 2048, n: 2048, k: 2048}}
  - {id: cannbench_gemm-03, time_us: 525.95, kernel: {dtype: fp16, m: 4096, n: 4096, k: 4096}}
  - {id: cannbench_gemm-04, time_us: 4038.42, kernel: {dtype: fp16, m: 8192, n: 8192, k: 8192}}
  - {id: cannbench_gemm-05, time_us: 15.27, kernel: {dtype: bf16, m: 1024, n: 1024, k: 1024}}
  - {id: cannbench_gemm-06, time_us: 525.75, kernel: {dtype: bf16, m: 4096, n: 4096, k: 4096}}
  - {id: cannbench_gemm-07, time_us: 156.5, kernel: {dtype: bf16, m: 2048, n: 2048, k: 4096}}
  - {id: cannbench_gemm-08, time_us: 502.93, kernel: {dtype: bf16, m: 8192, n: 8192, k: 1024}}
  - {id: cannbench_gemm-09, time_us: 29.93, kernel: {dtype: fp16, m: 1, n: 4096, k: 4096}}
  - {id: cannbench_gemm-10, time_us: 107.05, kernel: {dtype: fp16, m: 1, n: 14336, k: 4096}}
  - {id: cannbench_gemm-11, time_us: 56.59, kernel: {dtype: fp16, m: 1, n: 4096, k: 8192}}
  - {id: cannbench_gemm-12, time_us: 31.11, kernel: {dtype: fp16, m: 1, n: 4608, k: 3584}}
  - {id: cannbench_gemm-13, time_us: 34.55, kernel: {dtype: fp16, m: 128, n: 4096, k: 4096}}
  - {id: cannbench_gemm-14, time_us: 116.02, kernel: {dtype: fp16, m: 128, n: 14336, k: 4096}}
  - {id: cannbench_gemm-15, time_us: 95.29, kernel: {dtype: fp16, m: 512, n: 4096, k: 4096}}
  - {id: cannbench_gemm-16, time_us: 119.86, kernel: {dtype: fp16, m: 1024, n: 3584, k: 3584}}
  - {id: cannbench_gemm-17, time_us: 18.43, kernel: {dtype: fp16, m: 1009, n: 1024, k: 1024}}
  - {id: cannbench_gemm-18, time_us: 18.85, kernel: {dtype: fp16, m: 512, n: 1024, k: 1040}}
  - {id: cannbench_gemm-19, time_us: 1.91, kernel: {dtype: fp16, m: 64, n: 64, k: 64}}
  - {id: cannbench_gemm-20, time_us: 269.05, kernel: {dtype: bf16, m: 2048, n: 2048, k: 7168}}

- group: ascendc_matmul_steps
  timed: Ascend C Matmul API
  measured_by: Huawei Ascend C team
  source: "cannmirror/asc-devkit@0da921b91aeb:examples/01_simd_cpp_api/05_best_practices/01_matrix_compute/matmul_high_performance/README_en.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The library's tile order is not published, nor is l1_kb of the related row"
  use: fit
  schedule: same
  hardware: ascend-910b1
  kernel: {type: matmul, dtype: fp16, m: 8192, n: 8192, k: 8192, layout_b: col, schedule.l0_k: 64}
  points:
  - {id: ascendc_matmul_steps-01, time_us: 759363.98, kernel: {schedule.core_m: 8192, schedule.core_n: 8192, schedule.m_passes: 1, schedule.tile_m: 64, schedule.tile_n: 64, schedule.l1_ka: 64, schedule.l1_kb: 64, schedule.l1_stages: 1, schedule.unit_flag: false}, shorter: {keys: [m, schedule.core_m], divisors: [128, 64]}, stand_in: {m: 1024, n: 1024, k: 512}, ratios: {aic_mac_ratio: 0.187, aic_mte1_ratio: 0.213, aic_mte2_ratio: 0.767, aic_fixpipe_ratio: 0.045}}
  - {id: ascendc_matmul_steps-02, time_us: 249467.08, kernel: {schedule.core_m: 8192, schedule.core_n: 8192, schedule.m_passes: 1, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 64, schedule.l1_kb: 64, schedule.l1_stages: 1, schedule.unit_flag: false}, shorter: {keys: [m, schedule.core_m], divisors: [64, 32]}, stand_in: {m: 2048, n: 2048, k: 512}, ratios: {aic_mac_ratio: 0.327, aic_mte1_ratio: 0.208, aic_mte2_ratio: 0.784, aic_fixpipe_ratio: 0.045}}
  - {id: ascendc_matmul_steps-03, time_us: 12541.22, kernel: {schedule.core_m: 4096, schedule.core_n: 683, schedule.m_passes: 1, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 64, schedule.l1_kb: 64, schedule.l1_stages: 1, schedule.unit_flag: false}, shorter: {keys: [m, schedule.core_m], divisors: [32, 16]}, stand_in: {k: 256}, ratios: {aic_mac_ratio: 0.276, aic_mte1_ratio: 0.18, aic_mte2_ratio: 0.812, aic_fixpipe_ratio: 0.07}}
  - {id: ascendc_matmul_steps-04, time_us: 12283.84, kernel: {schedule.core_m: 2048, schedule.core_n: 1536, schedule.m_passes: 1, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 64, schedule.l1_kb: 64, schedule.l1_stages: 1, schedule.unit_flag: false}, shorter: {keys: [m, schedule.core_m], divisors: [16, 8]}, stand_in: {k: 256}, ratios: {aic_mac_ratio: 0.312, aic_mte1_ratio: 0.199, aic_mte2_ratio: 0.793, aic_fixpipe_ratio: 0.045}}
  - {id: ascendc_matmul_steps-06, time_us: 4156.76, kernel: {schedule.core_m: 2048, schedule.core_n: 1536, schedule.m_passes: 1, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 512, schedule.l1_kb: 256, schedule.l1_stages: 2, schedule.unit_flag: false}, stand_in: {m: 4096, schedule.core_m: 1024, k: 1024}, ratios: {aic_mac_ratio: 0.854, aic_mte1_ratio: 0.701, aic_mte2_ratio: 0.963, aic_fixpipe_ratio: 0.012}}
  - {id: ascendc_matmul_steps-07, time_us: 4088.36, kernel: {schedule.core_m: 1024, schedule.core_n: 1536, schedule.m_passes: 2, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 512, schedule.l1_kb: 256, schedule.l1_stages: 2, schedule.unit_flag: false}, stand_in: {m: 4096, schedule.core_m: 512, k: 1024}, ratios: {aic_mac_ratio: 0.86, aic_mte1_ratio: 0.708, aic_mte2_ratio: 0.958, aic_fixpipe_ratio: 0.013}}
  - {id: ascendc_matmul_steps-08, time_us: 4053.44, kernel: {schedule.core_m: 1024, schedule.core_n: 1536, schedule.m_passes: 2, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 512, schedule.l1_kb: 256, schedule.l1_stages: 2, schedule.unit_flag: false}, stand_in: {m: 4096, schedule.core_m: 512, k: 1024}, ratios: {aic_mac_ratio: 0.863, aic_mte1_ratio: 0.712, aic_mte2_ratio: 0.959, aic_fixpipe_ratio: 0.012}}
  - {id: ascendc_matmul_steps-09, time_us: 4012.44, kernel: {schedule.core_m: 1024, schedule.core_n: 1536, schedule.m_passes: 2, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 512, schedule.l1_kb: 256, schedule.l1_stages: 2, schedule.unit_flag: true}, stand_in: {m: 4096, schedule.core_m: 512, k: 1024}, ratios: {aic_mac_ratio: 0.864, aic_mte1_ratio: 0.712, aic_mte2_ratio: 0.965, aic_fixpipe_ratio: 0.077}}

- group: ascendc_matmul_steps
  timed: Ascend C Matmul API
  measured_by: Huawei Ascend C team
  source: "cannmirror/asc-devkit@0da921b91aeb:examples/01_simd_cpp_api/05_best_practices/01_matrix_compute/matmul_high_performance/README_en.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The library's tile order is not published, nor is l1_kb of the related row"
  use: check
  schedule: related
  hardware: ascend-910b1
  kernel: {type: matmul, dtype: fp16, m: 8192, n: 8192, k: 8192, layout_b: col, schedule.core_m: 2048, schedule.core_n: 1536, schedule.m_passes: 1, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 128, schedule.l0_k: 64, schedule.l1_stages: 2, schedule.unit_flag: false}
  points:
  - {id: ascendc_matmul_steps-05, time_us: 5039.86, shorter: {keys: [m, schedule.core_m], divisors: [16, 8]}, ratios: {aic_mac_ratio: 0.694, aic_mte1_ratio: 0.52, aic_mte2_ratio: 0.903, aic_fixpipe_ratio: 0.01}}

- group: ascendc_matmul_basic
  timed: Ascend C hand-written matmul
  measured_by: Huawei Ascend C team
  source: "cannmirror/asc-devkit@0da921b91aeb:examples/01_simd_cpp_api/05_best_practices/01_matrix_compute/matmul_basic_api_high_performance/README_en.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  use: fit
  schedule: same
  hardware: ascend-910b1
  kernel: {type: matmul, dtype: fp16, m: 8192, n: 8192, k: 8192, layout_b: col, schedule.core_n: 1536, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 512, schedule.l1_kb: 256, schedule.l0_k: 64, schedule.l1_stages: 2, schedule.unit_flag: true, schedule.tile_order: n_outer}
  points:
  - {id: ascendc_matmul_basic-01, time_us: 4121.16, kernel: {schedule.core_m: 2048, schedule.m_passes: 1}, stand_in: {m: 4096, schedule.core_m: 1024, k: 1024}, ratios: {aic_mac_ratio: 0.84, aic_mte1_ratio: 0.692, aic_mte2_ratio: 0.968, aic_fixpipe_ratio: 0.044}}
  - {id: ascendc_matmul_basic-02, time_us: 4081.64, kernel: {schedule.core_m: 1024, schedule.m_passes: 2}, stand_in: {m: 4096, schedule.core_m: 512, k: 1024}, ratios: {aic_mac_ratio: 0.847, aic_mte1_ratio: 0.702, aic_mte2_ratio: 0.959, aic_fixpipe_ratio: 0.044}}

- group: catlass_tuning
  timed: "CATLASS example 06; CATLASS example 21"
  measured_by: Huawei CANN teams
  source: "hicann/catlass@0dfcf9df304f:docs/en/1_Practice/11_matmul_optimization.md"
  licence: CANN Open Software License 2.0
  method: unstated
  note: "Only the core count is published; the chip is taken to be a 910B3"
  use: check
  schedule: same
  hardware: ascend-910b3
  kernel: {type: matmul, dtype: fp16, schedule.l1_stages: 2, schedule.unit_flag: true, schedule.preload_next_tile: true, schedule.shuffle_k: true}
  points:
  - {id: catlass_tuning-01, time_us: 72.5, kernel: {m: 1024, n: 576, k: 6144, layout_b: col, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 256, schedule.l1_kb: 256, schedule.l0_k: 64, schedule.swizzle: [3, 0]}, pair: tile shape}
  - {id: catlass_tuning-02, time_us: 48.6, kernel: {m: 1024, n: 576, k: 6144, layout_b: col, schedule.tile_m: 256, schedule.tile_n: 128, schedule.l1_ka: 256, schedule.l1_kb: 256, schedule.l0_k: 64, schedule.swizzle: [3, 0]}, pair: tile shape}
  - {id: catlass_tuning-05, time_us: 238.8, kernel: {m: 20, n: 6144, k: 16384, layout_b: row, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 256, schedule.l1_kb: 256, schedule.l0_k: 64}, pair: narrow tile}
  - {id: catlass_tuning-06, time_us: 252.4, kernel: {m: 20, n: 6144, k: 16384, layout_b: row, schedule.tile_m: 32, schedule.tile_n: 320, schedule.l1_ka: 128, schedule.l1_kb: 128, schedule.l0_k: 32}, pair: narrow tile}
  - {id: catlass_tuning-09, time_us: 40.6, kernel: {m: 160, n: 6144, k: 2048, layout_b: nz, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 256, schedule.l1_kb: 256, schedule.l0_k: 64, schedule.swizzle: [3, 1]}, pair: swizzle}
  - {id: catlass_tuning-10, time_us: 35.3, kernel: {m: 160, n: 6144, k: 2048, layout_b: nz, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 256, schedule.l1_kb: 256, schedule.l0_k: 64, schedule.swizzle: [4, 1]}, pair: swizzle}

- group: catlass_int8
  timed: "CATLASS example 12 (int8 with vector dequantisation); CATLASS example 44 (as 12, A kept in L1)"
  measured_by: Huawei CANN teams
  source: "hicann/catlass@0dfcf9df304f:examples/44_quant_matmul_full_loadA_tla/44_quant_matmul_full_loadA_tla_en.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The vector cores' part follows the outline of example 12, and not each of its instructions"
  use: check
  schedule: related
  hardware: ascend-910b1
  kernel: {type: matmul, dtype: int8, out_dtype: fp16, layout_b: row, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 512, schedule.l1_kb: 512, schedule.l0_k: 128, schedule.l1_stages: 2}
  points:
  - {id: catlass_int8-01, time_us: 33.26, kernel: {m: 512, n: 4096, k: 1024}}
  - {id: catlass_int8-03, time_us: 38.68, kernel: {m: 128, n: 16384, k: 1024}}
  - {id: catlass_int8-05, time_us: 42.66, kernel: {m: 1024, n: 4096, k: 1024}}
  - {id: catlass_int8-07, time_us: 52.36, kernel: {m: 512, n: 8192, k: 1024}}
  - {id: catlass_int8-09, time_us: 53.77, kernel: {m: 128, n: 16384, k: 2048}}
  left_out:
  - reason: matmul does not keep A in L1 from tile to tile
    ids: [catlass_int8-02, catlass_int8-04, catlass_int8-06, catlass_int8-08, catlass_int8-10]

- group: catlass00_longk
  timed: CATLASS example 00
  measured_by: Huawei CANN teams
  source: "hicann/catlass@0dfcf9df:examples/34_single_core_splitk_matmul/34_single_splitk_matmul_en.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The tiles and the type are the example's defaults, which the source does not confirm"
  use: fit
  schedule: same
  hardware: ascend-910b2
  kernel: {type: matmul, dtype: fp16, layout_b: row, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 256, schedule.l1_kb: 256, schedule.l0_k: 64, schedule.swizzle: [3, 0]}
  points:
  - {id: catlass00_longk-01, time_us: 445.0, kernel: {m: 2048, n: 4096, k: 4000}}

- group: b4_train_matmul
  timed: "CANN MatMulV3; CANN MatMulV2"
  measured_by: the authors of the test data of Ascend/msinsight
  source: "Ascend/msinsight@4e16fca1f118:test/st/level2/rank_*_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv"
  licence: Mulan PSL 2
  method: msprof device time
  note: A training step. The chip is inferred from its clock and cores
  use: check
  schedule: related
  hardware: ascend-910b4
  kernel: {type: matmul, dtype: bf16}
  points:
  - {id: b4_train_matmul-02, time_us: 79.1, kernel: {m: 4096, n: 2048, k: 1024, layout_a: row, layout_b: row}, ratios: {aic_mac_ratio: 0.857, aic_mte1_ratio: 0.73, aic_mte2_ratio: 0.804, aic_fixpipe_ratio: 0.563}}
  - {id: b4_train_matmul-04, time_us: 166.23, kernel: {m: 4096, n: 4096, k: 1024, layout_a: row, layout_b: col}, ratios: {aic_mac_ratio: 0.802, aic_mte1_ratio: 0.683, aic_mte2_ratio: 0.835, aic_fixpipe_ratio: 0.587}}
  - {id: b4_train_matmul-06, time_us: 187.49, kernel: {m: 1024, n: 3072, k: 4096, layout_a: col, layout_b: row}, ratios: {aic_mac_ratio: 0.546, aic_mte1_ratio: 0.425, aic_mte2_ratio: 0.943, aic_fixpipe_ratio: 0.136}}
  - {id: b4_train_matmul-08, time_us: 95.28, kernel: {m: 4096, n: 1024, k: 2048, layout_a: row, layout_b: col}, ratios: {aic_mac_ratio: 0.754, aic_mte1_ratio: 0.534, aic_mte2_ratio: 0.779, aic_fixpipe_ratio: 0.287}}
  - {id: b4_train_matmul-10, time_us: 286.31, kernel: {m: 6144, n: 1024, k: 4096, layout_a: col, layout_b: row}, ratios: {aic_mac_ratio: 0.713, aic_mte1_ratio: 0.492, aic_mte2_ratio: 0.872, aic_fixpipe_ratio: 0.159}}
  - {id: b4_train_matmul-12, time_us: 189.73, kernel: {m: 4096, n: 1024, k: 4096, layout_a: col, layout_b: row}, ratios: {aic_mac_ratio: 0.795, aic_mte1_ratio: 0.692, aic_mte2_ratio: 0.925, aic_fixpipe_ratio: 0.072}}
  - {id: b4_train_matmul-14, time_us: 126.51, kernel: {m: 4096, n: 3072, k: 1024, layout_a: row, layout_b: row}, ratios: {aic_mac_ratio: 0.798, aic_mte1_ratio: 0.68, aic_mte2_ratio: 0.796, aic_fixpipe_ratio: 0.556}}
  - {id: b4_train_matmul-16, time_us: 165.87, kernel: {m: 4096, n: 4096, k: 1024, layout_a: row, layout_b: col}, ratios: {aic_mac_ratio: 0.802, aic_mte1_ratio: 0.685, aic_mte2_ratio: 0.843, aic_fixpipe_ratio: 0.582}}
  - {id: b4_train_matmul-18, time_us: 192.1, kernel: {m: 1024, n: 3072, k: 4096, layout_a: col, layout_b: row}, ratios: {aic_mac_ratio: 0.538, aic_mte1_ratio: 0.421, aic_mte2_ratio: 0.939, aic_fixpipe_ratio: 0.124}}
  - {id: b4_train_matmul-22, time_us: 130.97, kernel: {m: 4096, n: 1024, k: 3072, layout_a: row, layout_b: col}, ratios: {aic_mac_ratio: 0.815, aic_mte1_ratio: 0.588, aic_mte2_ratio: 0.796, aic_fixpipe_ratio: 0.206}}
  - {id: b4_train_matmul-24, time_us: 275.12, kernel: {m: 4096, n: 1024, k: 6144, layout_a: row, layout_b: row}, ratios: {aic_mac_ratio: 0.769, aic_mte1_ratio: 0.639, aic_mte2_ratio: 0.883, aic_fixpipe_ratio: 0.1}}
  left_out:
  - reason: "it splits K and sums on the vector cores, which matmul does not"
    ids: [b4_train_matmul-20]

- group: catlass12_quant
  timed: CATLASS example 12 (int8 with vector dequantisation)
  measured_by: Huawei CANN teams
  source: "hicann/catlass@0dfcf9df:examples/52_quant_multi_core_splitk_matmul_tla/52_quant_multi_core_splitk_matmul_tla_en.md"
  licence: CANN Open Software License 2.0
  method: unstated
  note: "The vector cores' part follows the outline of example 12, and not each of its instructions"
  use: check
  schedule: related
  hardware: ascend-910b3
  kernel: {type: matmul, dtype: int8, out_dtype: bf16, layout_b: col, schedule.tile_m: 128, schedule.tile_n: 256, schedule.l1_ka: 512, schedule.l1_kb: 512, schedule.l0_k: 128}
  points:
  - {id: catlass12_quant-01, time_us: 18.64, kernel: {m: 128, n: 256, k: 1024}}
  - {id: catlass12_quant-02, time_us: 23.23, kernel: {m: 128, n: 256, k: 2048}}
  - {id: catlass12_quant-03, time_us: 32.97, kernel: {m: 128, n: 256, k: 4096}}
  - {id: catlass12_quant-04, time_us: 47.73, kernel: {m: 128, n: 256, k: 8192}}
  - {id: catlass12_quant-05, time_us: 78.52, kernel: {m: 128, n: 256, k: 16384}}
  - {id: catlass12_quant-06, time_us: 75.39, kernel: {m: 256, n: 512, k: 16384}}
  - {id: catlass12_quant-07, time_us: 77.35, kernel: {m: 256, n: 1024, k: 16384}}

- group: cannbench_quant_matmul
  timed: "CANN QuantBatchMatmulV3, with dequantisation"
  measured_by: Huawei CANN teams
  source: "hicann/cann-bench@462c88fd45c2:tasks/metadata/910b2.json"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The operator chooses its own tiles. Its scales are not stated; here each row and each column has a scale"
  use: check
  schedule: related
  hardware: ascend-910b2
  kernel: {type: matmul, dtype: int8, out_dtype: fp16, layout_b: row}
  points:
  - {id: cannbench_quant_matmul-01, time_us: 71.28, kernel: {m: 1024, n: 3584, k: 3584}}
  - {id: cannbench_quant_matmul-02, time_us: 83.98, kernel: {m: 1024, n: 4608, k: 3584}}
  - {id: cannbench_quant_matmul-03, time_us: 93.94, kernel: {m: 999, n: 4096, k: 4096}}
  - {id: cannbench_quant_matmul-04, time_us: 281.65, kernel: {m: 1024, n: 14336, k: 4096}}
  - {id: cannbench_quant_matmul-05, time_us: 242.66, kernel: {m: 1024, n: 11008, k: 4096}}
  - {id: cannbench_quant_matmul-06, time_us: 332.07, kernel: {m: 1024, n: 14336, k: 4096}}
  - {id: cannbench_quant_matmul-07, time_us: 87.82, kernel: {m: 1024, n: 3584, k: 3584}}
  - {id: cannbench_quant_matmul-08, time_us: 329.53, kernel: {m: 1024, n: 14336, k: 4096}}
  - {id: cannbench_quant_matmul-09, time_us: 117.06, kernel: {m: 1024, n: 4096, k: 4096}}
  - {id: cannbench_quant_matmul-10, time_us: 31.88, kernel: {m: 1024, n: 2048, k: 2048}}
  - {id: cannbench_quant_matmul-11, time_us: 40.24, kernel: {m: 1024, n: 2048, k: 2048}}
  - {id: cannbench_quant_matmul-12, time_us: 95.06, kernel: {m: 1024, n: 4096, k: 4096}}
  - {id: cannbench_quant_matmul-13, time_us: 28.06, kernel: {m: 1, n: 4096, k: 4096}}
  - {id: cannbench_quant_matmul-14, time_us: 81.74, kernel: {m: 1, n: 7168, k: 7168}}
  - {id: cannbench_quant_matmul-15, time_us: 18.82, kernel: {m: 512, n: 1024, k: 513}}
  - {id: cannbench_quant_matmul-16, time_us: 86.44, kernel: {m: 1024, n: 1025, k: 4096}}
  - {id: cannbench_quant_matmul-17, time_us: 7.82, kernel: {m: 32, n: 512, k: 256}}
  - {id: cannbench_quant_matmul-18, time_us: 287.17, kernel: {m: 4096, n: 4096, k: 4096}}
  - {id: cannbench_quant_matmul-19, time_us: 310.07, kernel: {m: 4096, n: 4096, k: 4096}}

- group: aiconf_gemm
  timed: CANN matmul through vllm-ascend
  measured_by: hudingyi688
  source: "hudingyi688/aiconfigurator-npu@90d7765a9249:systems/data/ascend_910b/vllm-ascend/0.18.0/MatMulV2.csv"
  licence: none found
  method: events round graph replays
  note: Six sets of weights rotate. B may be NZ. The chip is taken to be a 910B2
  use: check
  schedule: related
  hardware: ascend-910b2
  kernel: {type: matmul, dtype: bf16, layout_b: col}
  points:
  - {id: aiconf_gemm-27, time_us: 50.32, kernel: {m: 1, n: 1024, k: 16384}}
  - {id: aiconf_gemm-211, time_us: 155.77, kernel: {m: 4, n: 7168, k: 12288}}
  - {id: aiconf_gemm-264, time_us: 50.15, kernel: {m: 8, n: 1024, k: 16384}}
  - {id: aiconf_gemm-291, time_us: 204.73, kernel: {m: 8, n: 7168, k: 16384}}
  - {id: aiconf_gemm-352, time_us: 71.3, kernel: {m: 16, n: 2048, k: 16384}}
  - {id: aiconf_gemm-386, time_us: 155.94, kernel: {m: 16, n: 12288, k: 8192}}
  - {id: aiconf_gemm-449, time_us: 152.15, kernel: {m: 32, n: 7168, k: 12288}}
  - {id: aiconf_gemm-590, time_us: 35.12, kernel: {m: 128, n: 2048, k: 8192}}
  - {id: aiconf_gemm-668, time_us: 54.51, kernel: {m: 256, n: 2048, k: 7168}}
  - {id: aiconf_gemm-695, time_us: 190.52, kernel: {m: 256, n: 8192, k: 7168}}
  - {id: aiconf_gemm-702, time_us: 74.13, kernel: {m: 256, n: 12288, k: 2048}}
  - {id: aiconf_gemm-785, time_us: 32.73, kernel: {m: 512, n: 16384, k: 512}}
  - {id: aiconf_gemm-806, time_us: 31.91, kernel: {m: 1024, n: 512, k: 7168}}
  - {id: aiconf_gemm-836, time_us: 622.17, kernel: {m: 1024, n: 4096, k: 16384}}
  - {id: aiconf_gemm-844, time_us: 647.36, kernel: {m: 1024, n: 7168, k: 12288}}
  - {id: aiconf_gemm-853, time_us: 749.29, kernel: {m: 1024, n: 8192, k: 12288}}
  - {id: aiconf_gemm-935, time_us: 1392.12, kernel: {m: 2048, n: 12288, k: 8192}}
  - {id: aiconf_gemm-1001, time_us: 1815.17, kernel: {m: 4096, n: 8192, k: 8192}}
  - {id: aiconf_gemm-1056, time_us: 1505.85, kernel: {m: 8192, n: 4096, k: 7168}}
  - {id: aiconf_gemm-1062, time_us: 371.34, kernel: {m: 8192, n: 7168, k: 1024}}
  - {id: aiconf_gemm-1091, time_us: 41.03, l2: warm, kernel: {m: 16384, n: 256, k: 256}}
  - {id: aiconf_gemm-1135, time_us: 774.02, kernel: {m: 16384, n: 7168, k: 1024}}
  - {id: aiconf_gemm-1144, time_us: 873.27, kernel: {m: 16384, n: 8192, k: 1024}}
  - {id: aiconf_gemm-1154, time_us: 648.83, kernel: {m: 16384, n: 16384, k: 256}}
