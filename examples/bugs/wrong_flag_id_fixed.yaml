hardware: ascend-910b2
kernel:
  type: wrong_flag_id.py:WrongFlagId
  fixed: true
