# MLA prolog as the vendor's fused kernel: 32 tokens of DeepSeek-V3
format: 1
hardware: ascend-910b2

kernel:
  type: mla_prolog
  model: deepseek-v3
  dtype: bf16
  batch: 32
  quant: none            # none or up
  schedule:
    style: fused
