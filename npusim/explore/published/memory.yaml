# Memory timings that others published from real chips. points.py explains the keys.
format: 1
series:

- group: cannbench_sigmoid
  timed: CANN Sigmoid
  measured_by: Huawei CANN teams
  source: "hicann/cann-bench@462c88fd45c2:tasks/metadata/910b2.json"
  licence: CANN Open Software License 2.0
  method: msprof device time
  use: check
  schedule: related
  hardware: ascend-910b2
  left_out:
  - reason: there is no sigmoid kernel
    ids: [cannbench_sigmoid-01, cannbench_sigmoid-02, cannbench_sigmoid-03, cannbench_sigmoid-04, cannbench_sigmoid-05, cannbench_sigmoid-06, cannbench_sigmoid-07, cannbench_sigmoid-08, cannbench_sigmoid-09, cannbench_sigmoid-10, cannbench_sigmoid-11, cannbench_sigmoid-12, cannbench_sigmoid-13, cannbench_sigmoid-14, cannbench_sigmoid-15, cannbench_sigmoid-16, cannbench_sigmoid-17, cannbench_sigmoid-18, cannbench_sigmoid-19, cannbench_sigmoid-20]

- group: cannbench_softmax
  timed: CANN Softmax
  measured_by: Huawei CANN teams
  source: "hicann/cann-bench@462c88fd45c2:tasks/metadata/910b2.json"
  licence: CANN Open Software License 2.0
  method: msprof device time
  use: check
  schedule: related
  hardware: ascend-910b2
  left_out:
  - reason: there is no softmax kernel
    ids: [cannbench_softmax-01, cannbench_softmax-02, cannbench_softmax-03, cannbench_softmax-04, cannbench_softmax-05, cannbench_softmax-06, cannbench_softmax-07, cannbench_softmax-08, cannbench_softmax-09, cannbench_softmax-10, cannbench_softmax-11]

