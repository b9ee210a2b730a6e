# Attention timings that others published from Hopper GPUs. points.py explains the keys.
format: 1
series:

- group: fa3-ablation
  timed: "FlashAttention-3 (July 2024)"
  measured_by: "Shah, Bikshandi, Zhang, Thakkar, Ramani and Dao"
  source: "arXiv:2407.08608:Table 2"
  licence: "Figures quoted from the paper"
  method: published-mean
  note: "The row without pipelining runs as fmha_warp_specialized"
  use: check
  schedule: same
  hardware: h100-sxm
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: separate, head_dim: 128, dtype: fp16, mask: none}
  points:
  - {id: fa3-ablation-h100-01, time_us: 3538.0, kernel: {batch: 4, q_len: 8448, kv_len: 8448, heads: 16, kv_heads: 16}, pair: fa3 without pipelining, shorter: {keys: ["heads", "kv_heads"], divisors: [16, 8]}}
  - {id: fa3-ablation-h100-02, time_us: 4021.0, kernel: {batch: 4, q_len: 8448, kv_len: 8448, heads: 16, kv_heads: 16, schedule.style: fmha_warp_specialized}, pair: fa3 without pipelining, shorter: {keys: ["heads", "kv_heads"], divisors: [16, 8]}}
  left_out:
  - {reason: No schedule here is without warp specialisation, ids: [fa3-ablation-h100-03]}

