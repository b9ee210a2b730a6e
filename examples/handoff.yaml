# The cost of passing a tile between a cube core and its vector cores
format: 1
hardware: ascend-910b2

kernel:
  type: handoff.py:Handoff
  direction: cube_to_vector   # or vector_to_cube
  rounds: 64
