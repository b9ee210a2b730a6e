# FlashAttention: 256 new tokens on 4096 keys, where the look-ahead is in full swing
format: 1
hardware: ascend-910b2   # a preset, a YAML file, or {base: ascend-910b2, cube_cores: 4}

kernel:
  type: flash_attention
  dtype: bf16            # fp16 or bf16
  q_len: 256
  kv_len: 4096           # counts the new tokens too
  heads: 12
  kv_heads: 2
  head_dim: 128
  mask: causal           # aligned bottom-right: the last token sees every key