- group: fa3-decode
  timed: "vLLM 0.24.0 FlashAttention-3"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/attention/vllm/0.24.0/generation_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Includes the cache write. The page size is assumed, and our split is our own"
  use: fit
  schedule: related
  hardware: h100-sxm
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: paged, page_size: 64, dtype: bf16}
  points:
  - {id: fa3-decode-h100-01, time_us: 11.69, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 128, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [4096, 4096]}
  - {id: fa3-decode-h100-04, time_us: 41.15, kernel: {batch: 1, q_len: 1, kv_len: 16384, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [4096, 4096]}
  - {id: fa3-decode-h100-07, time_us: 211.53, kernel: {batch: 4, q_len: 1, kv_len: 32768, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [16384, 16384]}
  - {id: fa3-decode-h100-10, time_us: 36.1, kernel: {batch: 16, q_len: 1, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [65536, 65536]}
  - {id: fa3-decode-h100-13, time_us: 688.63, kernel: {batch: 32, q_len: 1, kv_len: 16384, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [131072, 131072], long: true}
  - {id: fa3-decode-h100-16, time_us: 190.48, kernel: {batch: 128, q_len: 1, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [524288, 524288]}
  - {id: fa3-decode-h100-19, time_us: 402.47, kernel: {batch: 512, q_len: 1, kv_len: 512, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [2097152, 2097152], long: true}
  - {id: fa3-decode-h100-22, time_us: 17.08, l2: warm, kernel: {batch: 8, q_len: 1, kv_len: 4096, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [4096, 4096]}
  - {id: fa3-decode-h100-25, time_us: 17.14, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 8192, heads: 64, kv_heads: 4, head_dim: 128, mask: causal}, pass_bytes: [2048, 2048]}
  - {id: fa3-decode-h100-28, time_us: 189.33, kernel: {batch: 256, q_len: 1, kv_len: 4096, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [131072, 131072]}
  - {id: fa3-decode-h100-31, time_us: 19.01, l2: warm, kernel: {batch: 8, q_len: 1, kv_len: 2048, heads: 64, kv_heads: 8, head_dim: 64, mask: causal}, pass_bytes: [16384, 16384]}
  - {id: fa3-decode-h100-34, time_us: 14.52, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 8, head_dim: 64, mask: sliding_window, window: 128}, pass_bytes: [2048, 2048]}

- group: fa3-decode
  timed: "vLLM 0.24.0 FlashAttention-3"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/attention/vllm/0.24.0/generation_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Includes the cache write. The page size is assumed, and our split is our own"
  use: check
  schedule: related
  hardware: h100-sxm
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: paged, page_size: 64, dtype: bf16}
  points:
  - {id: fa3-decode-h100-02, time_us: 13.58, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [4096, 4096]}
  - {id: fa3-decode-h100-05, time_us: 117.14, kernel: {batch: 1, q_len: 1, kv_len: 65536, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [4096, 4096]}
  - {id: fa3-decode-h100-08, time_us: 15.15, l2: warm, kernel: {batch: 8, q_len: 1, kv_len: 512, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [32768, 32768]}
  - {id: fa3-decode-h100-11, time_us: 113.43, kernel: {batch: 16, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [65536, 65536]}
  - {id: fa3-decode-h100-14, time_us: 46.11, kernel: {batch: 64, q_len: 1, kv_len: 256, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [262144, 262144]}
  - {id: fa3-decode-h100-17, time_us: 689.79, kernel: {batch: 128, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [524288, 524288], long: true}
  - {id: fa3-decode-h100-20, time_us: 400.07, kernel: {batch: 1024, q_len: 1, kv_len: 256, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [4194304, 4194304], long: true}
  - {id: fa3-decode-h100-23, time_us: 16.38, l2: warm, kernel: {batch: 32, q_len: 1, kv_len: 1024, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [16384, 16384]}
  - {id: fa3-decode-h100-26, time_us: 36.64, kernel: {batch: 8, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 4, head_dim: 128, mask: causal}, pass_bytes: [16384, 16384]}
  - {id: fa3-decode-h100-29, time_us: 32.43, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 65536, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [512, 512]}
  - {id: fa3-decode-h100-32, time_us: 100.93, kernel: {batch: 32, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 8, head_dim: 64, mask: causal}, pass_bytes: [65536, 65536]}
  - {id: fa3-decode-h100-35, time_us: 20.63, l2: warm, kernel: {batch: 32, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 8, head_dim: 64, mask: sliding_window, window: 128}, pass_bytes: [65536, 65536]}

- group: fa3-decode
  timed: "vLLM 0.24.0 FlashAttention-3"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h200_sxm/attention/vllm/0.24.0/generation_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Includes the cache write. The page size is assumed, and our split is our own"
  use: check
  schedule: related
  hardware: h200-sxm
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: paged, page_size: 64, dtype: bf16}
  points:
  - {id: fa3-decode-h200-01, time_us: 11.74, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 128, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [4096, 4096]}
  - {id: fa3-decode-h200-02, time_us: 13.65, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [4096, 4096]}
  - {id: fa3-decode-h200-04, time_us: 33.54, kernel: {batch: 1, q_len: 1, kv_len: 16384, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [4096, 4096]}
  - {id: fa3-decode-h200-05, time_us: 84.33, kernel: {batch: 1, q_len: 1, kv_len: 65536, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [4096, 4096]}
  - {id: fa3-decode-h200-07, time_us: 140.99, kernel: {batch: 4, q_len: 1, kv_len: 32768, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [16384, 16384]}
  - {id: fa3-decode-h200-08, time_us: 15.61, l2: warm, kernel: {batch: 8, q_len: 1, kv_len: 512, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [32768, 32768]}
  - {id: fa3-decode-h200-10, time_us: 31.39, kernel: {batch: 16, q_len: 1, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [65536, 65536]}
  - {id: fa3-decode-h200-11, time_us: 82.26, kernel: {batch: 16, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [65536, 65536]}
  - {id: fa3-decode-h200-13, time_us: 494.01, kernel: {batch: 32, q_len: 1, kv_len: 16384, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [131072, 131072], long: true}
  - {id: fa3-decode-h200-14, time_us: 38.41, kernel: {batch: 64, q_len: 1, kv_len: 256, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [262144, 262144]}
  - {id: fa3-decode-h200-16, time_us: 148.61, kernel: {batch: 128, q_len: 1, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [524288, 524288]}
  - {id: fa3-decode-h200-17, time_us: 492.62, kernel: {batch: 128, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [524288, 524288], long: true}
  - {id: fa3-decode-h200-19, time_us: 318.37, kernel: {batch: 512, q_len: 1, kv_len: 512, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [2097152, 2097152]}
  - {id: fa3-decode-h200-20, time_us: 326.51, kernel: {batch: 1024, q_len: 1, kv_len: 256, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [4194304, 4194304]}
  - {id: fa3-decode-h200-22, time_us: 16.35, l2: warm, kernel: {batch: 8, q_len: 1, kv_len: 4096, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [4096, 4096]}
  - {id: fa3-decode-h200-23, time_us: 16.45, l2: warm, kernel: {batch: 32, q_len: 1, kv_len: 1024, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [16384, 16384]}
  - {id: fa3-decode-h200-25, time_us: 17.1, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 8192, heads: 64, kv_heads: 4, head_dim: 128, mask: causal}, pass_bytes: [2048, 2048]}
  - {id: fa3-decode-h200-26, time_us: 30.3, kernel: {batch: 8, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 4, head_dim: 128, mask: causal}, pass_bytes: [16384, 16384]}
  - {id: fa3-decode-h200-28, time_us: 140.38, kernel: {batch: 256, q_len: 1, kv_len: 4096, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [131072, 131072]}
  - {id: fa3-decode-h200-29, time_us: 31.37, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 65536, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [512, 512]}
  - {id: fa3-decode-h200-31, time_us: 18.67, l2: warm, kernel: {batch: 8, q_len: 1, kv_len: 2048, heads: 64, kv_heads: 8, head_dim: 64, mask: causal}, pass_bytes: [16384, 16384]}
  - {id: fa3-decode-h200-32, time_us: 77.66, kernel: {batch: 32, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 8, head_dim: 64, mask: causal}, pass_bytes: [65536, 65536]}
  - {id: fa3-decode-h200-34, time_us: 14.77, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 8, head_dim: 64, mask: sliding_window, window: 128}, pass_bytes: [2048, 2048]}
  - {id: fa3-decode-h200-35, time_us: 20.62, l2: warm, kernel: {batch: 32, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 8, head_dim: 64, mask: sliding_window, window: 128}, pass_bytes: [65536, 65536]}

- group: fa3-dense
  timed: "vLLM 0.24.0 FlashAttention-3"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/encoder_attention/vllm/0.24.0/encoder_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-attention
  use: fit
  schedule: same
  hardware: h100-sxm
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: separate, dtype: bf16, mask: none}
  points:
  - {id: fa3-dense-h100-01, time_us: 15.99, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 64}}
  - {id: fa3-dense-h100-04, time_us: 2101.44, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 16, kv_heads: 16, head_dim: 64}, long: true}
  - {id: fa3-dense-h100-07, time_us: 594.62, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 8, kv_heads: 8, head_dim: 64}, long: true}
  - {id: fa3-dense-h100-10, time_us: 17.72, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 80}}
  - {id: fa3-dense-h100-13, time_us: 2561.91, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 16, kv_heads: 16, head_dim: 80}, long: true}
  - {id: fa3-dense-h100-16, time_us: 770.98, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 8, kv_heads: 8, head_dim: 80}, long: true}
  - {id: fa3-dense-h100-19, time_us: 340.94, l2: warm, kernel: {batch: 1, q_len: 5184, kv_len: 5184, heads: 16, kv_heads: 16, head_dim: 72}, long: true}

- group: fa3-dense
  timed: "vLLM 0.24.0 FlashAttention-3"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/encoder_attention/vllm/0.24.0/encoder_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-attention
  use: check
  schedule: same
  hardware: h100-sxm
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: separate, dtype: bf16, mask: none}
  points:
  - {id: fa3-dense-h100-02, time_us: 34.36, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 64}}
  - {id: fa3-dense-h100-05, time_us: 39.5, l2: warm, kernel: {batch: 8, q_len: 576, kv_len: 576, heads: 16, kv_heads: 16, head_dim: 64}}
  - {id: fa3-dense-h100-08, time_us: 357.85, kernel: {batch: 32, q_len: 1024, kv_len: 1024, heads: 12, kv_heads: 12, head_dim: 64}, long: true}
  - {id: fa3-dense-h100-11, time_us: 43.31, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 80}}
  - {id: fa3-dense-h100-14, time_us: 45.37, l2: warm, kernel: {batch: 8, q_len: 576, kv_len: 576, heads: 16, kv_heads: 16, head_dim: 80}}
  - {id: fa3-dense-h100-17, time_us: 407.14, kernel: {batch: 32, q_len: 1024, kv_len: 1024, heads: 12, kv_heads: 12, head_dim: 80}, long: true}
  - {id: fa3-dense-h100-20, time_us: 94.72, l2: warm, kernel: {batch: 4, q_len: 1296, kv_len: 1296, heads: 16, kv_heads: 16, head_dim: 72}}

- group: fa3-dense
  timed: "vLLM 0.24.0 FlashAttention-3"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h200_sxm/encoder_attention/vllm/0.24.0/encoder_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-attention
  use: check
  schedule: same
  hardware: h200-sxm
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: separate, dtype: bf16, mask: none}
  points:
  - {id: fa3-dense-h200-01, time_us: 16.17, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 64}}
  - {id: fa3-dense-h200-02, time_us: 36.19, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 64}}
  - {id: fa3-dense-h200-04, time_us: 2219.14, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 16, kv_heads: 16, head_dim: 64}, long: true}
  - {id: fa3-dense-h200-05, time_us: 38.95, l2: warm, kernel: {batch: 8, q_len: 576, kv_len: 576, heads: 16, kv_heads: 16, head_dim: 64}}
  - {id: fa3-dense-h200-07, time_us: 625.82, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 8, kv_heads: 8, head_dim: 64}, long: true}
  - {id: fa3-dense-h200-08, time_us: 343.18, kernel: {batch: 32, q_len: 1024, kv_len: 1024, heads: 12, kv_heads: 12, head_dim: 64}}
  - {id: fa3-dense-h200-10, time_us: 17.46, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 80}}
  - {id: fa3-dense-h200-11, time_us: 42.94, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 80}}
  - {id: fa3-dense-h200-13, time_us: 2587.23, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 16, kv_heads: 16, head_dim: 80}, long: true}
  - {id: fa3-dense-h200-14, time_us: 44.06, l2: warm, kernel: {batch: 8, q_len: 576, kv_len: 576, heads: 16, kv_heads: 16, head_dim: 80}}
  - {id: fa3-dense-h200-16, time_us: 673.71, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 8, kv_heads: 8, head_dim: 80}, long: true}
  - {id: fa3-dense-h200-17, time_us: 398.09, kernel: {batch: 32, q_len: 1024, kv_len: 1024, heads: 12, kv_heads: 12, head_dim: 80}, long: true}
  - {id: fa3-dense-h200-19, time_us: 324.65, l2: warm, kernel: {batch: 1, q_len: 5184, kv_len: 5184, heads: 16, kv_heads: 16, head_dim: 72}}
  - {id: fa3-dense-h200-20, time_us: 94.59, l2: warm, kernel: {batch: 4, q_len: 1296, kv_len: 1296, heads: 16, kv_heads: 16, head_dim: 72}}

- group: fa3-ncu
  timed: "FlashAttention-3"
  measured_by: "The FlashGPU-Sim authors"
  source: "FlashGPU-Sim/FlashGPU-Sim@5aa758cbd205:tests/baselines/fa3-sass-ccd2-20260914/results.csv"
  licence: "BSD-style, according to a secondary source"
  method: ncu-kernel-1500mhz
  note: "Kernel time at 1500 MHz, with a cold cache"
  use: fit
  schedule: same
  hardware: {base: h100-sxm, clock_mhz: 1500}
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: separate, dtype: fp16}
  points:
  - {id: fa3-ncu-h100-01, time_us: 119.39, kernel: {batch: 16, q_len: 512, kv_len: 512, heads: 32, kv_heads: 32, head_dim: 64, mask: none}}
  - {id: fa3-ncu-h100-02, time_us: 88.16, kernel: {batch: 16, q_len: 512, kv_len: 512, heads: 32, kv_heads: 32, head_dim: 64, mask: causal}}
  - {id: fa3-ncu-h100-04, time_us: 65.31, kernel: {batch: 16, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 128, mask: causal}}
  - {id: fa3-ncu-h100-05, time_us: 465.92, kernel: {batch: 64, q_len: 512, kv_len: 512, heads: 32, kv_heads: 32, head_dim: 64, mask: none}}
  - {id: fa3-ncu-h100-07, time_us: 268.26, kernel: {batch: 64, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 128, mask: none}}
  - {id: fa3-ncu-h100-08, time_us: 244.06, kernel: {batch: 64, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 128, mask: causal}}
  - {id: fa3-ncu-h100-10, time_us: 515.3, kernel: {batch: 32, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 32, head_dim: 64, mask: causal}}
  - {id: fa3-ncu-h100-11, time_us: 457.6, kernel: {batch: 32, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 128, mask: none}}
  - {id: fa3-ncu-h100-13, time_us: 1240.0, kernel: {batch: 16, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 32, head_dim: 64, mask: none}}
  - {id: fa3-ncu-h100-14, time_us: 734.4, kernel: {batch: 16, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 32, head_dim: 64, mask: causal}}
  - {id: fa3-ncu-h100-16, time_us: 470.14, kernel: {batch: 16, q_len: 2048, kv_len: 2048, heads: 16, kv_heads: 16, head_dim: 128, mask: causal}}
  - {id: fa3-ncu-h100-17, time_us: 2350.0, kernel: {batch: 8, q_len: 4096, kv_len: 4096, heads: 32, kv_heads: 32, head_dim: 64, mask: none}}
  - {id: fa3-ncu-h100-19, time_us: 1610.0, kernel: {batch: 8, q_len: 4096, kv_len: 4096, heads: 16, kv_heads: 16, head_dim: 128, mask: none}}
  - {id: fa3-ncu-h100-20, time_us: 841.18, kernel: {batch: 8, q_len: 4096, kv_len: 4096, heads: 16, kv_heads: 16, head_dim: 128, mask: causal}}
  - {id: fa3-ncu-h100-22, time_us: 2330.0, kernel: {batch: 4, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 32, head_dim: 64, mask: causal}}
  - {id: fa3-ncu-h100-23, time_us: 3110.0, kernel: {batch: 4, q_len: 8192, kv_len: 8192, heads: 16, kv_heads: 16, head_dim: 128, mask: none}}

- group: fa3-paper
  timed: "FlashAttention-3 (July 2024)"
  measured_by: "Shah, Bikshandi, Zhang, Thakkar, Ramani and Dao"
  source: "Dao-AILab/flash-attention@7ef24848cf2f:assets/flash3_fp16_fwd.png"
  licence: "BSD-3-Clause"
  method: from-published-tflops
  note: "Times follow from the printed TFLOPS. The clock was set to 1830 MHz, which the power limit does not sustain"
  use: fit
  schedule: same
  hardware: h100-sxm
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: separate, dtype: fp16}
  points:
  - {id: fa3-paper-h100-01, time_us: 206.36, kernel: {batch: 32, q_len: 512, kv_len: 512, heads: 32, kv_heads: 32, head_dim: 64, mask: none}, long: true}
  - {id: fa3-paper-h100-04, time_us: 1154.95, kernel: {batch: 4, q_len: 4096, kv_len: 4096, heads: 32, kv_heads: 32, head_dim: 64, mask: none}, long: true}
  - {id: fa3-paper-h100-07, time_us: 174.41, kernel: {batch: 32, q_len: 512, kv_len: 512, heads: 32, kv_heads: 32, head_dim: 64, mask: causal}, long: true}
  - {id: fa3-paper-h100-10, time_us: 654.47, kernel: {batch: 4, q_len: 4096, kv_len: 4096, heads: 32, kv_heads: 32, head_dim: 64, mask: causal}, long: true}
  - {id: fa3-paper-h100-13, time_us: 147.15, kernel: {batch: 32, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 128, mask: none}}
  - {id: fa3-paper-h100-16, time_us: 861.69, kernel: {batch: 4, q_len: 4096, kv_len: 4096, heads: 16, kv_heads: 16, head_dim: 128, mask: none}, long: true}
  - {id: fa3-paper-h100-19, time_us: 117.67, kernel: {batch: 32, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 128, mask: causal}}
  - {id: fa3-paper-h100-22, time_us: 474.75, kernel: {batch: 4, q_len: 4096, kv_len: 4096, heads: 16, kv_heads: 16, head_dim: 128, mask: causal}, long: true}
  - {id: fa3-paper-h100-25, time_us: 142.57, kernel: {batch: 32, q_len: 512, kv_len: 512, heads: 8, kv_heads: 8, head_dim: 256, mask: none}}
  - {id: fa3-paper-h100-28, time_us: 1473.88, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 8, kv_heads: 8, head_dim: 256, mask: none}, long: true}
  - {id: fa3-paper-h100-31, time_us: 160.94, kernel: {batch: 16, q_len: 1024, kv_len: 1024, heads: 8, kv_heads: 8, head_dim: 256, mask: causal}}
  - {id: fa3-paper-h100-34, time_us: 875.41, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 8, kv_heads: 8, head_dim: 256, mask: causal}, long: true}

- group: fa3-paper
  timed: "FlashAttention-3 (July 2024)"
  measured_by: "Shah, Bikshandi, Zhang, Thakkar, Ramani and Dao"
  source: "Dao-AILab/flash-attention@7ef24848cf2f:assets/flash3_fp16_fwd.png"
  licence: "BSD-3-Clause"
  method: from-published-tflops
  note: "Times follow from the printed TFLOPS. The clock was set to 1830 MHz, which the power limit does not sustain"
  use: check
  schedule: same
  hardware: h100-sxm
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: separate, dtype: fp16}
  points:
  - {id: fa3-paper-h100-02, time_us: 350.61, kernel: {batch: 16, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 32, head_dim: 64, mask: none}}
  - {id: fa3-paper-h100-05, time_us: 2216.76, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 32, head_dim: 64, mask: none}, long: true}
  - {id: fa3-paper-h100-08, time_us: 259.32, kernel: {batch: 16, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 32, head_dim: 64, mask: causal}}
  - {id: fa3-paper-h100-11, time_us: 1195.12, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 32, head_dim: 64, mask: causal}, long: true}
  - {id: fa3-paper-h100-14, time_us: 243.25, kernel: {batch: 16, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 128, mask: none}}
  - {id: fa3-paper-h100-17, time_us: 1702.03, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 16, kv_heads: 16, head_dim: 128, mask: none}, long: true}
  - {id: fa3-paper-h100-20, time_us: 162.46, kernel: {batch: 16, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 128, mask: causal}}
  - {id: fa3-paper-h100-23, time_us: 913.22, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 16, kv_heads: 16, head_dim: 128, mask: causal}, long: true}
  - {id: fa3-paper-h100-26, time_us: 388.79, kernel: {batch: 8, q_len: 2048, kv_len: 2048, heads: 8, kv_heads: 8, head_dim: 256, mask: none}, long: true}
  - {id: fa3-paper-h100-29, time_us: 2908.76, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 8, kv_heads: 8, head_dim: 256, mask: none}, long: true}
  - {id: fa3-paper-h100-32, time_us: 255.94, kernel: {batch: 8, q_len: 2048, kv_len: 2048, heads: 8, kv_heads: 8, head_dim: 256, mask: causal}}
  - {id: fa3-paper-h100-35, time_us: 1712.63, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 8, kv_heads: 8, head_dim: 256, mask: causal}, long: true}

