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
