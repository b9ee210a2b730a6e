# The attention block of a DeepSeek-V3.2 layer in one run: prolog, indexer, sparse attention and output projections
#
# Left out: the RMSNorm before the block, the residual add after it, all communication between ranks, and the MoE
# that follows. Of the indexer: the new token's key (its projection, LayerNorm and store), RoPE, the Hadamard rotation
# and the quantisation. The weights and the indexer's cache are bf16, where the model's own are fp8.
# The prolog does not output its compressed query, so index_q gets a generated one.
# Generated inputs put each new token in a random row of the cache.
#
# For another size: --set 'kernels.*.batch=32' --set 'kernels.*.m=32'
#                   --set kernels.prolog.cache_len=32768 --set 'kernels.*.kv_len=32768'
format: 1
hardware: ascend-910b2

kernels:
  - name: prolog
    type: mla_prolog
    model: deepseek-v3.2
    dtype: bf16
    batch: &batch 8
    cache_len: &keys 4096
    schedule: {style: fused}

  - name: index_q              # the indexer's queries: 64 heads x 128
    type: matmul
    dtype: bf16
    m: *batch
    k: 1536
    n: 8192
    layout_b: nz
    schedule: {tile_m: 32, tile_n: 352, l0_k: 32}   # a tile for each core

  - name: index_weights        # a weight for each of its heads
    type: matmul
    dtype: bf16
    m: *batch
    k: 7168
    n: 64
    layout_b: nz
    schedule: {tile_m: 32, tile_n: 16}
    from: {a: prolog.x}

  - name: indexer
    type: lightning_indexer
    model: deepseek-v3.2
    dtype: bf16
    batch: *batch
    kv_len: *keys
    from: {q: index_q.c, weights: index_weights.c}

  - name: attention
    type: sparse_mla
    model: deepseek-v3.2
    dtype: bf16
    batch: *batch
    kv_len: *keys
    from:
      q: prolog.q
      q_rope: prolog.q_rope
      kv_cache: prolog.kv_cache
      rope_cache: prolog.rope_cache
      block_table: indexer.block_table
      indices: indexer.indices

  - name: values               # W_uv turns each head's latent into its value
    type: matmul
    dtype: bf16
    heads: 128
    m: *batch
    k: 512
    n: 128
    from: {a: attention.o}

  - name: output               # W_o
    type: matmul
    dtype: bf16
    m: *batch
    k: 16384                   # 128 heads x 128
    n: 7168
    layout_b: nz
    schedule: {tile_m: 32, tile_n: 304, l0_k: 32}   # a tile for each core
    from: {a: values.c}
