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
    style: catlass
    tile_q: 128
    tile_kv: 512
    softmax_rows: 16
    prelaunch: 2
    kv_splits: 1
    scheduler: static
    handoff: gm
