hardware: ascend-910b2
kernel:
  type: fused.py:MatmulSilu
  m: 1536
  n: 1024
  k: 256
