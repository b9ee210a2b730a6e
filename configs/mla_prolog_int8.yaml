# MLA prolog with int8 projections, NZ weights and an NZ cache, in two passes of 32 tokens
format: 1
hardware: ascend-910b2

kernel:
  type: mla_prolog
  dtype: bf16
  batch: 32
  q_len: 2
  cache_len: 256
  cache_mode: pa_nz
  weight_layout: nz
  quant: all             # w_dq, w_uq_qr and w_dkv_kr are int8, each with one scale per column
  smooth: true           # multiplies by smooth_cq before quantising for w_uq_qr
  schedule:
    tile_batch: 32
    tile_q: 1
