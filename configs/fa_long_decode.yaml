# FlashAttention: one token on an fp8 cache of 16,384 keys, split over the cores
format: 1
hardware: ascend-910b2   # a preset, a YAML file, or {base: ascend-910b2, cube_cores: 4}

kernel:
  type: flash_attention
  q_len: 1
  kv_len: 16384
  heads: 8
  kv_heads: 1
  kv_dtype: fp8          # or int8; the vector cores dequantise it for the cube
  k_scale: 0.05          # real value = stored value x scale
  v_scale: 0.05
  schedule:
    kv_splits: auto      # with 1, a single core group processes all the keys
