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
  type: add
  dtype: fp16
  length: 4194304
  schedule:
    cores:
    tile: 8192
    buffers: 2
    bypass_l2: false
