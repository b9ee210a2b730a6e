# FlashAttention: 256 new tokens on 4096 keys, enough for QK to run ahead of PV
format: 1
hardware: ascend-910b2   # a preset, a YAML file, or {base: ascend-910b2, cube_cores: 4}

kernel:
  type: flash_attention
  dtype: bf16            # fp16 or bf16
  q_len: 256
  kv_len: 4096           # includes the new tokens
  heads: 12
  kv_heads: 2
  head_dim: 128
  mask: causal           # aligned bottom-right: the last token sees every key
