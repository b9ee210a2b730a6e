hardware: ascend-910b2
kernel:
  type: out_of_range.py:OutOfRange
  fixed: true
