# MLA decode: one step of a DeepSeek-V3 layer with all 128 heads, for a batch of 6 that is split over the cores
format: 1
hardware: ascend-910b2   # a preset, a YAML file, or {base: ascend-910b2, cube_cores: 4}

kernel:
  type: mla_decode
  dtype: bf16            # fp16 or bf16
  batch: 6
  kv_len: 4096           # one number, or one per sequence
  heads: 128             # 128 heads run a special kernel; 1 to 127 run the general kernel
  scale: 0.1352          # DeepSeek-V3's scale, with YaRN; by default 1 / 24
  cache_mode: pa_bsnd    # or pa_nz
  schedule:
    kv_splits: auto      # here 4 parts per sequence; 1 turns the split off
