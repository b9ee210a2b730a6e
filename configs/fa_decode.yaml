# FlashAttention: one decode step for a ragged batch of 8, shaped like a Llama-3-8B layer
format: 1
hardware: ascend-910b2   # a preset, a YAML file, or {base: ascend-910b2, cube_cores: 4}

kernel:
  type: flash_attention
  dtype: fp16            # fp16 or bf16
  q_len: 1               # the 4 heads that share a KV head are packed into one task
  kv_len: [4096, 3000, 2048, 1500, 1024, 700, 512, 100]   # the batch is the list's length
  heads: 32
  kv_heads: 8
  head_dim: 128
