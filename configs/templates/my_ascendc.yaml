# A small Ascend C kernel to make your own: a C++ file, and its config. It needs clang
format: 1
hardware: ascend-910b2

kernel:
  type: ascendc                 # running this config compiles and runs the C++, with your rights
  sources: [my_ascendc.cpp]
  defines: {TILE: 4096}         # as with -D
  argv: [8, 65536]              # for its main: the blocks, and the elements in each
