# One vector core reads 1 MiB from another NPU, 4 KiB at a time
format: 1
hardware: ascend-910b2

kernel:
  type: remote_read.py:RemoteRead
  length_bytes: 1048576
