# Microbenchmark: the sum of two fp16 vectors of 4 Mi elements, double-buffered
format: 1
hardware: ascend-910b2

kernel:
  type: add
  length: 4194304
  schedule:
    tile: 8192           # elements a copy; 8064 takes x and y out of each other's UB banks
    buffers: 2
