# KV-cache shuffle: three pairs of an 8-NPU machine move pages over their links
format: 1
hardware: ascend-910b2   # a full mesh; try ascend-910c, whose dies share a switch

kernel:
  type: kv_shuffle
  dtype: int8
  ranks: 8
  pages: 20              # in each rank's cache
  kv_heads: 8
  page_size: 128
  head_dim: 128
  calls: 1
  transfers:             # one transfer per rank and round; add `round: 1` for a later launch
    - {sender: 4, receiver: 2, source: [6, 7, 8], destination: [14, 15, 16]}
    - {sender: 5, receiver: 1, source: [0, 1, 2, 3], destination: [14, 15, 16, 17]}
    - {sender: 7, receiver: 6, source: [0, 1, 15, 16, 17, 18, 19], destination: [13, 14, 15, 16, 17, 18, 19]}
  schedule:
    vector_cores: 16
    drain: true          # false is the order in SHMEM's example, and is reported as a race
    overlap: false
