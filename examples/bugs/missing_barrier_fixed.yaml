hardware: ascend-910b2
kernel:
  type: missing_barrier.py:MissingBarrier
  fixed: true
