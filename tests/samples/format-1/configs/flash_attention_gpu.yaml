format: 1
hardware: ../gpu.yaml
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
  type: flash_attention
  model:
  layer: 0
  tensor_parallel: 1
  dtype: fp16
  kv_dtype: fp16
  out_dtype: fp16
  batch: 2
  q_len:
  - 5
  - 1
  kv_len:
  - 40
  - 130
  heads: 2
  kv_heads: 1
  head_dim: 32
  head_dim_v: 32
  mask: causal
  window:
  chunk:
  tree_parents:
  scale: 0.1767766952966369
  softcap:
  sinks: false
  return_lse: false
  lse_base: e
  return_softmax_stats: false
  q_scale: 1.0
  k_scale: 1.0
  v_scale: 1.0
  o_scale: 1.0
  kv_layout: paged
  page_size: 128
  page_layout: nhd
  schedule:
    style: xqa
    tile_q: 16
    tile_kv: 64
    kv_splits: auto
    reduction: gmem
