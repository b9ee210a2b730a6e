# The attention block of a DeepSeek-V3 layer in one run: prolog, decode and the two output projections
#
# Left out: the RMSNorm before the block, the residual add after it, all communication between ranks, and the MoE
# that follows. The weights are bf16, where the model's own are fp8.
# Generated inputs put each new token in a random row of the cache; examples/deepseek_layer.py gives real ones.
#
# For another size: --set 'kernels.*.batch=32' --set 'kernels.*.m=32'
#                   --set kernels.prolog.cache_len=8192 --set kernels.decode.kv_len=8192
format: 1
hardware: ascend-910b2

kernels:
  - name: prolog
    type: mla_prolog
    model: deepseek-v3
    dtype: bf16
    batch: &batch 8
    cache_len: &keys 2048
    schedule: {style: fused}

  - name: decode
    type: mla_decode
    model: deepseek-v3
    dtype: bf16
    batch: *batch
    kv_len: *keys
    from: {q: prolog.q, q_rope: prolog.q_rope, kv_cache: prolog.kv_cache, rope_cache: prolog.rope_cache}

  - name: values               # W_uv turns each head's latent into its value
    type: matmul
    dtype: bf16
    heads: 128
    m: *batch
    k: 512
    n: 128
    from: {a: decode.o}

  - name: output               # W_o
    type: matmul
    dtype: bf16
    m: *batch
    k: 16384                   # 128 heads x 128
    n: 7168
    layout_b: nz
    schedule: {tile_m: 32, tile_n: 304, l0_k: 32}   # a tile for each core
    from: {a: values.c}
