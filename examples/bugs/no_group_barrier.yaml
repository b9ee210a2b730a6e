hardware: ascend-910b2
kernel:
  type: no_group_barrier.py:NoGroupBarrier
