hardware: ascend-910b2
kernel:
  type: counter_overflow.py:CounterOverflow
  fixed: true
