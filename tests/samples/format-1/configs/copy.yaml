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
  type: copy
  path: gm_to_ub
  dtype: fp16
  rows: 3072
  cols: 4096
  repeats: 1
  schedule:
    cores: 48
    tile_rows: 64
    tile_cols: 1024
    column_slices: 1
    bands: own
    wait: false
    bypass_l2: false
