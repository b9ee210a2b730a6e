# Microbenchmark: 48 vector cores read a 24 MiB matrix from HBM into UB
format: 1
hardware: ascend-910b2

kernel:
  type: copy
  path: gm_to_ub         # gm_to_ub, gm_to_l1 or ub_to_gm
  rows: 3072
  cols: 4096
  repeats: 1             # later passes hit L2
  schedule:
    cores: 48
    tile_rows: 64
    tile_cols: 1024      # try 64, for rows of 128 bytes