- group: ascendc_datacopy
  timed: Ascend C data_copy example
  measured_by: Huawei Ascend C team
  source: "cannmirror/asc-devkit@0da921b91aeb:examples/01_simd_cpp_api/05_best_practices/04_memory_access/data_copy/README_en.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The cycle counts imply 1850 MHz, so the chip is taken to be a 910B1"
  use: fit
  schedule: same
  hardware: ascend-910b1
  kernel: {type: copy, dtype: fp16}
  points:
  - {id: ascendc_datacopy-01, time_us: 564.84, kernel: {path: gm_to_ub, rows: 12288, cols: 12288, repeats: 1, schedule.cores: 48, schedule.tile_rows: 1, schedule.tile_cols: 64}, stand_in: {rows: 48}, shorter: {keys: [rows], divisors: [128, 64]}, ratios: {aiv_mte2_ratio: 0.989}}
  - {id: ascendc_datacopy-02, time_us: 233.54, kernel: {path: gm_to_ub, rows: 12288, cols: 12288, repeats: 1, schedule.cores: 48, schedule.tile_rows: 64, schedule.tile_cols: 64}, stand_in: {rows: 3072}, ratios: {aiv_mte2_ratio: 0.972}}
  - {id: ascendc_datacopy-03, time_us: 215.82, kernel: {path: gm_to_ub, rows: 12288, cols: 12288, repeats: 1, schedule.cores: 48, schedule.tile_rows: 64, schedule.tile_cols: 1024}, stand_in: {rows: 3072}, ratios: {aiv_mte2_ratio: 0.969}}
  - {id: ascendc_datacopy-04, time_us: 300.7, kernel: {path: gm_to_l1, rows: 12288, cols: 12288, repeats: 1, schedule.cores: 24, schedule.tile_rows: 64, schedule.tile_cols: 64}, stand_in: {rows: 3072}, ratios: {aic_mte2_ratio: 0.978}}
  - {id: ascendc_datacopy-05, time_us: 230.24, kernel: {path: gm_to_l1, rows: 12288, cols: 12288, repeats: 1, schedule.cores: 24, schedule.tile_rows: 64, schedule.tile_cols: 256}, stand_in: {rows: 3072}, ratios: {aic_mte2_ratio: 0.972}}
  - {id: ascendc_datacopy-06, time_us: 275.3, kernel: {path: gm_to_ub, rows: 12288, cols: 12287, repeats: 1, schedule.cores: 48, schedule.tile_rows: 64, schedule.tile_cols: 1024}, stand_in: {rows: 3072}, ratios: {aiv_mte2_ratio: 0.973}}
  - {id: ascendc_datacopy-07, time_us: 438.76, kernel: {path: gm_to_l1, rows: 12288, cols: 12287, repeats: 1, schedule.cores: 24, schedule.tile_rows: 64, schedule.tile_cols: 256}, stand_in: {rows: 1536, cols: 6143}, ratios: {aic_mte2_ratio: 0.986}}
  - {id: ascendc_datacopy-08, time_us: 828.06, kernel: {path: gm_to_ub, rows: 12288, cols: 12288, repeats: 4, schedule.cores: 48, schedule.tile_rows: 64, schedule.tile_cols: 1024}, stand_in: {rows: 3072, repeats: 1}}
  - {id: ascendc_datacopy-09, time_us: 365.74, kernel: {path: gm_to_ub, rows: 12288, cols: 12288, repeats: 4, schedule.cores: 48, schedule.tile_rows: 64, schedule.tile_cols: 1024, schedule.column_slices: 4}, stand_in: {rows: 3072}}
  - {id: ascendc_datacopy-10, time_us: 899.34, kernel: {path: gm_to_l1, rows: 12288, cols: 12288, repeats: 4, schedule.cores: 24, schedule.tile_rows: 64, schedule.tile_cols: 1024}, stand_in: {rows: 3072, repeats: 1}}
  - {id: ascendc_datacopy-11, time_us: 414.96, kernel: {path: gm_to_l1, rows: 12288, cols: 12288, repeats: 4, schedule.cores: 24, schedule.tile_rows: 64, schedule.tile_cols: 1024, schedule.column_slices: 4}, stand_in: {rows: 3072}}
  - {id: ascendc_datacopy-12, time_us: 539.42, kernel: {path: gm_to_ub, rows: 6144, cols: 512, repeats: 1, schedule.cores: 48, schedule.tile_rows: 128, schedule.tile_cols: 64, schedule.bands: all, schedule.bypass_l2: true}, ratios: {aiv_mte2_ratio: 0.984}}
  - {id: ascendc_datacopy-13, time_us: 328.88, kernel: {path: gm_to_ub, rows: 6144, cols: 512, repeats: 1, schedule.cores: 48, schedule.tile_rows: 128, schedule.tile_cols: 64, schedule.bands: all_rotated, schedule.bypass_l2: true}, ratios: {aiv_mte2_ratio: 0.973}}
  - {id: ascendc_datacopy-14, time_us: 278.56, kernel: {path: gm_to_l1, rows: 6144, cols: 512, repeats: 1, schedule.cores: 24, schedule.tile_rows: 256, schedule.tile_cols: 64, schedule.bands: all, schedule.bypass_l2: true}, ratios: {aic_mte2_ratio: 0.98}}
  - {id: ascendc_datacopy-15, time_us: 221.34, kernel: {path: gm_to_l1, rows: 6144, cols: 512, repeats: 1, schedule.cores: 24, schedule.tile_rows: 256, schedule.tile_cols: 64, schedule.bands: all_rotated, schedule.bypass_l2: true}, ratios: {aic_mte2_ratio: 0.977}}

