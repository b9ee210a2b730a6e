# FlashAttention on an Ascend 950, with the fully pipelined schedule of style lite
format: 1
hardware: ascend-950pr

kernel:
  type: flash_attention
  dtype: bf16
  q_len: 4096            # 32 tasks: one for each cube core
  kv_len: 4096
  heads: 1
  kv_layout: separate
  schedule:
    style: lite          # the default on this chip
    depth: 4             # blocks in flight, 2 to 6
