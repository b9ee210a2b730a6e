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
  type: matmul
  dtype: fp16
  out_dtype: fp16
  m: 64
  n: 64
  k: 64
  layout_a: row
  layout_b: row
  schedule:
    tile_m: 128
    tile_n: 256
    l1_ka: 256
    l1_kb: 256
    l0_k: 64
    l1_stages: 2
    unit_flag: true
    preload_next_tile: false
    shuffle_k: false
    swizzle:
    - 3
    - 0
    core_m:
    core_n:
    m_passes: 1
    tile_order: m_outer