- group: ascendc_add
  timed: Ascend C add example
  measured_by: Huawei Ascend C team
  source: "cannmirror/asc-devkit@0da921b91aeb:examples/01_simd_cpp_api/05_best_practices/00_vector_compute/add_high_performance/README_en.md"
  licence: CANN Open Software License 2.0
  method: msprof device time
  note: "The chip is taken to be a 910B1, as in ascendc_datacopy"
  use: fit
  schedule: same
  hardware: ascend-910b1
  kernel: {type: add, length: 67108864}
  points:
  - {id: ascendc_add-01, time_us: 6909.6, kernel: {schedule.cores: 1, schedule.tile: 4096, schedule.buffers: 1, schedule.bypass_l2: false}, stand_in: {length: 2097152}, ratios: {aiv_mte2_ratio: 0.873, aiv_mte3_ratio: 0.378, aiv_vec_ratio: 0.11}}
  - {id: ascendc_add-02, time_us: 306.58, kernel: {schedule.cores: 48, schedule.tile: 4096, schedule.buffers: 1, schedule.bypass_l2: false}, ratios: {aiv_mte2_ratio: 0.725, aiv_mte3_ratio: 0.183, aiv_vec_ratio: 0.053}}
  - {id: ascendc_add-03, time_us: 268.5, kernel: {schedule.cores: 48, schedule.tile: 16384, schedule.buffers: 1, schedule.bypass_l2: false}, ratios: {aiv_mte2_ratio: 0.705, aiv_mte3_ratio: 0.219, aiv_vec_ratio: 0.049}}
  - {id: ascendc_add-04, time_us: 264.02, kernel: {schedule.cores: 48, schedule.tile: 16384, schedule.buffers: 2, schedule.bypass_l2: false}, ratios: {aiv_mte2_ratio: 0.973, aiv_mte3_ratio: 0.33, aiv_vec_ratio: 0.05}}
  - {id: ascendc_add-05, time_us: 187.68, kernel: {schedule.cores: 48, schedule.tile: 16384, schedule.buffers: 2, schedule.bypass_l2: true}, ratios: {aiv_mte2_ratio: 0.951, aiv_mte3_ratio: 0.866, aiv_vec_ratio: 0.069}}
  - {id: ascendc_add-06, time_us: 184.52, kernel: {schedule.cores: 48, schedule.tile: 16256, schedule.buffers: 2, schedule.bypass_l2: true}, ratios: {aiv_mte2_ratio: 0.961, aiv_mte3_ratio: 0.68, aiv_vec_ratio: 0.039}}

- group: a3_copy_latency
  timed: "single DataCopy, waited on"
  measured_by: Kirrito-k423
  source: "Kirrito-k423/ascend-kernel-lab@e17376f0320b:reports/datacopy-a3-ten-points/README.md"
  licence: none found
  method: on-core counter
  note: Each time is that of one copy and its wait. The type was uint32
  use: fit
  schedule: same
  hardware: ascend-910c
  kernel: {type: copy, dtype: fp32, rows: 1, repeats: 128, schedule.cores: 1, schedule.tile_rows: 1, schedule.wait: true}
  points:
  - {id: a3_copy_latency-01, time_us: 0.12727, l2: warm, kernel: {path: gm_to_ub, cols: 8, schedule.tile_cols: 8}, per_repeat: true}
  - {id: a3_copy_latency-02, time_us: 0.15117, l2: warm, kernel: {path: ub_to_gm, cols: 8, schedule.tile_cols: 8}, per_repeat: true}
  - {id: a3_copy_latency-03, time_us: 0.13227, l2: warm, kernel: {path: gm_to_ub, cols: 16, schedule.tile_cols: 16}, per_repeat: true}
  - {id: a3_copy_latency-04, time_us: 0.15102, l2: warm, kernel: {path: ub_to_gm, cols: 16, schedule.tile_cols: 16}, per_repeat: true}
  - {id: a3_copy_latency-05, time_us: 0.13164, l2: warm, kernel: {path: gm_to_ub, cols: 32, schedule.tile_cols: 32}, per_repeat: true}
  - {id: a3_copy_latency-06, time_us: 0.14906, l2: warm, kernel: {path: ub_to_gm, cols: 32, schedule.tile_cols: 32}, per_repeat: true}
  - {id: a3_copy_latency-07, time_us: 0.13078, l2: warm, kernel: {path: gm_to_ub, cols: 64, schedule.tile_cols: 64}, per_repeat: true}
  - {id: a3_copy_latency-08, time_us: 0.14719, l2: warm, kernel: {path: ub_to_gm, cols: 64, schedule.tile_cols: 64}, per_repeat: true}
  - {id: a3_copy_latency-09, time_us: 0.13039, l2: warm, kernel: {path: gm_to_ub, cols: 128, schedule.tile_cols: 128}, per_repeat: true}
  - {id: a3_copy_latency-10, time_us: 0.155, l2: warm, kernel: {path: ub_to_gm, cols: 128, schedule.tile_cols: 128}, per_repeat: true}
  - {id: a3_copy_latency-11, time_us: 0.13438, l2: warm, kernel: {path: gm_to_ub, cols: 256, schedule.tile_cols: 256}, per_repeat: true}
  - {id: a3_copy_latency-12, time_us: 0.1557, l2: warm, kernel: {path: ub_to_gm, cols: 256, schedule.tile_cols: 256}, per_repeat: true}
  - {id: a3_copy_latency-13, time_us: 0.15188, l2: warm, kernel: {path: gm_to_ub, cols: 1024, schedule.tile_cols: 1024}, per_repeat: true}
  - {id: a3_copy_latency-14, time_us: 0.17398, l2: warm, kernel: {path: ub_to_gm, cols: 1024, schedule.tile_cols: 1024}, per_repeat: true}
  - {id: a3_copy_latency-15, time_us: 0.16125, l2: warm, kernel: {path: gm_to_ub, cols: 2048, schedule.tile_cols: 2048}, per_repeat: true}
  - {id: a3_copy_latency-16, time_us: 0.1843, l2: warm, kernel: {path: ub_to_gm, cols: 2048, schedule.tile_cols: 2048}, per_repeat: true}
  - {id: a3_copy_latency-17, time_us: 0.19109, l2: warm, kernel: {path: gm_to_ub, cols: 3584, schedule.tile_cols: 3584}, per_repeat: true}
  - {id: a3_copy_latency-18, time_us: 0.20625, l2: warm, kernel: {path: ub_to_gm, cols: 3584, schedule.tile_cols: 3584}, per_repeat: true}
  - {id: a3_copy_latency-19, time_us: 0.28219, l2: warm, kernel: {path: gm_to_ub, cols: 8192, schedule.tile_cols: 8192}, per_repeat: true}
  - {id: a3_copy_latency-20, time_us: 0.29445, l2: warm, kernel: {path: ub_to_gm, cols: 8192, schedule.tile_cols: 8192}, per_repeat: true}

