hardware: ascend-910b2
kernel:
  type: generator_not_run.py:GeneratorNotRun
