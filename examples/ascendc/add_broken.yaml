# add.cpp with its EnQue before the Add: the result is copied out before it is computed
hardware: ascend-910b2
kernel:
  type: ascendc
  sources: [add.cpp]
  defines: {BUG: 1}