- group: hust_copy
  timed: row-by-row copy probe
  measured_by: Raing5Days
  source: "Raing5Days/vllm-hust-cascade-kernel@1999f54145d7:ascend-kernel/csrc/ops/bw_probe/design.md"
  licence: "none at the top level; file headers name BSD 3-Clause"
  method: msprof device time
  note: "Two reads and a write of bf16 rows, simulated as an fp16 add"
  use: check
  schedule: related
  hardware: ascend-910b2
  kernel: {type: add, schedule.cores: 48, schedule.tile: 5120, schedule.buffers: 2, schedule.bypass_l2: false}
  points:
  - {id: hust_copy-01, time_us: 16.84, l2: warm, kernel: {length: 10485760}, ratios: {aiv_mte3_ratio: 0.55, aiv_vec_ratio: 0.1}}
  - {id: hust_copy-02, time_us: 173.56, kernel: {length: 41943040}}
  - {id: hust_copy-03, time_us: 619.47, kernel: {length: 125829120}}

- group: a3_chip_copy
  timed: "one DataCopy, waited on, 64 times"
  measured_by: Kirrito-k423
  source: "Kirrito-k423/ascend-kernel-lab@d4116873fa29:reports/a3-20260915/followup-summary.csv"
  licence: none found
  method: "system counter, slowest core"
  note: "Each time is that of one copy and its wait, on the slowest core. The type was uint32"
  use: fit
  schedule: same
  hardware: ascend-910c
  kernel: {type: copy, dtype: fp32, repeats: 32, schedule.tile_cols: 128, schedule.wait: true}
  points:
  - {id: a3_chip_copy-01, time_us: 0.1462, l2: warm, kernel: {path: gm_to_ub, rows: 16, cols: 120, schedule.cores: 1, schedule.tile_rows: 16}, per_repeat: true}
  - {id: a3_chip_copy-02, time_us: 0.2313, l2: warm, kernel: {path: gm_to_ub, rows: 16, cols: 120, pitch: 128, schedule.cores: 1, schedule.tile_rows: 16}, per_repeat: true}
  - {id: a3_chip_copy-03, time_us: 0.1731, l2: warm, kernel: {path: gm_to_ub, rows: 768, cols: 120, schedule.cores: 48, schedule.tile_rows: 16}, per_repeat: true}
  - {id: a3_chip_copy-04, time_us: 0.4402, l2: warm, kernel: {path: gm_to_ub, rows: 768, cols: 120, pitch: 128, schedule.cores: 48, schedule.tile_rows: 16}, per_repeat: true}
  - {id: a3_chip_copy-05, time_us: 0.1444, l2: warm, kernel: {path: gm_to_ub, rows: 48, cols: 128, schedule.cores: 48, schedule.tile_rows: 1}, per_repeat: true}
  - {id: a3_chip_copy-06, time_us: 0.1489, l2: warm, kernel: {path: gm_to_ub, rows: 192, cols: 128, schedule.cores: 48, schedule.tile_rows: 4}, per_repeat: true}
  - {id: a3_chip_copy-07, time_us: 0.347, l2: warm, kernel: {path: gm_to_ub, rows: 3072, cols: 128, schedule.cores: 48, schedule.tile_rows: 64}, per_repeat: true}
  - {id: a3_chip_copy-08, time_us: 0.1556, l2: warm, kernel: {path: ub_to_gm, rows: 16, cols: 120, schedule.cores: 1, schedule.tile_rows: 16}, per_repeat: true}
  - {id: a3_chip_copy-09, time_us: 0.2592, l2: warm, kernel: {path: ub_to_gm, rows: 16, cols: 120, pitch: 128, schedule.cores: 1, schedule.tile_rows: 16}, per_repeat: true}
  - {id: a3_chip_copy-10, time_us: 0.1886, l2: warm, kernel: {path: ub_to_gm, rows: 768, cols: 120, schedule.cores: 48, schedule.tile_rows: 16}, per_repeat: true}
  - {id: a3_chip_copy-11, time_us: 0.5386, l2: warm, kernel: {path: ub_to_gm, rows: 768, cols: 120, pitch: 128, schedule.cores: 48, schedule.tile_rows: 16}, per_repeat: true}
  - {id: a3_chip_copy-12, time_us: 0.168, l2: warm, kernel: {path: ub_to_gm, rows: 48, cols: 128, schedule.cores: 48, schedule.tile_rows: 1}, per_repeat: true}
  - {id: a3_chip_copy-13, time_us: 0.1691, l2: warm, kernel: {path: ub_to_gm, rows: 192, cols: 128, schedule.cores: 48, schedule.tile_rows: 4}, per_repeat: true}
  - {id: a3_chip_copy-14, time_us: 0.3641, l2: warm, kernel: {path: ub_to_gm, rows: 3072, cols: 128, schedule.cores: 48, schedule.tile_rows: 64}, per_repeat: true}

