hardware: ascend-910b2
kernel:
  type: missing_flag.py:MissingFlag
