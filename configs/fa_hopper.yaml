# FlashAttention on an H100: causal prefill of 1024 tokens, shaped like a Llama-3-8B layer
format: 1
hardware: h100-sxm       # or h200-sxm; with ascend-910b2 the same problem runs on the NPU

kernel:
  type: flash_attention
  dtype: bf16            # fp16, bf16 or fp8
  q_len: 1024
  kv_len: 1024
  heads: 32
  kv_heads: 8
  head_dim: 128
  mask: causal
  # schedule: {style: fa3}   # auto (default), fmha_short, fmha_warp_specialized, fa3 or xqa
