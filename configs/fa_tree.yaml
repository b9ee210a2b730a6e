# FlashAttention: verifying a speculative draft tree of 8 tokens, on pages of 16 keys
format: 1
hardware: ascend-910b2   # a preset, a YAML file, or {base: ascend-910b2, cube_cores: 4}

kernel:
  type: flash_attention
  model: llama-3-8b
  q_len: 8
  kv_len: [2008, 908, 308]                  # the draft tokens are the last 8 keys
  mask: tree
  tree_parents: [-1, 0, 0, 0, 1, 1, 2, 4]   # a token sees its ancestors and itself
  page_size: 16
