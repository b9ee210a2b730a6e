# Sparse MLA: 2 tokens of DeepSeek-V3.2, each over 2048 of 8192 keys
format: 1
hardware: ascend-910b2

kernel:
  type: sparse_mla
  dtype: bf16            # fp16 or bf16
  batch: 2
  q_len: 1               # one number, or one per sequence; above 1, give mask: none or causal
  kv_len: 8192
  heads: 128             # 1 to 64, or 128
  top_k: 2048
  scale: 0.1352

inputs:
  seed: 0                # without `indices`, each token draws its keys at random
  # files: inputs.npz
