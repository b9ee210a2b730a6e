# MLA decode: 16 heads (one rank of 8) and a ragged batch, whose long sequences are split
format: 1
hardware: ascend-910b2

kernel:
  type: mla_decode
  dtype: fp16
  kv_len: [8192, 5000, 1300, 0]   # a sequence with no keys gives zeros
  heads: 16
