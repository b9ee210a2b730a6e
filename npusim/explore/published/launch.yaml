# Timings of launches and cross-core flags that others published from real chips. points.py explains the keys.
format: 1
series:

- group: pto_stream_c2v
  timed: pto-kernels stream_c2v
  measured_by: the authors of huawei-csl/pto-kernels
  source: "huawei-csl/pto-kernels@08ca6a78:examples/jit_cpp/cross_core_sync_demo/stream_c2v_v2c/raw_flag/README.md"
  licence: Clear BSD
  method: events
  note: It may show the host's launch rate
  use: check
  schedule: same
  hardware: ascend-910b2
  kernel: {type: "handoff.py:Handoff", direction: cube_to_vector}
  points:
  - {id: pto_stream_c2v-01, time_us: 53.75, l2: warm, kernel: {rounds: 32}}

- group: pto_stream_c2v
  timed: pto-kernels stream_c2v
  measured_by: the authors of huawei-csl/pto-kernels
  source: "huawei-csl/pto-kernels@08ca6a78:examples/jit_cpp/cross_core_sync_demo/stream_c2v_v2c/raw_flag/README.md"
  licence: Clear BSD
  method: events
  use: fit
  schedule: same
  hardware: ascend-910b2
  kernel: {type: "handoff.py:Handoff", direction: cube_to_vector}
  points:
  - {id: pto_stream_c2v-02, time_us: 95.55, l2: warm, kernel: {rounds: 64}}
  - {id: pto_stream_c2v-03, time_us: 355.84, l2: warm, kernel: {rounds: 256}, stand_in: {rounds: 64}}
  - {id: pto_stream_c2v-04, time_us: 1395.43, l2: warm, kernel: {rounds: 1024}, shorter: {keys: [rounds], divisors: [16, 8]}, stand_in: {rounds: 64}}

- group: pto_stream_v2c
  timed: pto-kernels stream_v2c
  measured_by: the authors of huawei-csl/pto-kernels
  source: "huawei-csl/pto-kernels@08ca6a78:examples/jit_cpp/cross_core_sync_demo/stream_c2v_v2c/raw_flag/README.md"
  licence: Clear BSD
  method: events
  note: It may show the host's launch rate
  use: check
  schedule: same
  hardware: ascend-910b2
  kernel: {type: "handoff.py:Handoff", direction: vector_to_cube}
  points:
  - {id: pto_stream_v2c-01, time_us: 53.56, l2: warm, kernel: {rounds: 32}}

- group: pto_stream_v2c
  timed: pto-kernels stream_v2c
  measured_by: the authors of huawei-csl/pto-kernels
  source: "huawei-csl/pto-kernels@08ca6a78:examples/jit_cpp/cross_core_sync_demo/stream_c2v_v2c/raw_flag/README.md"
  licence: Clear BSD
  method: events
  use: fit
  schedule: same
  hardware: ascend-910b2
  kernel: {type: "handoff.py:Handoff", direction: vector_to_cube}
  points:
  - {id: pto_stream_v2c-02, time_us: 94.63, l2: warm, kernel: {rounds: 64}}
  - {id: pto_stream_v2c-03, time_us: 182.56, l2: warm, kernel: {rounds: 128}, stand_in: {rounds: 64}}
  - {id: pto_stream_v2c-04, time_us: 1467.76, kernel: {rounds: 1024}, shorter: {keys: [rounds], divisors: [16, 8]}, stand_in: {rounds: 64}}

- group: zju_empty
  timed: an empty vector kernel
  measured_by: Zhejiang University's HPC101 course
  source: "ZJUSCT/HPC101@513c599c7f70:docs/lab/Lab3.5-AscendC-Op/index.md"
  licence: none found
  method: msprof device time
  use: fit
  schedule: same
  hardware: ascend-910b4
  kernel: {type: "empty_kernel.py:Empty", kind: vector}
  points:
  - {id: zju_empty-01, time_us: 0.67, kernel: {groups: 1}}
  - {id: zju_empty-02, time_us: 2.25, kernel: {groups: 20}}
