# A small double-buffered vector kernel to make your own: a Python file, and its config
format: 1
hardware: ascend-910b2

kernel:
  type: my_kernel.py:MyKernel   # running this config runs that file, as Python
  length: 1000000               # the other keys are the fields of the class
  scale: 0.5
  tile: 4096
