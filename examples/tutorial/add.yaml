hardware: ascend-910b2
kernel:
  type: add.py:Add
  tiles: 16
