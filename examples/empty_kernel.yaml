# The cost of a launch: 48 vector cores start, and do nothing
format: 1
hardware: ascend-910b2

kernel:
  type: empty_kernel.py:Empty
  kind: vector           # vector, cube or mixed
  groups: 24
