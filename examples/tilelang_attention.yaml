# A kernel of your own: the TileLang expert-mode attention schedule
format: 1
hardware: ascend-910c

kernel:
  type: tilelang_attention.py:TileLangAttention   # relative to this file
  q_len: 1024            # multiples of 128
  kv_len: 4096
  heads: 3
  kv_heads: 1
  fifo_depth: 14         # steps a round, and slots in each hand-off area
  sync_period: 2         # steps that share one "ready" flag
