# One head of attention on an Ascend 950, in the versions that lead up to style lite. See docs/lite-attention.md
hardware: ascend-950pr
kernel:
  type: kernel.py:Attention
  version: v0            # v0 to v5, or rolling
  q_len: 128
  kv_len: 1024
