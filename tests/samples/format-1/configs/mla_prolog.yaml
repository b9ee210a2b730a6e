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
  type: mla_prolog
  model:
  layer: 0
  tensor_parallel: 1
  dtype: fp16
  batch: 2
  q_len: 1
  hidden: 7168
  q_rank: 1536
  heads: 4
  cache_len: 128
  page_size: 128
  eps_cq: 1e-05
  eps_ckv: 1e-05
  cache_mode: pa_bsnd
  weight_layout: nd
  quant: none
  smooth: false
  schedule:
    tile_batch:
    tile_q:
    split_k: false
