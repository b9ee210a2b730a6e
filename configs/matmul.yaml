# Matmul: 1024 x 1024 x 1024 in fp16, on the schedule of CATLASS's basic example
format: 1
hardware: ascend-910b2

kernel:
  type: matmul
  dtype: fp16            # fp16, bf16, fp32 or int8; fp8 on an Ascend 950
  m: 1024
  n: 1024
  k: 1024
  layout_b: row          # in GM: row, col or nz
  schedule:              # how it is computed; these are the defaults for fp16
    tile_m: 128          # the tile of C in L0C
    tile_n: 256
    l1_ka: 256           # K length of one load of A into L1
    l1_kb: 256           # K length of one load of B into L1
    l0_k: 64             # K length of one mmad
    swizzle: [3, 0]      # or a rectangle for each core: core_m and core_n
