hardware: ascend-910b2
kernel:
  type: unwritten_sum.py:UnwrittenSum
  fixed: true
