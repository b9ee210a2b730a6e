# Microbenchmark: the sum of two fp16 vectors of 4 Mi elements, double-buffered
format: 1
hardware: ascend-910b2

kernel:
  type: add
  length: 4194304
  schedule:
    tile: 8192           # elements per copy; with 8064, x and y use different UB banks
    buffers: 2
