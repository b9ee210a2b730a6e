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
  type: mla_decode
  model:
  layer: 0
  tensor_parallel: 1
  dtype: fp16
  batch: 1
  q_len: 1
  kv_len: 100
  heads: 4
  mask: none
  scale: 0.041666666666666664
  cache_mode: pa_bsnd
  page_size: 128
  schedule:
    kv_splits: auto
