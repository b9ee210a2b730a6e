# attention.cpp with a cross-core flag on the wrong pipe: the scores are read before they are in GM
hardware: ascend-910b2
kernel:
  type: ascendc
  sources: [attention.cpp]
  defines: {BUG_WRONG_PIPE: 1}
