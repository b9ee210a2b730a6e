# FlashAttention: causal prefill of 1024 tokens, shaped like a Llama-3-8B layer
format: 1
hardware: ascend-910b2   # a preset, a YAML file, or {base: ascend-910b2, cube_cores: 4}

kernel:
  type: flash_attention
  dtype: bf16            # fp16 or bf16
  q_len: 1024            # one number, or a list with one for each sequence
  kv_len: 1024           # includes the new tokens
  heads: 32
  kv_heads: 8
  head_dim: 128
  mask: causal           # or none, sliding_window, chunked_local, tree, custom
  # schedule:            # how it is computed; these are the defaults on Ascend
  #   tile_q: 128        # query rows per task
  #   tile_kv: 512       # keys per softmax step
  #   prelaunch: 2       # how many blocks QK runs ahead of PV

inputs:
  seed: 0                # tensors that are not given are generated from this seed
  # files: inputs.npz    # or {q: q.npy, k: k.bin, v: v.bin, block_table: table.bin}
  # expected: {o: golden.npy}

simulation:              # these are the defaults
  numerics: true         # compute values
  check: true            # compare them with the reference
  trace: true            # true, false, or {cores: [0, 1]}
  l2: cold               # warm: L2 starts as an earlier launch of the kernel left it
