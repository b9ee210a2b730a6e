hardware: ascend-910b2
kernel:
  type: exp_overflow.py:ExpOverflow
  fixed: true
