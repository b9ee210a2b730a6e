# MLA decode: speculative tokens under a causal mask, with 32 heads and an NZ cache
format: 1
hardware: ascend-910b2

kernel:
  type: mla_decode
  dtype: bf16
  q_len: [4, 4, 2, 3]               # 1 to 4
  kv_len: [2048, 1537, 1000, 640]   # includes the new tokens
  heads: 32
  mask: causal                      # required when a q_len exceeds 1
  cache_mode: pa_nz
  schedule:
    kv_splits: 6                    # with fewer than 128 heads, auto splits only if every q_len is 1
