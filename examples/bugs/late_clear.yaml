hardware: ascend-910b2
kernel:
  type: late_clear.py:LateClear
