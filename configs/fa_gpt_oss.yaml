# FlashAttention: a gpt-oss prefill on one of 8 ranks, with sinks and a sliding window
format: 1
hardware: ascend-910b2   # a preset, a YAML file, or {base: ascend-910b2, cube_cores: 4}

kernel:
  type: flash_attention
  model: gpt-oss-120b    # a name from `npusim list`, or the path of a Hugging Face config.json
  layer: 0               # even layers use the window, and odd layers see all earlier keys
  tensor_parallel: 8     # 8 of the 64 heads, and 1 of the 8 KV heads
  dtype: bf16
  q_len: 1024
  kv_len: 1024
  return_lse: true
