hardware: ascend-910b2
kernel:
  type: double_buffered.py:DoubleBuffered
  tiles: 16
