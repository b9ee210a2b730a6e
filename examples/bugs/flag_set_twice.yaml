hardware: ascend-910b2
kernel:
  type: flag_set_twice.py:FlagSetTwice
