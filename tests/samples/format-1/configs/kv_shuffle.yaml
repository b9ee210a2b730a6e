format: 1
hardware: ../ascend.yaml
inputs:
  seed: 0
  files:
  expected:
simulation:
  numerics: false
  check: true
  hazards: true
  trace: false
  l2: cold
  estimate: false
kernel:
  type: kv_shuffle
  dtype: fp16
  ranks: 2
  pages: 4
  kv_heads: 1
  page_size: 128
  head_dim: 128
  calls: 1
  transfers:
  - sender: 0
    receiver: 1
    source:
    - 0
    destination:
    - 3
    round: 0
  schedule:
    vector_cores: 16
    drain: true
    overlap: false
