# Timings of sparse attention and its indexer that others published from real chips. points.py explains the keys.
format: 1
series:

- group: tilelang_indexer
  timed: CANN LightningIndexer
  measured_by: tile-ai
  source: "tile-ai/tilelang-ascend pull request 1476: the description"
  licence: MIT
  method: msprof device time
  note: "The operator's version, the mask and the page size are not stated. Rows 02 and 06 have dense keys, and the lengths of 04 may differ"
  use: check
  schedule: related
  hardware: ascend-910b3
  kernel: {type: lightning_indexer, dtype: fp16, mask: none}
  points:
  - {id: tilelang_indexer-02, time_us: 75.86, kernel: {batch: 16, q_len: 5, kv_len: 3072, heads: 64}}
  - {id: tilelang_indexer-04, time_us: 20.72, kernel: {batch: 2, q_len: 1, kv_len: 2048, heads: 8}}
  - {id: tilelang_indexer-06, time_us: 42.42, kernel: {batch: 8, q_len: 5, kv_len: 3072, heads: 24}}
  - {id: tilelang_indexer-08, time_us: 30.08, kernel: {dtype: bf16, batch: 20, q_len: 3, kv_len: 512, heads: 64, top_k: 315}}

- group: tilelang_sfa
  timed: Ascend C sparse flash attention
  measured_by: tile-ai
  source: "tile-ai/tilelang-ascend@95acbd7f7283:examples/sparse_flash_attention/bench_sfa/README.md"
  licence: MIT
  method: unstated
  note: "The operator's version and the kind of A3 are not stated. The type and the page size are those of its script"
  use: check
  schedule: related
  hardware: ascend-910c
  kernel: {type: sparse_mla, dtype: bf16, heads: 128, top_k: 2048}
  points:
  - {id: tilelang_sfa-01, time_us: 98.0, kernel: {batch: 1, kv_len: 2560}}
  left_out:
  - reason: the same work in a larger pool of pages, which took 99 and 100 us
    ids: [tilelang_sfa-03, tilelang_sfa-05]
