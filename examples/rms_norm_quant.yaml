hardware: ascend-910b2
kernel:
  type: rms_norm_quant.py:RmsNormQuant
  rows: 96
  hidden: 4096
