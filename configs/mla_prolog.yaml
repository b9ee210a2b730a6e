# MLA prolog: one decode step of 32 sequences at DeepSeek-V3 size
format: 1
hardware: ascend-910b2

kernel:
  type: mla_prolog
  dtype: bf16            # fp16 or bf16
  batch: 32
  q_len: 1               # new tokens per sequence
  hidden: 7168
  q_rank: 1536
  heads: 128
  cache_len: 256         # cache rows per sequence; affects memory use, but not the time
  cache_mode: pa_bsnd    # pa_bsnd, pa_nz or bnsd
  # weight_layout: nz    # in GM: by default nd, and nz with style fused
  quant: none            # none, up, down or all
  schedule:
    style: pypto         # or fused, which takes none of the keys below
    split_k: false
    # tile_batch: 8      # sequences per pass; every pass loads all the weights
    # tile_q: 1

inputs:
  seed: 0                # tensors that are not given are generated from this seed
  # files: inputs.npz