- group: fa3-prefill
  timed: "vLLM 0.24.0 FlashAttention-3"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/attention/vllm/0.24.0/context_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Includes the cache write. The page size is assumed"
  use: fit
  schedule: same
  hardware: h100-sxm
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: paged, page_size: 64, dtype: bf16}
  points:
  - {id: fa3-prefill-h100-01, time_us: 15.35, l2: warm, kernel: {batch: 1, q_len: 128, kv_len: 128, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [524288, 524288]}
  - {id: fa3-prefill-h100-04, time_us: 35.52, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [4194304, 4194304]}
  - {id: fa3-prefill-h100-07, time_us: 912.22, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [33554432, 33554432], long: true}
  - {id: fa3-prefill-h100-10, time_us: 315.1, kernel: {batch: 4, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [33554432, 33554432], long: true}
  - {id: fa3-prefill-h100-13, time_us: 428.78, kernel: {batch: 16, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [67108864, 67108864], long: true}
  - {id: fa3-prefill-h100-16, time_us: 1668.86, kernel: {batch: 64, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [268435456, 268435456], long: true}
  - {id: fa3-prefill-h100-19, time_us: 859.96, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [8388608, 8388608], long: true}
  - {id: fa3-prefill-h100-22, time_us: 584.58, kernel: {batch: 2, q_len: 3072, kv_len: 3072, heads: 64, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [25165824, 25165824], long: true}
  - {id: fa3-prefill-h100-25, time_us: 1200.14, kernel: {batch: 2, q_len: 6144, kv_len: 6144, heads: 32, kv_heads: 32, head_dim: 128, mask: causal}, pass_bytes: [201326592, 201326592], long: true}
  - {id: fa3-prefill-h100-28, time_us: 713.1, kernel: {batch: 1, q_len: 10240, kv_len: 10240, heads: 16, kv_heads: 2, head_dim: 128, mask: causal}, pass_bytes: [10485760, 10485760], long: true}
  - {id: fa3-prefill-h100-31, time_us: 1135.21, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 64, kv_heads: 8, head_dim: 64, mask: causal}, pass_bytes: [16777216, 16777216], long: true}
  - {id: fa3-prefill-h100-34, time_us: 4263.11, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 64, kv_heads: 8, head_dim: 64, mask: causal}, pass_bytes: [33554432, 33554432], long: true}
  - {id: fa3-prefill-h100-37, time_us: 386.81, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 64, kv_heads: 8, head_dim: 64, mask: sliding_window, window: 128}, pass_bytes: [33554432, 33554432], long: true}

- group: fa3-prefill
  timed: "vLLM 0.24.0 FlashAttention-3"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/attention/vllm/0.24.0/context_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Includes the cache write. The page size is assumed"
  use: check
  schedule: same
  hardware: h100-sxm
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: paged, page_size: 64, dtype: bf16}
  points:
  - {id: fa3-prefill-h100-02, time_us: 17.66, l2: warm, kernel: {batch: 1, q_len: 256, kv_len: 256, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [1048576, 1048576]}
  - {id: fa3-prefill-h100-05, time_us: 89.0, l2: warm, kernel: {batch: 1, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [8388608, 8388608]}
  - {id: fa3-prefill-h100-08, time_us: 3310.38, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [67108864, 67108864], long: true}
  - {id: fa3-prefill-h100-11, time_us: 3591.72, kernel: {batch: 4, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [134217728, 134217728], long: true}
  - {id: fa3-prefill-h100-14, time_us: 4000.39, kernel: {batch: 16, q_len: 4096, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [268435456, 268435456], long: true}
  - {id: fa3-prefill-h100-17, time_us: 25.3, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [524288, 524288]}
  - {id: fa3-prefill-h100-20, time_us: 160.22, kernel: {batch: 8, q_len: 2048, kv_len: 2048, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [8388608, 8388608]}
  - {id: fa3-prefill-h100-23, time_us: 4138.9, kernel: {batch: 1, q_len: 12288, kv_len: 12288, heads: 64, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [50331648, 50331648], long: true}
  - {id: fa3-prefill-h100-26, time_us: 171.09, kernel: {batch: 8, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 128, mask: causal}, pass_bytes: [67108864, 67108864]}
  - {id: fa3-prefill-h100-29, time_us: 25.35, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 64, kv_heads: 8, head_dim: 64, mask: causal}, pass_bytes: [1048576, 1048576]}
  - {id: fa3-prefill-h100-32, time_us: 272.13, kernel: {batch: 8, q_len: 1024, kv_len: 1024, heads: 64, kv_heads: 8, head_dim: 64, mask: causal}, pass_bytes: [16777216, 16777216]}
  - {id: fa3-prefill-h100-35, time_us: 30.43, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 64, kv_heads: 8, head_dim: 64, mask: sliding_window, window: 128}, pass_bytes: [2097152, 2097152]}
  - {id: fa3-prefill-h100-38, time_us: 380.37, kernel: {batch: 8, q_len: 2048, kv_len: 2048, heads: 64, kv_heads: 8, head_dim: 64, mask: sliding_window, window: 128}, pass_bytes: [33554432, 33554432], long: true}

- group: fa3-prefill
  timed: "vLLM 0.24.0 FlashAttention-3"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h200_sxm/attention/vllm/0.24.0/context_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Includes the cache write. The page size is assumed"
  use: check
  schedule: same
  hardware: h200-sxm
  kernel: {type: flash_attention, schedule.style: fa3, kv_layout: paged, page_size: 64, dtype: bf16}
  points:
  - {id: fa3-prefill-h200-01, time_us: 15.24, l2: warm, kernel: {batch: 1, q_len: 128, kv_len: 128, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [524288, 524288]}
  - {id: fa3-prefill-h200-02, time_us: 17.73, l2: warm, kernel: {batch: 1, q_len: 256, kv_len: 256, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [1048576, 1048576]}
  - {id: fa3-prefill-h200-04, time_us: 35.26, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [4194304, 4194304]}
  - {id: fa3-prefill-h200-05, time_us: 87.44, l2: warm, kernel: {batch: 1, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [8388608, 8388608]}
  - {id: fa3-prefill-h200-07, time_us: 938.28, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [33554432, 33554432], long: true}
  - {id: fa3-prefill-h200-08, time_us: 3370.83, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [67108864, 67108864], long: true}
  - {id: fa3-prefill-h200-10, time_us: 318.82, kernel: {batch: 4, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [33554432, 33554432]}
  - {id: fa3-prefill-h200-11, time_us: 3750.62, kernel: {batch: 4, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [134217728, 134217728], long: true}
  - {id: fa3-prefill-h200-13, time_us: 425.9, kernel: {batch: 16, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [67108864, 67108864], long: true}
  - {id: fa3-prefill-h200-14, time_us: 4010.33, kernel: {batch: 16, q_len: 4096, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [268435456, 268435456], long: true}
  - {id: fa3-prefill-h200-16, time_us: 1621.68, kernel: {batch: 64, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [268435456, 268435456], long: true}
  - {id: fa3-prefill-h200-17, time_us: 25.21, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [524288, 524288]}
  - {id: fa3-prefill-h200-19, time_us: 841.97, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [8388608, 8388608], long: true}
  - {id: fa3-prefill-h200-20, time_us: 160.68, kernel: {batch: 8, q_len: 2048, kv_len: 2048, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [8388608, 8388608]}
  - {id: fa3-prefill-h200-22, time_us: 576.66, kernel: {batch: 2, q_len: 3072, kv_len: 3072, heads: 64, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [25165824, 25165824], long: true}
  - {id: fa3-prefill-h200-23, time_us: 3874.64, kernel: {batch: 1, q_len: 12288, kv_len: 12288, heads: 64, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [50331648, 50331648], long: true}
  - {id: fa3-prefill-h200-25, time_us: 1149.06, kernel: {batch: 2, q_len: 6144, kv_len: 6144, heads: 32, kv_heads: 32, head_dim: 128, mask: causal}, pass_bytes: [201326592, 201326592], long: true}
  - {id: fa3-prefill-h200-26, time_us: 155.57, kernel: {batch: 8, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 128, mask: causal}, pass_bytes: [67108864, 67108864]}
  - {id: fa3-prefill-h200-28, time_us: 765.58, kernel: {batch: 1, q_len: 10240, kv_len: 10240, heads: 16, kv_heads: 2, head_dim: 128, mask: causal}, pass_bytes: [10485760, 10485760], long: true}
  - {id: fa3-prefill-h200-29, time_us: 26.02, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 64, kv_heads: 8, head_dim: 64, mask: causal}, pass_bytes: [1048576, 1048576]}
  - {id: fa3-prefill-h200-31, time_us: 1157.91, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 64, kv_heads: 8, head_dim: 64, mask: causal}, pass_bytes: [16777216, 16777216], long: true}
  - {id: fa3-prefill-h200-32, time_us: 278.15, kernel: {batch: 8, q_len: 1024, kv_len: 1024, heads: 64, kv_heads: 8, head_dim: 64, mask: causal}, pass_bytes: [16777216, 16777216]}
  - {id: fa3-prefill-h200-34, time_us: 4346.52, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 64, kv_heads: 8, head_dim: 64, mask: causal}, pass_bytes: [33554432, 33554432], long: true}
  - {id: fa3-prefill-h200-35, time_us: 30.35, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 64, kv_heads: 8, head_dim: 64, mask: sliding_window, window: 128}, pass_bytes: [2097152, 2097152]}
  - {id: fa3-prefill-h200-37, time_us: 364.68, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 64, kv_heads: 8, head_dim: 64, mask: sliding_window, window: 128}, pass_bytes: [33554432, 33554432], long: true}
  - {id: fa3-prefill-h200-38, time_us: 359.76, kernel: {batch: 8, q_len: 2048, kv_len: 2048, heads: 64, kv_heads: 8, head_dim: 64, mask: sliding_window, window: 128}, pass_bytes: [33554432, 33554432], long: true}

- group: trtllm-decode
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/attention/trtllm/1.3.0rc20/generation_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Several kernels, not all of them XQA. Includes RoPE and the cache append"
  use: fit
  schedule: related
  hardware: h100-sxm
  kernel: {type: flash_attention, kv_layout: paged, page_size: 64, page_layout: hnd, dtype: bf16, mask: causal}
  points:
  - {id: trtllm-decode-h100-01, time_us: 11.06, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 128, heads: 32, kv_heads: 8, head_dim: 128}, pass_bytes: [12288, 12288]}
  - {id: trtllm-decode-h100-04, time_us: 39.57, kernel: {batch: 1, q_len: 1, kv_len: 16384, heads: 32, kv_heads: 8, head_dim: 128}, pass_bytes: [12288, 12288]}
  - {id: trtllm-decode-h100-07, time_us: 197.05, kernel: {batch: 4, q_len: 1, kv_len: 32768, heads: 32, kv_heads: 8, head_dim: 128}, pass_bytes: [49152, 49152]}
  - {id: trtllm-decode-h100-10, time_us: 48.33, kernel: {batch: 16, q_len: 1, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128}, pass_bytes: [196608, 196608]}
  - {id: trtllm-decode-h100-13, time_us: 711.85, kernel: {batch: 32, q_len: 1, kv_len: 16384, heads: 32, kv_heads: 8, head_dim: 128}, pass_bytes: [393216, 393216], long: true}
  - {id: trtllm-decode-h100-16, time_us: 190.13, kernel: {batch: 128, q_len: 1, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128}, pass_bytes: [1572864, 1572864]}
  - {id: trtllm-decode-h100-19, time_us: 369.93, kernel: {batch: 512, q_len: 1, kv_len: 512, heads: 32, kv_heads: 8, head_dim: 128}, pass_bytes: [6291456, 6291456], long: true}
  - {id: trtllm-decode-h100-22, time_us: 15.0, l2: warm, kernel: {batch: 8, q_len: 1, kv_len: 4096, heads: 8, kv_heads: 1, head_dim: 128}, pass_bytes: [20480, 20480]}
  - {id: trtllm-decode-h100-25, time_us: 18.22, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 8192, heads: 64, kv_heads: 4, head_dim: 128}, pass_bytes: [18432, 18432]}
  - {id: trtllm-decode-h100-28, time_us: 78.24, kernel: {batch: 1, q_len: 1, kv_len: 8192, heads: 32, kv_heads: 32, head_dim: 128}, pass_bytes: [24576, 24576]}
  - {id: trtllm-decode-h100-31, time_us: 195.61, kernel: {batch: 256, q_len: 1, kv_len: 4096, heads: 8, kv_heads: 1, head_dim: 128}, pass_bytes: [655360, 655360]}
  - {id: trtllm-decode-h100-34, time_us: 33.73, l2: warm, kernel: {batch: 8, q_len: 1, kv_len: 2048, heads: 64, kv_heads: 8, head_dim: 64, sinks: true}, pass_bytes: [81920, 81920]}
  - {id: trtllm-decode-h100-37, time_us: 22.1, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 4096, heads: 16, kv_heads: 8, head_dim: 256}, pass_bytes: [16384, 16384]}
  - {id: trtllm-decode-h100-40, time_us: 793.25, kernel: {batch: 128, q_len: 1, kv_len: 2048, heads: 16, kv_heads: 8, head_dim: 256}, pass_bytes: [2097152, 2097152], long: true}
  - {id: trtllm-decode-h100-43, time_us: 10.6, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, kv_dtype: fp8}, pass_bytes: [12288, 10240]}
  - {id: trtllm-decode-h100-46, time_us: 54.94, kernel: {batch: 32, q_len: 1, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, kv_dtype: fp8}, pass_bytes: [393216, 327680]}
  - {id: trtllm-decode-h100-49, time_us: 189.0, kernel: {batch: 512, q_len: 1, kv_len: 512, heads: 32, kv_heads: 8, head_dim: 128, kv_dtype: fp8}, pass_bytes: [6291456, 5242880], long: true}

- group: trtllm-decode
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/attention/trtllm/1.3.0rc20/generation_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Several kernels, not all of them XQA. Includes RoPE and the cache append"
  use: check
  schedule: related
  hardware: h100-sxm
  kernel: {type: flash_attention, kv_layout: paged, page_size: 64, page_layout: hnd, dtype: bf16}
  points:
  - {id: trtllm-decode-h100-02, time_us: 12.62, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [12288, 12288]}
  - {id: trtllm-decode-h100-05, time_us: 112.75, kernel: {batch: 1, q_len: 1, kv_len: 65536, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [12288, 12288]}
  - {id: trtllm-decode-h100-08, time_us: 18.85, l2: warm, kernel: {batch: 8, q_len: 1, kv_len: 512, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [98304, 98304]}
  - {id: trtllm-decode-h100-11, time_us: 105.46, kernel: {batch: 16, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [196608, 196608]}
  - {id: trtllm-decode-h100-14, time_us: 51.28, kernel: {batch: 64, q_len: 1, kv_len: 256, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [786432, 786432]}
  - {id: trtllm-decode-h100-17, time_us: 718.92, kernel: {batch: 128, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [1572864, 1572864], long: true}
  - {id: trtllm-decode-h100-20, time_us: 417.16, kernel: {batch: 1024, q_len: 1, kv_len: 256, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [12582912, 12582912], long: true}
  - {id: trtllm-decode-h100-23, time_us: 18.56, l2: warm, kernel: {batch: 32, q_len: 1, kv_len: 1024, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [81920, 81920]}
  - {id: trtllm-decode-h100-26, time_us: 44.06, kernel: {batch: 8, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 4, head_dim: 128, mask: causal}, pass_bytes: [147456, 147456]}
  - {id: trtllm-decode-h100-29, time_us: 181.93, kernel: {batch: 8, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 32, head_dim: 128, mask: causal}, pass_bytes: [196608, 196608]}
  - {id: trtllm-decode-h100-32, time_us: 27.39, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 65536, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [2560, 2560]}
  - {id: trtllm-decode-h100-35, time_us: 105.79, kernel: {batch: 32, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 8, head_dim: 64, mask: causal, sinks: true}, pass_bytes: [327680, 327680]}
  - {id: trtllm-decode-h100-38, time_us: 68.44, kernel: {batch: 8, q_len: 1, kv_len: 2048, heads: 16, kv_heads: 8, head_dim: 256, mask: causal}, pass_bytes: [131072, 131072]}
  - {id: trtllm-decode-h100-41, time_us: 11.76, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 8, head_dim: 64, mask: sliding_window, window: 128, sinks: true}, pass_bytes: [10240, 10240]}
  - {id: trtllm-decode-h100-44, time_us: 64.62, kernel: {batch: 1, q_len: 1, kv_len: 65536, heads: 32, kv_heads: 8, head_dim: 128, kv_dtype: fp8, mask: causal}, pass_bytes: [12288, 10240]}
  - {id: trtllm-decode-h100-47, time_us: 183.09, kernel: {batch: 64, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, kv_dtype: fp8, mask: causal}, pass_bytes: [786432, 655360]}

- group: trtllm-decode
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h200_sxm/attention/trtllm/1.3.0rc20/generation_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Several kernels, not all of them XQA. Includes RoPE and the cache append"
  use: check
  schedule: related
  hardware: h200-sxm
  kernel: {type: flash_attention, kv_layout: paged, page_size: 64, page_layout: hnd, dtype: bf16}
  points:
  - {id: trtllm-decode-h200-01, time_us: 11.06, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 128, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [12288, 12288]}
  - {id: trtllm-decode-h200-02, time_us: 12.88, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [12288, 12288]}
  - {id: trtllm-decode-h200-04, time_us: 33.87, kernel: {batch: 1, q_len: 1, kv_len: 16384, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [12288, 12288]}
  - {id: trtllm-decode-h200-05, time_us: 89.96, kernel: {batch: 1, q_len: 1, kv_len: 65536, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [12288, 12288]}
  - {id: trtllm-decode-h200-07, time_us: 151.26, kernel: {batch: 4, q_len: 1, kv_len: 32768, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [49152, 49152]}
  - {id: trtllm-decode-h200-08, time_us: 18.93, l2: warm, kernel: {batch: 8, q_len: 1, kv_len: 512, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [98304, 98304]}
  - {id: trtllm-decode-h200-10, time_us: 47.29, kernel: {batch: 16, q_len: 1, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [196608, 196608]}
  - {id: trtllm-decode-h200-11, time_us: 87.61, kernel: {batch: 16, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [196608, 196608]}
  - {id: trtllm-decode-h200-13, time_us: 493.01, kernel: {batch: 32, q_len: 1, kv_len: 16384, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [393216, 393216], long: true}
  - {id: trtllm-decode-h200-14, time_us: 50.97, kernel: {batch: 64, q_len: 1, kv_len: 256, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [786432, 786432]}
  - {id: trtllm-decode-h200-16, time_us: 138.35, kernel: {batch: 128, q_len: 1, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [1572864, 1572864]}
  - {id: trtllm-decode-h200-17, time_us: 489.85, kernel: {batch: 128, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [1572864, 1572864], long: true}
  - {id: trtllm-decode-h200-19, time_us: 276.14, kernel: {batch: 512, q_len: 1, kv_len: 512, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [6291456, 6291456]}
  - {id: trtllm-decode-h200-20, time_us: 364.81, kernel: {batch: 1024, q_len: 1, kv_len: 256, heads: 32, kv_heads: 8, head_dim: 128, mask: causal}, pass_bytes: [12582912, 12582912], long: true}
  - {id: trtllm-decode-h200-22, time_us: 14.58, l2: warm, kernel: {batch: 8, q_len: 1, kv_len: 4096, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [20480, 20480]}
  - {id: trtllm-decode-h200-23, time_us: 18.65, l2: warm, kernel: {batch: 32, q_len: 1, kv_len: 1024, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [81920, 81920]}
  - {id: trtllm-decode-h200-25, time_us: 18.05, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 8192, heads: 64, kv_heads: 4, head_dim: 128, mask: causal}, pass_bytes: [18432, 18432]}
  - {id: trtllm-decode-h200-26, time_us: 42.23, kernel: {batch: 8, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 4, head_dim: 128, mask: causal}, pass_bytes: [147456, 147456]}
  - {id: trtllm-decode-h200-28, time_us: 66.87, kernel: {batch: 1, q_len: 1, kv_len: 8192, heads: 32, kv_heads: 32, head_dim: 128, mask: causal}, pass_bytes: [24576, 24576]}
  - {id: trtllm-decode-h200-29, time_us: 131.5, kernel: {batch: 8, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 32, head_dim: 128, mask: causal}, pass_bytes: [196608, 196608]}
  - {id: trtllm-decode-h200-31, time_us: 145.67, kernel: {batch: 256, q_len: 1, kv_len: 4096, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [655360, 655360]}
  - {id: trtllm-decode-h200-32, time_us: 27.46, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 65536, heads: 8, kv_heads: 1, head_dim: 128, mask: causal}, pass_bytes: [2560, 2560]}
  - {id: trtllm-decode-h200-34, time_us: 33.27, l2: warm, kernel: {batch: 8, q_len: 1, kv_len: 2048, heads: 64, kv_heads: 8, head_dim: 64, mask: causal, sinks: true}, pass_bytes: [81920, 81920]}
  - {id: trtllm-decode-h200-35, time_us: 91.67, kernel: {batch: 32, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 8, head_dim: 64, mask: causal, sinks: true}, pass_bytes: [327680, 327680]}
  - {id: trtllm-decode-h200-37, time_us: 20.39, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 4096, heads: 16, kv_heads: 8, head_dim: 256, mask: causal}, pass_bytes: [16384, 16384]}
  - {id: trtllm-decode-h200-38, time_us: 60.85, kernel: {batch: 8, q_len: 1, kv_len: 2048, heads: 16, kv_heads: 8, head_dim: 256, mask: causal}, pass_bytes: [131072, 131072]}
  - {id: trtllm-decode-h200-40, time_us: 542.67, kernel: {batch: 128, q_len: 1, kv_len: 2048, heads: 16, kv_heads: 8, head_dim: 256, mask: causal}, pass_bytes: [2097152, 2097152], long: true}
  - {id: trtllm-decode-h200-41, time_us: 11.71, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 4096, heads: 64, kv_heads: 8, head_dim: 64, mask: sliding_window, window: 128, sinks: true}, pass_bytes: [10240, 10240]}
  - {id: trtllm-decode-h200-43, time_us: 10.63, l2: warm, kernel: {batch: 1, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, kv_dtype: fp8, mask: causal}, pass_bytes: [12288, 10240]}
  - {id: trtllm-decode-h200-44, time_us: 54.95, kernel: {batch: 1, q_len: 1, kv_len: 65536, heads: 32, kv_heads: 8, head_dim: 128, kv_dtype: fp8, mask: causal}, pass_bytes: [12288, 10240]}
  - {id: trtllm-decode-h200-46, time_us: 44.61, kernel: {batch: 32, q_len: 1, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, kv_dtype: fp8, mask: causal}, pass_bytes: [393216, 327680]}
  - {id: trtllm-decode-h200-47, time_us: 135.13, kernel: {batch: 64, q_len: 1, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, kv_dtype: fp8, mask: causal}, pass_bytes: [786432, 655360]}
  - {id: trtllm-decode-h200-49, time_us: 143.85, kernel: {batch: 512, q_len: 1, kv_len: 512, heads: 32, kv_heads: 8, head_dim: 128, kv_dtype: fp8, mask: causal}, pass_bytes: [6291456, 5242880]}

- group: trtllm-dense
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/encoder_attention/trtllm/1.3.0rc20/encoder_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-attention
  note: "The time may include another kernel; the source does not say"
  use: check
  schedule: related
  hardware: h100-sxm
  kernel: {type: flash_attention, kv_layout: packed, dtype: bf16, mask: none}
  points:
  - {id: trtllm-dense-h100-01, time_us: 19.4, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 64}}
  - {id: trtllm-dense-h100-04, time_us: 2329.47, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 16, kv_heads: 16, head_dim: 64}, long: true}
  - {id: trtllm-dense-h100-07, time_us: 616.02, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 8, kv_heads: 8, head_dim: 64}, long: true}
  - {id: trtllm-dense-h100-10, time_us: 21.62, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 80}}
  - {id: trtllm-dense-h100-13, time_us: 3996.66, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 16, kv_heads: 16, head_dim: 80}, long: true}
  - {id: trtllm-dense-h100-16, time_us: 1027.79, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 8, kv_heads: 8, head_dim: 80}, long: true}
  - {id: trtllm-dense-h100-19, time_us: 427.4, l2: warm, kernel: {batch: 1, q_len: 5184, kv_len: 5184, heads: 16, kv_heads: 16, head_dim: 72}, long: true}
  - {id: trtllm-dense-h100-22, time_us: 344.02, kernel: {batch: 64, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 64}, long: true}

- group: trtllm-dense
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/encoder_attention/trtllm/1.3.0rc20/encoder_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-attention
  note: "The time may include another kernel; the source does not say"
  use: check
  schedule: related
  hardware: h100-sxm
  kernel: {type: flash_attention, kv_layout: packed, dtype: bf16, mask: none}
  points:
  - {id: trtllm-dense-h100-02, time_us: 25.71, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 64}}
  - {id: trtllm-dense-h100-05, time_us: 68.78, l2: warm, kernel: {batch: 8, q_len: 576, kv_len: 576, heads: 16, kv_heads: 16, head_dim: 64}}
  - {id: trtllm-dense-h100-08, time_us: 357.39, kernel: {batch: 32, q_len: 1024, kv_len: 1024, heads: 12, kv_heads: 12, head_dim: 64}}
  - {id: trtllm-dense-h100-11, time_us: 31.25, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 80}}
  - {id: trtllm-dense-h100-14, time_us: 90.27, l2: warm, kernel: {batch: 8, q_len: 576, kv_len: 576, heads: 16, kv_heads: 16, head_dim: 80}}
  - {id: trtllm-dense-h100-17, time_us: 537.0, kernel: {batch: 32, q_len: 1024, kv_len: 1024, heads: 12, kv_heads: 12, head_dim: 80}, long: true}
  - {id: trtllm-dense-h100-20, time_us: 160.26, l2: warm, kernel: {batch: 4, q_len: 1296, kv_len: 1296, heads: 16, kv_heads: 16, head_dim: 72}}

- group: trtllm-dense
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h200_sxm/encoder_attention/trtllm/1.3.0rc20/encoder_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-attention
  note: "The time may include another kernel; the source does not say"
  use: check
  schedule: related
  hardware: h200-sxm
  kernel: {type: flash_attention, kv_layout: packed, dtype: bf16, mask: none}
  points:
  - {id: trtllm-dense-h200-01, time_us: 19.66, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 64}}
  - {id: trtllm-dense-h200-02, time_us: 25.57, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 64}}
  - {id: trtllm-dense-h200-04, time_us: 2488.73, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 16, kv_heads: 16, head_dim: 64}, long: true}
  - {id: trtllm-dense-h200-05, time_us: 66.86, l2: warm, kernel: {batch: 8, q_len: 576, kv_len: 576, heads: 16, kv_heads: 16, head_dim: 64}}
  - {id: trtllm-dense-h200-07, time_us: 615.96, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 8, kv_heads: 8, head_dim: 64}, long: true}
  - {id: trtllm-dense-h200-08, time_us: 352.45, kernel: {batch: 32, q_len: 1024, kv_len: 1024, heads: 12, kv_heads: 12, head_dim: 64}}
  - {id: trtllm-dense-h200-10, time_us: 21.61, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 80}}
  - {id: trtllm-dense-h200-11, time_us: 30.7, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 80}}
  - {id: trtllm-dense-h200-13, time_us: 3965.24, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 16, kv_heads: 16, head_dim: 80}, long: true}
  - {id: trtllm-dense-h200-14, time_us: 82.4, l2: warm, kernel: {batch: 8, q_len: 576, kv_len: 576, heads: 16, kv_heads: 16, head_dim: 80}}
  - {id: trtllm-dense-h200-16, time_us: 951.61, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 8, kv_heads: 8, head_dim: 80}, long: true}
  - {id: trtllm-dense-h200-17, time_us: 506.38, kernel: {batch: 32, q_len: 1024, kv_len: 1024, heads: 12, kv_heads: 12, head_dim: 80}, long: true}
  - {id: trtllm-dense-h200-19, time_us: 411.26, l2: warm, kernel: {batch: 1, q_len: 5184, kv_len: 5184, heads: 16, kv_heads: 16, head_dim: 72}, long: true}
  - {id: trtllm-dense-h200-20, time_us: 156.97, l2: warm, kernel: {batch: 4, q_len: 1296, kv_len: 1296, heads: 16, kv_heads: 16, head_dim: 72}}
  - {id: trtllm-dense-h200-22, time_us: 314.66, kernel: {batch: 64, q_len: 512, kv_len: 512, heads: 16, kv_heads: 16, head_dim: 64}}

- group: trtllm-dense-short
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/encoder_attention/trtllm/1.3.0rc20/encoder_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-attention
  note: "The source names no kernel, and the time may include a second one. The style is our choice"
  use: check
  schedule: related
  hardware: h100-sxm
  kernel: {type: flash_attention, schedule.style: fmha_warp_specialized, kv_layout: packed, head_dim: 64, dtype: bf16, mask: none}
  points:
  - {id: trtllm-dense-short-h100-01, time_us: 15.41, l2: warm, kernel: {batch: 1, q_len: 64, kv_len: 64, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h100-04, time_us: 48.34, l2: warm, kernel: {batch: 64, q_len: 64, kv_len: 64, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h100-07, time_us: 20.04, l2: warm, kernel: {batch: 8, q_len: 128, kv_len: 128, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h100-10, time_us: 144.68, kernel: {batch: 64, q_len: 128, kv_len: 128, heads: 32, kv_heads: 32}}
  - {id: trtllm-dense-short-h100-13, time_us: 60.91, kernel: {batch: 32, q_len: 256, kv_len: 256, heads: 12, kv_heads: 12}}
  - {id: trtllm-dense-short-h100-16, time_us: 118.45, kernel: {batch: 64, q_len: 192, kv_len: 192, heads: 16, kv_heads: 16}}

- group: trtllm-dense-short
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/encoder_attention/trtllm/1.3.0rc20/encoder_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-attention
  note: "The source names no kernel, and the time may include a second one. The style is our choice"
  use: check
  schedule: related
  hardware: h100-sxm
  kernel: {type: flash_attention, schedule.style: fmha_warp_specialized, kv_layout: packed, head_dim: 64, dtype: bf16, mask: none}
  points:
  - {id: trtllm-dense-short-h100-02, time_us: 16.91, l2: warm, kernel: {batch: 8, q_len: 64, kv_len: 64, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h100-05, time_us: 95.59, kernel: {batch: 64, q_len: 64, kv_len: 64, heads: 32, kv_heads: 32}}
  - {id: trtllm-dense-short-h100-08, time_us: 31.94, l2: warm, kernel: {batch: 32, q_len: 128, kv_len: 128, heads: 12, kv_heads: 12}}
  - {id: trtllm-dense-short-h100-11, time_us: 17.01, l2: warm, kernel: {batch: 1, q_len: 256, kv_len: 256, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h100-14, time_us: 144.77, kernel: {batch: 64, q_len: 256, kv_len: 256, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h100-17, time_us: 75.23, kernel: {batch: 64, q_len: 104, kv_len: 104, heads: 16, kv_heads: 16}}

- group: trtllm-dense-short
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h200_sxm/encoder_attention/trtllm/1.3.0rc20/encoder_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-attention
  note: "The source names no kernel, and the time may include a second one. The style is our choice"
  use: check
  schedule: related
  hardware: h200-sxm
  kernel: {type: flash_attention, schedule.style: fmha_warp_specialized, kv_layout: packed, head_dim: 64, dtype: bf16, mask: none}
  points:
  - {id: trtllm-dense-short-h200-01, time_us: 14.97, l2: warm, kernel: {batch: 1, q_len: 64, kv_len: 64, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h200-02, time_us: 17.36, l2: warm, kernel: {batch: 8, q_len: 64, kv_len: 64, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h200-04, time_us: 47.34, l2: warm, kernel: {batch: 64, q_len: 64, kv_len: 64, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h200-05, time_us: 89.32, kernel: {batch: 64, q_len: 64, kv_len: 64, heads: 32, kv_heads: 32}}
  - {id: trtllm-dense-short-h200-07, time_us: 18.23, l2: warm, kernel: {batch: 8, q_len: 128, kv_len: 128, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h200-08, time_us: 31.15, l2: warm, kernel: {batch: 32, q_len: 128, kv_len: 128, heads: 12, kv_heads: 12}}
  - {id: trtllm-dense-short-h200-10, time_us: 135.11, kernel: {batch: 64, q_len: 128, kv_len: 128, heads: 32, kv_heads: 32}}
  - {id: trtllm-dense-short-h200-11, time_us: 15.91, l2: warm, kernel: {batch: 1, q_len: 256, kv_len: 256, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h200-13, time_us: 55.53, kernel: {batch: 32, q_len: 256, kv_len: 256, heads: 12, kv_heads: 12}}
  - {id: trtllm-dense-short-h200-14, time_us: 129.69, kernel: {batch: 64, q_len: 256, kv_len: 256, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h200-16, time_us: 112.22, kernel: {batch: 64, q_len: 192, kv_len: 192, heads: 16, kv_heads: 16}}
  - {id: trtllm-dense-short-h200-17, time_us: 62.18, kernel: {batch: 64, q_len: 104, kv_len: 104, heads: 16, kv_heads: 16}}

- group: trtllm-mla-prefill
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/mla/trtllm/1.3.0rc20/context_mla_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Includes RoPE, but no projection"
  use: fit
  schedule: same
  hardware: h100-sxm
  kernel: {type: flash_attention, kv_layout: separate, head_dim: 192, head_dim_v: 128, dtype: bf16, mask: causal}
  points:
  - {id: trtllm-mla-prefill-h100-01, time_us: 20.33, l2: warm, kernel: {batch: 1, q_len: 256, kv_len: 256, heads: 16, kv_heads: 16}, pass_bytes: [1048576, 1048576]}
  - {id: trtllm-mla-prefill-h100-04, time_us: 2358.76, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 16, kv_heads: 16}, pass_bytes: [67108864, 67108864], long: true}
  - {id: trtllm-mla-prefill-h100-07, time_us: 1196.97, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 16, kv_heads: 16}, pass_bytes: [67108864, 67108864], long: true}
  - {id: trtllm-mla-prefill-h100-10, time_us: 1262.91, kernel: {batch: 1, q_len: 4096, kv_len: 4096, heads: 128, kv_heads: 128}, pass_bytes: [134217728, 134217728], long: true}
  - {id: trtllm-mla-prefill-h100-13, time_us: 691.57, kernel: {batch: 16, q_len: 512, kv_len: 512, heads: 128, kv_heads: 128}, pass_bytes: [268435456, 268435456], long: true}

- group: trtllm-mla-prefill
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/mla/trtllm/1.3.0rc20/context_mla_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Includes RoPE, but no projection"
  use: check
  schedule: same
  hardware: h100-sxm
  kernel: {type: flash_attention, kv_layout: separate, head_dim: 192, head_dim_v: 128, dtype: bf16, mask: causal}
  points:
  - {id: trtllm-mla-prefill-h100-02, time_us: 34.16, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16}, pass_bytes: [4194304, 4194304]}
  - {id: trtllm-mla-prefill-h100-05, time_us: 215.13, kernel: {batch: 4, q_len: 2048, kv_len: 2048, heads: 16, kv_heads: 16}, pass_bytes: [33554432, 33554432]}
  - {id: trtllm-mla-prefill-h100-08, time_us: 35.78, l2: warm, kernel: {batch: 1, q_len: 256, kv_len: 256, heads: 128, kv_heads: 128}, pass_bytes: [8388608, 8388608]}
  - {id: trtllm-mla-prefill-h100-11, time_us: 18646.59, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 128, kv_heads: 128}, pass_bytes: [536870912, 536870912], long: true}
  - {id: trtllm-mla-prefill-h100-14, time_us: 9801.15, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 128, kv_heads: 128}, pass_bytes: [536870912, 536870912], long: true}

- group: trtllm-mla-prefill
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h200_sxm/mla/trtllm/1.3.0rc20/context_mla_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Includes RoPE, but no projection"
  use: check
  schedule: same
  hardware: h200-sxm
  kernel: {type: flash_attention, kv_layout: separate, head_dim: 192, head_dim_v: 128, dtype: bf16, mask: causal}
  points:
  - {id: trtllm-mla-prefill-h200-01, time_us: 20.33, l2: warm, kernel: {batch: 1, q_len: 256, kv_len: 256, heads: 16, kv_heads: 16}, pass_bytes: [1048576, 1048576]}
  - {id: trtllm-mla-prefill-h200-02, time_us: 34.13, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16}, pass_bytes: [4194304, 4194304]}
  - {id: trtllm-mla-prefill-h200-04, time_us: 2275.38, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 16, kv_heads: 16}, pass_bytes: [67108864, 67108864], long: true}
  - {id: trtllm-mla-prefill-h200-05, time_us: 210.65, kernel: {batch: 4, q_len: 2048, kv_len: 2048, heads: 16, kv_heads: 16}, pass_bytes: [33554432, 33554432]}
  - {id: trtllm-mla-prefill-h200-07, time_us: 1170.83, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 16, kv_heads: 16}, pass_bytes: [67108864, 67108864], long: true}
  - {id: trtllm-mla-prefill-h200-08, time_us: 32.51, l2: warm, kernel: {batch: 1, q_len: 256, kv_len: 256, heads: 128, kv_heads: 128}, pass_bytes: [8388608, 8388608]}
  - {id: trtllm-mla-prefill-h200-10, time_us: 1249.0, kernel: {batch: 1, q_len: 4096, kv_len: 4096, heads: 128, kv_heads: 128}, pass_bytes: [134217728, 134217728], long: true}
  - {id: trtllm-mla-prefill-h200-11, time_us: 19165.49, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 128, kv_heads: 128}, pass_bytes: [536870912, 536870912], long: true}
  - {id: trtllm-mla-prefill-h200-13, time_us: 635.29, kernel: {batch: 16, q_len: 512, kv_len: 512, heads: 128, kv_heads: 128}, pass_bytes: [268435456, 268435456], long: true}
  - {id: trtllm-mla-prefill-h200-14, time_us: 9822.57, kernel: {batch: 2, q_len: 8192, kv_len: 8192, heads: 128, kv_heads: 128}, pass_bytes: [536870912, 536870912], long: true}

- group: trtllm-prefill
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/attention/trtllm/1.3.0rc20/context_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Includes a pass for RoPE and the cache write"
  use: fit
  schedule: same
  hardware: h100-sxm
  kernel: {type: flash_attention, kv_layout: packed}
  points:
  - {id: trtllm-prefill-h100-01, time_us: 16.22, l2: warm, kernel: {batch: 1, q_len: 128, kv_len: 128, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [1572864, 2097152]}
  - {id: trtllm-prefill-h100-04, time_us: 53.13, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [12582912, 16777216]}
  - {id: trtllm-prefill-h100-07, time_us: 1084.5, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [100663296, 134217728], long: true}
  - {id: trtllm-prefill-h100-10, time_us: 420.86, kernel: {batch: 4, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [100663296, 134217728], long: true}
  - {id: trtllm-prefill-h100-13, time_us: 514.49, kernel: {batch: 16, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [201326592, 268435456], long: true}
  - {id: trtllm-prefill-h100-16, time_us: 1983.64, kernel: {batch: 64, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [805306368, 1073741824], long: true}
  - {id: trtllm-prefill-h100-19, time_us: 1095.66, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 8, kv_heads: 1, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [41943040, 50331648], long: true}
  - {id: trtllm-prefill-h100-22, time_us: 728.45, kernel: {batch: 2, q_len: 3072, kv_len: 3072, heads: 64, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [125829120, 150994944], long: true}
  - {id: trtllm-prefill-h100-25, time_us: 1349.17, kernel: {batch: 2, q_len: 6144, kv_len: 6144, heads: 32, kv_heads: 32, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [301989888, 503316480], long: true}
  - {id: trtllm-prefill-h100-28, time_us: 866.46, kernel: {batch: 1, q_len: 10240, kv_len: 10240, heads: 16, kv_heads: 2, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [52428800, 62914560], long: true}
  - {id: trtllm-prefill-h100-31, time_us: 1322.56, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: causal, sinks: true}, pass_bytes: [83886080, 100663296], long: true}
  - {id: trtllm-prefill-h100-34, time_us: 4821.89, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: causal, sinks: true}, pass_bytes: [167772160, 201326592], long: true}
  - {id: trtllm-prefill-h100-37, time_us: 1117.45, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 16, kv_heads: 8, head_dim: 256, dtype: bf16, mask: causal}, pass_bytes: [134217728, 201326592], long: true}
  - {id: trtllm-prefill-h100-40, time_us: 4011.41, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 16, kv_heads: 8, head_dim: 256, dtype: bf16, mask: causal}, pass_bytes: [268435456, 402653184], long: true}
  - {id: trtllm-prefill-h100-43, time_us: 654.11, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: sliding_window, window: 128, sinks: true}, pass_bytes: [167772160, 201326592], long: true}
  - {id: trtllm-prefill-h100-46, time_us: 105.05, l2: warm, kernel: {batch: 1, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, dtype: fp8, out_dtype: bf16, mask: causal}, pass_bytes: [25165824, 16777216]}
  - {id: trtllm-prefill-h100-49, time_us: 465.04, kernel: {batch: 16, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, dtype: fp8, out_dtype: bf16, mask: causal}, pass_bytes: [201326592, 134217728], long: true}
  - {id: trtllm-prefill-h100-52, time_us: 741.34, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 16, kv_heads: 8, head_dim: 256, dtype: fp8, out_dtype: bf16, mask: causal}, pass_bytes: [134217728, 100663296], long: true}

- group: trtllm-prefill
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/attention/trtllm/1.3.0rc20/context_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Includes a pass for RoPE and the cache write"
  use: check
  schedule: same
  hardware: h100-sxm
  kernel: {type: flash_attention, kv_layout: packed}
  points:
  - {id: trtllm-prefill-h100-02, time_us: 18.74, l2: warm, kernel: {batch: 1, q_len: 256, kv_len: 256, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [3145728, 4194304]}
  - {id: trtllm-prefill-h100-05, time_us: 124.55, l2: warm, kernel: {batch: 1, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [25165824, 33554432]}
  - {id: trtllm-prefill-h100-08, time_us: 4336.71, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [201326592, 268435456], long: true}
  - {id: trtllm-prefill-h100-11, time_us: 4966.12, kernel: {batch: 4, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [402653184, 536870912], long: true}
  - {id: trtllm-prefill-h100-14, time_us: 5120.66, kernel: {batch: 16, q_len: 4096, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [805306368, 1073741824], long: true}
  - {id: trtllm-prefill-h100-17, time_us: 29.25, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 8, kv_heads: 1, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [2621440, 3145728]}
  - {id: trtllm-prefill-h100-20, time_us: 211.8, kernel: {batch: 8, q_len: 2048, kv_len: 2048, heads: 8, kv_heads: 1, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [41943040, 50331648]}
  - {id: trtllm-prefill-h100-23, time_us: 4852.16, kernel: {batch: 1, q_len: 12288, kv_len: 12288, heads: 64, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [251658240, 301989888], long: true}
  - {id: trtllm-prefill-h100-26, time_us: 176.67, kernel: {batch: 8, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [100663296, 167772160]}
  - {id: trtllm-prefill-h100-29, time_us: 34.63, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: causal, sinks: true}, pass_bytes: [5242880, 6291456]}
  - {id: trtllm-prefill-h100-32, time_us: 370.63, kernel: {batch: 8, q_len: 1024, kv_len: 1024, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: causal, sinks: true}, pass_bytes: [83886080, 100663296], long: true}
  - {id: trtllm-prefill-h100-35, time_us: 34.94, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 16, kv_heads: 8, head_dim: 256, dtype: bf16, mask: causal}, pass_bytes: [8388608, 12582912]}
  - {id: trtllm-prefill-h100-38, time_us: 287.99, kernel: {batch: 8, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 8, head_dim: 256, dtype: bf16, mask: causal}, pass_bytes: [134217728, 201326592]}
  - {id: trtllm-prefill-h100-41, time_us: 60.11, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: sliding_window, window: 128, sinks: true}, pass_bytes: [10485760, 12582912]}
  - {id: trtllm-prefill-h100-44, time_us: 643.39, kernel: {batch: 8, q_len: 2048, kv_len: 2048, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: sliding_window, window: 128, sinks: true}, pass_bytes: [167772160, 201326592], long: true}
  - {id: trtllm-prefill-h100-47, time_us: 878.92, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 8, head_dim: 128, dtype: fp8, out_dtype: bf16, mask: causal}, pass_bytes: [100663296, 67108864], long: true}
  - {id: trtllm-prefill-h100-50, time_us: 1024.14, kernel: {batch: 4, q_len: 4096, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, dtype: fp8, out_dtype: bf16, mask: causal}, pass_bytes: [201326592, 134217728], long: true}

- group: trtllm-prefill
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h200_sxm/attention/trtllm/1.3.0rc20/context_attention_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  note: "Includes a pass for RoPE and the cache write"
  use: check
  schedule: same
  hardware: h200-sxm
  kernel: {type: flash_attention, kv_layout: packed}
  points:
  - {id: trtllm-prefill-h200-01, time_us: 16.36, l2: warm, kernel: {batch: 1, q_len: 128, kv_len: 128, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [1572864, 2097152]}
  - {id: trtllm-prefill-h200-02, time_us: 18.62, l2: warm, kernel: {batch: 1, q_len: 256, kv_len: 256, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [3145728, 4194304]}
  - {id: trtllm-prefill-h200-04, time_us: 51.7, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [12582912, 16777216]}
  - {id: trtllm-prefill-h200-05, time_us: 122.65, l2: warm, kernel: {batch: 1, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [25165824, 33554432]}
  - {id: trtllm-prefill-h200-07, time_us: 1074.13, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [100663296, 134217728], long: true}
  - {id: trtllm-prefill-h200-08, time_us: 4115.61, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [201326592, 268435456], long: true}
  - {id: trtllm-prefill-h200-10, time_us: 377.96, kernel: {batch: 4, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [100663296, 134217728], long: true}
  - {id: trtllm-prefill-h200-11, time_us: 4663.45, kernel: {batch: 4, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [402653184, 536870912], long: true}
  - {id: trtllm-prefill-h200-13, time_us: 509.57, kernel: {batch: 16, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [201326592, 268435456], long: true}
  - {id: trtllm-prefill-h200-14, time_us: 5067.97, kernel: {batch: 16, q_len: 4096, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [805306368, 1073741824], long: true}
  - {id: trtllm-prefill-h200-16, time_us: 1992.91, kernel: {batch: 64, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [805306368, 1073741824], long: true}
  - {id: trtllm-prefill-h200-17, time_us: 29.28, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 8, kv_heads: 1, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [2621440, 3145728]}
  - {id: trtllm-prefill-h200-19, time_us: 1076.54, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 8, kv_heads: 1, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [41943040, 50331648], long: true}
  - {id: trtllm-prefill-h200-20, time_us: 221.46, kernel: {batch: 8, q_len: 2048, kv_len: 2048, heads: 8, kv_heads: 1, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [41943040, 50331648]}
  - {id: trtllm-prefill-h200-22, time_us: 726.6, kernel: {batch: 2, q_len: 3072, kv_len: 3072, heads: 64, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [125829120, 150994944], long: true}
  - {id: trtllm-prefill-h200-23, time_us: 4853.31, kernel: {batch: 1, q_len: 12288, kv_len: 12288, heads: 64, kv_heads: 8, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [251658240, 301989888], long: true}
  - {id: trtllm-prefill-h200-25, time_us: 1413.82, kernel: {batch: 2, q_len: 6144, kv_len: 6144, heads: 32, kv_heads: 32, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [301989888, 503316480], long: true}
  - {id: trtllm-prefill-h200-26, time_us: 160.73, kernel: {batch: 8, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 16, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [100663296, 167772160]}
  - {id: trtllm-prefill-h200-28, time_us: 854.24, kernel: {batch: 1, q_len: 10240, kv_len: 10240, heads: 16, kv_heads: 2, head_dim: 128, dtype: bf16, mask: causal}, pass_bytes: [52428800, 62914560], long: true}
  - {id: trtllm-prefill-h200-29, time_us: 35.54, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: causal, sinks: true}, pass_bytes: [5242880, 6291456]}
  - {id: trtllm-prefill-h200-31, time_us: 1350.91, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: causal, sinks: true}, pass_bytes: [83886080, 100663296], long: true}
  - {id: trtllm-prefill-h200-32, time_us: 379.33, kernel: {batch: 8, q_len: 1024, kv_len: 1024, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: causal, sinks: true}, pass_bytes: [83886080, 100663296], long: true}
  - {id: trtllm-prefill-h200-34, time_us: 4945.76, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: causal, sinks: true}, pass_bytes: [167772160, 201326592], long: true}
  - {id: trtllm-prefill-h200-35, time_us: 34.51, l2: warm, kernel: {batch: 1, q_len: 512, kv_len: 512, heads: 16, kv_heads: 8, head_dim: 256, dtype: bf16, mask: causal}, pass_bytes: [8388608, 12582912]}
  - {id: trtllm-prefill-h200-37, time_us: 1126.7, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 16, kv_heads: 8, head_dim: 256, dtype: bf16, mask: causal}, pass_bytes: [134217728, 201326592], long: true}
  - {id: trtllm-prefill-h200-38, time_us: 265.46, kernel: {batch: 8, q_len: 1024, kv_len: 1024, heads: 16, kv_heads: 8, head_dim: 256, dtype: bf16, mask: causal}, pass_bytes: [134217728, 201326592]}
  - {id: trtllm-prefill-h200-40, time_us: 3730.63, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 16, kv_heads: 8, head_dim: 256, dtype: bf16, mask: causal}, pass_bytes: [268435456, 402653184], long: true}
  - {id: trtllm-prefill-h200-41, time_us: 59.35, l2: warm, kernel: {batch: 1, q_len: 1024, kv_len: 1024, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: sliding_window, window: 128, sinks: true}, pass_bytes: [10485760, 12582912]}
  - {id: trtllm-prefill-h200-43, time_us: 656.56, kernel: {batch: 1, q_len: 16384, kv_len: 16384, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: sliding_window, window: 128, sinks: true}, pass_bytes: [167772160, 201326592], long: true}
  - {id: trtllm-prefill-h200-44, time_us: 651.21, kernel: {batch: 8, q_len: 2048, kv_len: 2048, heads: 64, kv_heads: 8, head_dim: 64, dtype: bf16, mask: sliding_window, window: 128, sinks: true}, pass_bytes: [167772160, 201326592], long: true}
  - {id: trtllm-prefill-h200-46, time_us: 104.13, l2: warm, kernel: {batch: 1, q_len: 2048, kv_len: 2048, heads: 32, kv_heads: 8, head_dim: 128, dtype: fp8, out_dtype: bf16, mask: causal}, pass_bytes: [25165824, 16777216]}
  - {id: trtllm-prefill-h200-47, time_us: 861.44, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 32, kv_heads: 8, head_dim: 128, dtype: fp8, out_dtype: bf16, mask: causal}, pass_bytes: [100663296, 67108864], long: true}
  - {id: trtllm-prefill-h200-49, time_us: 458.69, kernel: {batch: 16, q_len: 1024, kv_len: 1024, heads: 32, kv_heads: 8, head_dim: 128, dtype: fp8, out_dtype: bf16, mask: causal}, pass_bytes: [201326592, 134217728], long: true}
  - {id: trtllm-prefill-h200-50, time_us: 995.72, kernel: {batch: 4, q_len: 4096, kv_len: 4096, heads: 32, kv_heads: 8, head_dim: 128, dtype: fp8, out_dtype: bf16, mask: causal}, pass_bytes: [201326592, 134217728], long: true}
  - {id: trtllm-prefill-h200-52, time_us: 773.57, kernel: {batch: 1, q_len: 8192, kv_len: 8192, heads: 16, kv_heads: 8, head_dim: 256, dtype: fp8, out_dtype: bf16, mask: causal}, pass_bytes: [134217728, 100663296], long: true}

- group: trtllm-mla-decode
  timed: "TensorRT-LLM 1.3.0rc20"
  measured_by: "NVIDIA, for AIConfigurator"
  source: "ai-dynamo/aiconfigurator@095f58a51c4c:aic-core/src/aiconfigurator_core/systems/data/h100_sxm/mla/trtllm/1.3.0rc20/generation_mla_perf.parquet"
  licence: "Apache-2.0"
  method: graph-replay-layer
  use: check
  schedule: related
  hardware: h100-sxm
  left_out:
  - reason: The schedule of this MLA decode kernel is not published
    ids: [trtllm-mla-decode-h100-01, trtllm-mla-decode-h100-02, trtllm-mla-decode-h100-04, trtllm-mla-decode-h100-05, trtllm-mla-decode-h100-07, trtllm-mla-decode-h100-08, trtllm-mla-decode-h100-10, trtllm-mla-decode-h100-11, trtllm-mla-decode-h100-13, trtllm-mla-decode-h100-14, trtllm-mla-decode-h100-16, trtllm-mla-decode-h100-17, trtllm-mla-decode-h100-19, trtllm-mla-decode-h100-20, trtllm-mla-decode-h100-22, trtllm-mla-decode-h100-23, trtllm-mla-decode-h200-01, trtllm-mla-decode-h200-02, trtllm-mla-decode-h200-04, trtllm-mla-decode-h200-05, trtllm-mla-decode-h200-07, trtllm-mla-decode-h200-08, trtllm-mla-decode-h200-10, trtllm-mla-decode-h200-11, trtllm-mla-decode-h200-13, trtllm-mla-decode-h200-14, trtllm-mla-decode-h200-16, trtllm-mla-decode-h200-17, trtllm-mla-decode-h200-19, trtllm-mla-decode-h200-20, trtllm-mla-decode-h200-22, trtllm-mla-decode-h200-23]
