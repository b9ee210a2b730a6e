hardware: ascend-910b2
kernel:
  type: top_k_gather.py:TopKGather
  queries: 4
  keys: 1000
  width: 128
  k: 16
