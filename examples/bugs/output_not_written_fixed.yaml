hardware: ascend-910b2
kernel:
  type: output_not_written.py:OutputNotWritten
  fixed: true
