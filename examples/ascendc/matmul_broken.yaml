# matmul.cpp with a tile in L1 that is freed before it is read
hardware: ascend-910b2
kernel:
  type: ascendc
  sources: [matmul.cpp]
  defines: {BUG_FREED_EARLY: 1}
