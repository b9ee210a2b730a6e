hardware: ascend-910b2
kernel:
  type: signal_too_early.py:SignalTooEarly
