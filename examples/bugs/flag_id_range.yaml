hardware: ascend-910b2
kernel:
  type: flag_id_range.py:FlagIdRange
