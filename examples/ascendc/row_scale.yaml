# An Ascend C operator that has no main: the config names its entry, its tensors and its tiling data
hardware: ascend-910b2
kernel:
  type: ascendc
  sources: [row_scale.cpp]
  entry: row_scale
  blocks: 8
  arguments:
    - {input: x, shape: [64, 1024], dtype: fp32}
    - {output: y, shape: [64, 1024], dtype: fp32}
    - {workspace: 0}
    - {tiling: RowScaleTiling, fields: {rows: 64, columns: 1024}}
