# The lightning indexer of DeepSeek-V3.2: the best 2048 of 8192 keys, for one new token of each of 8 sequences
format: 1
hardware: ascend-910b2

kernel:
  type: lightning_indexer
  model: deepseek-v3.2   # gives heads: 64, top_k: 2048 and mask: causal
  dtype: bf16
  batch: 8
  q_len: 1               # one number, or one for each sequence
  kv_len: 8192           # the same; it counts the new tokens
  page_size: 128         # a multiple of 16, up to 1024
  return_scores: false
  schedule:
    kv_splits: auto      # auto: an equal run of blocks for each core. 1: a sequence's keys stay on one core
