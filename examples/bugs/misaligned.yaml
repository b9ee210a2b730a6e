hardware: ascend-910b2
kernel:
  type: misaligned.py:Misaligned
