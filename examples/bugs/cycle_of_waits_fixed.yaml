hardware: ascend-910b2
kernel:
  type: cycle_of_waits.py:CycleOfWaits
  fixed: true
