hardware: ascend-910b2
kernel:
  type: look_ahead_too_deep.py:LookAheadTooDeep
  fixed: true
