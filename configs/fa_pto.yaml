# FlashAttention on the PTO-ISA schedule: one head, 1024 queries and 4096 keys on 8 cores
format: 1
hardware: ascend-910b2

kernel:
  type: flash_attention
  dtype: fp16
  out_dtype: fp32
  q_len: 1024
  kv_len: 4096
  heads: 1
  head_dim: 128
  schedule:              # apart from the style, these are the defaults
    style: pto
    tile_q: 128          # query rows per block
    tile_kv: 256         # keys per softmax step
    cube_kv: 128         # keys per cube product
    prelaunch: 4         # how many steps QK runs ahead of PV
    fifo_depth: 8        # slots in each ring between the cube and vector cores
    sync_period: 1       # slots that a ring's consumer frees with one flag
    kv_splits: 1         # the most parts that a block's keys are cut into, or auto

simulation:
  l2: warm               # L2 starts as an earlier launch of the kernel left it