- group: b4_train_vector
  timed: "CANN TensorMove; CANN ZerosLike"
  measured_by: the authors of the test data of Ascend/msinsight
  source: "Ascend/msinsight@4e16fca1f118:test/st/level2/rank_*_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv"
  licence: Mulan PSL 2
  method: msprof device time
  note: "A training step. The chip is inferred from its clock and cores. The tiles are unknown, and L2 holds what the operator before left. HBM or L2 bounds each of these rows"
  use: fit
  schedule: related
  hardware: ascend-910b4
  points:
  - {id: b4_train_vector-37, time_us: 10.4, l2: warm, kernel: {type: copy, path: gm_to_gm, dtype: fp32, rows: 3072, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-40, time_us: 12.78, l2: warm, kernel: {type: copy, path: gm_to_gm, dtype: fp32, rows: 4096, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-41, time_us: 17.1, l2: warm, kernel: {type: copy, path: gm_to_gm, dtype: fp32, rows: 6144, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-42, time_us: 961.24, kernel: {type: copy, path: gm_to_gm, dtype: fp32, rows: 75968, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-43, time_us: 1892.92, kernel: {type: copy, path: ub_to_gm, dtype: fp32, rows: 367008, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-86, time_us: 10.1, l2: warm, kernel: {type: copy, path: gm_to_gm, dtype: fp32, rows: 3072, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-89, time_us: 12.46, l2: warm, kernel: {type: copy, path: gm_to_gm, dtype: fp32, rows: 4096, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-90, time_us: 16.88, l2: warm, kernel: {type: copy, path: gm_to_gm, dtype: fp32, rows: 6144, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-91, time_us: 965.72, kernel: {type: copy, path: gm_to_gm, dtype: fp32, rows: 75968, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-92, time_us: 1899.98, kernel: {type: copy, path: ub_to_gm, dtype: fp32, rows: 367008, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}

- group: b4_train_vector
  timed: "CANN Add; CANN TensorMove; CANN ZerosLike"
  measured_by: the authors of the test data of Ascend/msinsight
  source: "Ascend/msinsight@4e16fca1f118:test/st/level2/rank_*_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv"
  licence: Mulan PSL 2
  method: msprof device time
  note: "As the series before, but no one bandwidth bounds these rows. A bf16 add is simulated as an fp16 one"
  use: check
  schedule: related
  hardware: ascend-910b4
  points:
  - {id: b4_train_vector-04, time_us: 31.23, kernel: {type: add, length: 4194304}}
  - {id: b4_train_vector-05, time_us: 18.26, l2: warm, kernel: {type: add, length: 8388608}}
  - {id: b4_train_vector-06, time_us: 15.47, l2: warm, kernel: {type: add, length: 4194304}}
  - {id: b4_train_vector-38, time_us: 21.34, l2: warm, kernel: {type: copy, path: gm_to_gm, dtype: fp32, rows: 4096, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-39, time_us: 11.7, l2: warm, kernel: {type: copy, path: gm_to_gm, dtype: fp32, rows: 2048, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-44, time_us: 14.43, l2: warm, kernel: {type: copy, path: ub_to_gm, dtype: fp32, rows: 4096, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-45, time_us: 12.2, l2: warm, kernel: {type: copy, path: ub_to_gm, dtype: fp32, rows: 2048, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-49, time_us: 33.59, kernel: {type: add, length: 4194304}}
  - {id: b4_train_vector-50, time_us: 18.31, l2: warm, kernel: {type: add, length: 8388608}}
  - {id: b4_train_vector-51, time_us: 15.5, l2: warm, kernel: {type: add, length: 4194304}}
  - {id: b4_train_vector-87, time_us: 20.96, l2: warm, kernel: {type: copy, path: gm_to_gm, dtype: fp32, rows: 4096, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-88, time_us: 11.59, l2: warm, kernel: {type: copy, path: gm_to_gm, dtype: fp32, rows: 2048, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-93, time_us: 14.29, l2: warm, kernel: {type: copy, path: ub_to_gm, dtype: fp32, rows: 4096, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  - {id: b4_train_vector-94, time_us: 10.55, l2: warm, kernel: {type: copy, path: ub_to_gm, dtype: fp32, rows: 2048, cols: 1024, schedule.cores: 40, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  left_out:
  - reason: add takes operands of one type
    ids: [b4_train_vector-01, b4_train_vector-02, b4_train_vector-03, b4_train_vector-07, b4_train_vector-08, b4_train_vector-46, b4_train_vector-47, b4_train_vector-48, b4_train_vector-52, b4_train_vector-53]

- group: b1_train_vector
  timed: "CANN Add; CANN ZerosLike"
  measured_by: the authors of the test data of Ascend/msprof-analyze
  source: "Ascend/msprof-analyze@8399c1cd:test/ut/advisor/advisor_backend/compute_advice/kernel_details.csv"
  licence: Mulan PSL 2
  method: msprof device time
  note: "A training step. The chip is inferred from its clock and cores. The tiles are unknown, and L2 holds what the operator before left"
  use: check
  schedule: related
  hardware: ascend-910b1
  points:
  - {id: b1_train_vector-01, time_us: 220.6, kernel: {type: add, length: 50331648}}
  - {id: b1_train_vector-04, time_us: 237.48, kernel: {type: add, length: 50331648}}
  - {id: b1_train_vector-27, time_us: 607.98, kernel: {type: copy, path: ub_to_gm, dtype: fp32, rows: 265822, cols: 1024, schedule.cores: 48, schedule.tile_rows: 32, schedule.tile_cols: 1024}}
  left_out:
  - reason: add does not broadcast
    ids: [b1_train_vector-02, b1_train_vector-03]

- group: cannbench_rms_norm
  timed: CANN RmsNorm
  measured_by: Huawei CANN teams
  source: "hicann/cann-bench@462c88fd45c2:tasks/metadata/910b2.json"
  licence: CANN Open Software License 2.0
  method: msprof device time
  use: check
  schedule: related
  hardware: ascend-910b2
  left_out:
  - reason: there is no RMSNorm kernel
    ids: [cannbench_rms_norm-01, cannbench_rms_norm-02, cannbench_rms_norm-03, cannbench_rms_norm-04, cannbench_rms_norm-05, cannbench_rms_norm-06, cannbench_rms_norm-07, cannbench_rms_norm-08, cannbench_rms_norm-09, cannbench_rms_norm-10, cannbench_rms_norm-11, cannbench_rms_norm-12, cannbench_rms_norm-13, cannbench_rms_norm-14, cannbench_rms_norm-15, cannbench_rms_norm-16, cannbench_rms_norm-17, cannbench_rms_norm-18, cannbench_rms_norm-19, cannbench_rms_norm-20]
