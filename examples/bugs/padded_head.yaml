hardware: ascend-910b2
kernel:
  type: padded_head.py:PaddedHead
