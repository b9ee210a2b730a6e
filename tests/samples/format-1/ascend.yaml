format: 1
name: my-ascend
cube_cores: 24
clock_mhz: 1800.0
launch_us: 0.5
dispatch_us: 0.316
mixed_launch_us: 5.05
l1_kib: 512
l0a_kib: 64
l0b_kib: 64
l0c_kib: 128
ub_kib: 192
hbm_gb_per_s: 1422.0
hbm_latency_cycles: 333.0
hbm_write_cost: 1.683
same_address_cycles: 0.428
l2_mib: 192.0
l2_read_bytes_per_cycle: 2700.0
l2_write_bytes_per_cycle: 837.0
gm_to_l1:
  bytes_per_cycle: 160.0
  miss_bytes_per_cycle: 78.0
  request_cycles: 1.0
  burst_cycles: 0.0
  min_cycles: 20.0
  latency_cycles: 200.0
gm_to_l1_nz:
  bytes_per_cycle: 123.4
  miss_bytes_per_cycle: 78.0
  request_cycles: 2.6
  burst_cycles: 2.577
  min_cycles: 20.0
  latency_cycles: 200.0
gm_to_ub:
  bytes_per_cycle: 125.0
  miss_bytes_per_cycle: 80.0
  request_cycles: 1.0
  burst_cycles: 4.359
  min_cycles: 20.0
  latency_cycles: 214.6
ub_to_gm:
  bytes_per_cycle: 111.0
  miss_bytes_per_cycle: 90.0
  request_cycles: 1.0
  burst_cycles: 0.0
  min_cycles: 20.0
  latency_cycles: 248.7
l0c_to_gm:
  bytes_per_cycle: 117.0
  miss_bytes_per_cycle: 117.0
  request_cycles: 1.0
  burst_cycles: 0.0
  min_cycles: 90.0
  latency_cycles: 35.0
l1_to_l0a:
  bytes_per_cycle: 256.0
  gap_cycles: 2.0
  latency_cycles: 28.0
l1_to_l0b:
  bytes_per_cycle: 128.0
  gap_cycles: 2.0
  latency_cycles: 28.0
l0c_to_l1:
  bytes_per_cycle: 128.0
  gap_cycles: 2.0
  latency_cycles: 20.0
cube_vector_bytes_per_cycle: 0.0
cube_macs_per_cycle: 4096
mmad_gap_cycles: 8.0
mmad_latency_cycles: 55.0
unit_flag_cycles: 16.0
vector_bytes_per_cycle: 256.0
vector_min_cycles: 4.0
vector_write_conflict_cycles: 0.77
vector_costs:
  add:
    fp32_cycles: 1.0
    fp16_cycles: 1.0
    latency_cycles: 22.0
  mul:
    fp32_cycles: 1.0
    fp16_cycles: 1.0
    latency_cycles: 23.0
  max:
    fp32_cycles: 1.0
    fp16_cycles: 1.0
    latency_cycles: 20.0
  div:
    fp32_cycles: 4.0
    fp16_cycles: 4.0
    latency_cycles: 31.0
  adds:
    fp32_cycles: 1.0
    fp16_cycles: 1.0
    latency_cycles: 25.0
  muls:
    fp32_cycles: 1.0
    fp16_cycles: 1.0
    latency_cycles: 26.0
  maxs:
    fp32_cycles: 1.0
    fp16_cycles: 1.0
    latency_cycles: 23.0
  axpy:
    fp32_cycles: 1.0
    fp16_cycles: 1.0
    latency_cycles: 26.0
  abs:
    fp32_cycles: 1.0
    fp16_cycles: 1.0
    latency_cycles: 29.0
  exp:
    fp32_cycles: 2.0
    fp16_cycles: 4.0
    latency_cycles: 31.0
  ln:
    fp32_cycles: 2.0
    fp16_cycles: 4.0
    latency_cycles: 33.0
  sqrt:
    fp32_cycles: 2.0
    fp16_cycles: 4.0
    latency_cycles: 31.0
  cast:
    fp32_cycles: 1.0
    fp16_cycles: 1.0
    latency_cycles: 32.0
  repeat_max:
    fp32_cycles: 7.0
    fp16_cycles: 7.0
    latency_cycles: 32.0
  repeat_sum:
    fp32_cycles: 7.0
    fp16_cycles: 7.0
    latency_cycles: 44.0
  block_max:
    fp32_cycles: 1.0
    fp16_cycles: 7.0
    latency_cycles: 31.0
  block_sum:
    fp32_cycles: 1.0
    fp16_cycles: 7.0
    latency_cycles: 38.0
  brcb:
    fp32_cycles: 1.0
    fp16_cycles: 1.0
    latency_cycles: 18.0
  copy_ub:
    fp32_cycles: 1.0
    fp16_cycles: 1.0
    latency_cycles: 24.0
  gather:
    fp32_cycles: 12.0
    fp16_cycles: 24.0
    latency_cycles: 24.0
saturate: false
issue_cycles: 4.0
flag_issue_cycles: 1.0
scalar_access_cycles: 10.0
cross_core_cycles: 500.0
links:
  topology: mesh
  ranks: 8
  package_ranks: 1
  write_gb_per_s: 20.284
  read_gb_per_s: 26.814
  round_trip_us: 0.31
