hardware: ascend-910b2
kernel:
  type: flag_left_set.py:FlagLeftSet
  fixed: true
