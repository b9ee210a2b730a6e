# Ascend 910B2 (Atlas A2): 24 cube and 48 vector cores at 1800 MHz
#
# A constant is a plain value, or {value, grade, source}. Grades:
#   spec      stated by the vendor
#   measured  derived from timings that others published from silicon
#   fitted    found by least squares on such timings; `npusim calibrate` finds all but the links'
#   guess     inferred, or taken from a cost model that gives no evidence
# docs/hardware.md spells out the source keys (INI, COPY, ...).
format: 1
name: ascend-910b2

cube_cores: {value: 24, grade: spec, source: INI}
clock_mhz: {value: 1800, grade: spec, source: INI}
launch_us: {value: 0.6, grade: measured, source: "VT, ADD: 0.46 to 0.65 on one core; EMPTY: 0.67"}
mixed_launch_us: {value: 4.299, grade: fitted, source: "PTOFA; VT has at most 1.6, and FA 5.6"}
dispatch_us: {value: 0.4, grade: fitted, source: PTOFA}
start_gap_ratio: {value: 0.2175, grade: fitted, source: "EMPTY: 0.083 us for each group"}
cube_launch_ratio: {value: 2.9, grade: measured, source: "GAP: cube tasks outlast their cores by 1.2 us more than vector tasks"}

l1_kib: {value: 512, grade: spec, source: ARCH}
l0a_kib: {value: 64, grade: spec, source: ARCH}
l0b_kib: {value: 64, grade: spec, source: ARCH}
l0c_kib: {value: 128, grade: spec, source: ARCH}
ub_kib: {value: 192, grade: spec, source: ARCH}
bt_kib: {value: 1, grade: spec, source: ARCH}
fb_kib: {value: 2, grade: spec, source: "FIXP: 256 scales of 8 bytes"}

hbm_gb_per_s: {value: 1385, grade: fitted, source: "COPY: 1370 to 1490; VT: 1550"}
hbm_latency_cycles: {value: 430.1, grade: fitted, source: "PYCACHE has 150, a placeholder"}
hbm_write_cost: {value: 1.564, grade: fitted, source: ADD}
same_address_cycles: {value: 0.4273, grade: fitted, source: COPY}
l2_mib: {value: 192, grade: spec, source: INI}
l2_read_bytes_per_cycle: {value: 3391, grade: fitted, source: "PTODSL; COPY reads 5 to 6 TB/s, and ROOF's ceiling is 7.8"}
l2_shared_by_writes: {value: true, grade: measured, source: "LAB: 48 cores write about as fast as they read"}
l2_partitions: {value: 2, grade: fitted, source: "PTOFA: 16 cores are as slow as 24, and 8 are not"}
l2_load_slowdown: {value: 0.3971, grade: fitted, source: "LAB: a copy takes a quarter longer when 48 cores copy"}
l2_load_window_cycles: {value: 1000, grade: guess, source: about the time of one large transfer}
l2_write_bytes_per_cycle: {value: 4320, grade: guess, source: "ROOF's ceiling: no timing shows a limit of its own"}
l2_split_cycles: {value: 0.4608, grade: fitted, source: "LAB, COPY, LONGK"}
port_split_cycles: {value: 2.438, grade: fitted, source: LAB}

gm_to_l1:
  bytes_per_cycle: {value: 160, grade: measured, source: "KPP: 173; PEAK: 153"}
  miss_bytes_per_cycle: {value: 78, grade: measured, source: VT}
  request_cycles: {value: 1, grade: guess, source: one request a cycle}
  burst_cycles: {value: 0, grade: guess, source: not published}
  min_cycles: {value: 20, grade: guess, source: as gm_to_ub}
  latency_cycles: {value: 200, grade: measured, source: KPP}
gm_to_l1_nz:
  bytes_per_cycle: {value: 163.6, grade: fitted, source: "GEMM, COPY; KPP has 134"}
  miss_bytes_per_cycle: {value: 78, grade: guess, source: as gm_to_l1}
  request_cycles: {value: 2.6, grade: measured, source: "VT: 256 rows of 256 B take 868 cycles, latency included"}
  burst_cycles: {value: 2.48, grade: fitted, source: "GEMM, COPY"}
  min_cycles: {value: 20, grade: guess, source: as gm_to_ub}
  latency_cycles: {value: 200, grade: guess, source: as gm_to_l1}
gm_to_ub:
  bytes_per_cycle: {value: 125, grade: measured, source: KPP}
  miss_bytes_per_cycle: {value: 80, grade: measured, source: "VT: 64 KiB take 1354 cycles, latency included"}
  request_cycles: {value: 1, grade: guess, source: one request a cycle}
  burst_cycles: {value: 3.673, grade: fitted, source: COPY}
  min_cycles: {value: 20, grade: measured, source: "COPY: 128 B copies issue every 20.6 cycles"}
  latency_cycles: {value: 215.4, grade: fitted, source: "LAB; KPP has 185"}
ub_to_gm:
  bytes_per_cycle: {value: 111, grade: measured, source: "LAB: 200 GB/s with two copies in flight; PEAK: 108"}
  miss_bytes_per_cycle: {value: 90, grade: measured, source: "VT: 64 KiB to new lines take 971 cycles, latency included"}
  request_cycles: {value: 1, grade: guess, source: one request a cycle}
  burst_cycles: {value: 2.989, grade: fitted, source: LAB}
  min_cycles: {value: 20, grade: guess, source: as gm_to_ub}
  latency_cycles: {value: 248.1, grade: fitted, source: "LAB; KPP has 150"}
l0c_to_gm:
  bytes_per_cycle: {value: 117, grade: measured, source: KPP}
  miss_bytes_per_cycle: {value: 117, grade: guess, source: as on a hit}
  request_cycles: {value: 1, grade: guess, source: one request a cycle}
  burst_cycles: {value: 0, grade: guess, source: not published}
  min_cycles: {value: 90, grade: measured, source: KPP}
  latency_cycles: {value: 35, grade: measured, source: VT}
l1_to_l0a:
  bytes_per_cycle: {value: 256, grade: spec, source: CUBE}
  gap_cycles: {value: 2, grade: measured, source: KPP}
  latency_cycles: {value: 28, grade: spec, source: LOAD}
l1_to_l0b:
  bytes_per_cycle: {value: 128, grade: spec, source: CUBE}
  gap_cycles: {value: 2, grade: measured, source: KPP}
  latency_cycles: {value: 28, grade: spec, source: LOAD}
l0c_to_l1:
  bytes_per_cycle: {value: 128, grade: spec, source: CUBE}
  gap_cycles: {value: 2, grade: guess, source: as l1_to_l0a}
  latency_cycles: {value: 20, grade: spec, source: FIXP}
l1_to_tables:
  bytes_per_cycle: {value: 32, grade: spec, source: CUBE}
  gap_cycles: {value: 2, grade: guess, source: as l1_to_l0a}
  latency_cycles: {value: 28, grade: guess, source: as l1_to_l0a}
cube_vector_bytes_per_cycle: {value: 0, grade: spec, source: ARCH}

cube_macs_per_cycle: {value: 4096, grade: spec, source: CUBE}
mmad_gap_cycles: {value: 8, grade: measured, source: "GEMM: 10; UNIT: 7 to 9"}
mmad_latency_cycles: {value: 55, grade: measured, source: "VT: 63 from idle, the gap included"}
unit_flag_cycles: {value: 16, grade: guess, source: about the time to finish one 512 B unit of L0C}

vector_bytes_per_cycle: {value: 256, grade: spec, source: VEC}
vector_min_cycles: {value: 4, grade: measured, source: KPP}
vector_write_conflict_cycles: {value: 0.77, grade: measured, source: BANK}
vector_costs:  # each grade is that of the least certain of the three figures
  add: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 22}, grade: measured, source: "VEC; BANK"}
  mul: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 23}, grade: measured, source: "VEC; VT"}
  max: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 20}, grade: measured, source: "VEC; VT"}
  div: {value: {fp32_cycles: 4, fp16_cycles: 4, latency_cycles: 31}, grade: measured, source: "KPP; PTO"}
  adds: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 25}, grade: guess, source: "VEC; PTO"}
  muls: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 26}, grade: measured, source: "VEC; PTO"}
  maxs: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 23}, grade: measured, source: "VEC; PTO"}
  axpy: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 26}, grade: guess, source: "VEC; latency as muls"}
  abs: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 29}, grade: guess, source: "VEC; PTO"}
  exp: {value: {fp32_cycles: 2, fp16_cycles: 4, latency_cycles: 31}, grade: measured, source: "VEC; PTO"}
  ln: {value: {fp32_cycles: 2, fp16_cycles: 4, latency_cycles: 33}, grade: measured, source: "VEC; PTO"}
  sqrt: {value: {fp32_cycles: 2, fp16_cycles: 4, latency_cycles: 31}, grade: guess, source: "VEC; PTO"}
  cast: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 32}, grade: guess, source: "VEC; PTO"}
  repeat_max: {value: {fp32_cycles: 7, fp16_cycles: 7, latency_cycles: 32}, grade: guess, source: "VEC; PTO"}
  repeat_sum: {value: {fp32_cycles: 7, fp16_cycles: 7, latency_cycles: 44}, grade: guess, source: "VEC; PTO"}
  block_max: {value: {fp32_cycles: 1, fp16_cycles: 7, latency_cycles: 31}, grade: guess, source: "VEC; PTO"}
  block_sum: {value: {fp32_cycles: 1, fp16_cycles: 7, latency_cycles: 38}, grade: guess, source: "VEC; PTO"}
  brcb: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 18}, grade: guess, source: "VEC; PTO"}
  copy_ub: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 24}, grade: guess, source: "VEC; PTO"}
  gather: {value: {fp32_cycles: 12, fp16_cycles: 24, latency_cycles: 24}, grade: guess, source: "KPP; PTO"}
  reciprocal: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 31}, grade: guess, source: "VEC; latency as sqrt"}
  mul_add: {value: {fp32_cycles: 2, fp16_cycles: 2, latency_cycles: 26}, grade: guess, source: "VEC; latency as muls"}
  pair_sum: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 38}, grade: guess, source: "VEC; latency as block_sum"}
  compare: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 20}, grade: guess, source: "VEC; latency as max"}
  select: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 20}, grade: guess, source: "VEC; latency as max"}
  gather_mask: {value: {fp32_cycles: 2, fp16_cycles: 2, latency_cycles: 24}, grade: guess, source: "VEC; latency as gather"}
  gatherb: {value: {fp32_cycles: 3, fp16_cycles: 3, latency_cycles: 24}, grade: guess, source: "VEC; latency as gather"}
  transpose: {value: {fp32_cycles: 1, fp16_cycles: 1, latency_cycles: 24}, grade: guess, source: "VEC; latency as copy_ub"}
  sort: {value: {fp32_cycles: 16, fp16_cycles: 16, latency_cycles: 44}, grade: guess, source: "VEC; latency as repeat_sum"}
saturate: {value: false, grade: guess, source: "our choice, to keep faults visible; the vendor's pages disagree on the default (SAT)"}

issue_cycles: {value: 4, grade: guess, source: "ADD: 3 copies, an add and their flags take 26 cycles"}
flag_issue_cycles: {value: 1, grade: guess, source: PTO}
scalar_access_cycles: {value: 10, grade: guess, source: "ADD: two loads, an add and a store take 34 cycles"}
cross_core_cycles: {value: 750.4, grade: fitted, source: "XBENCH; VT bounds it between 200 and 900"}
queue_depth_ops: {value: 1024, grade: guess, source: "one bound for all pipes, which counts flags too; deeper than LIMITS"}
ai_cpu:
  dispatch_cycles: {value: 200, grade: guess, source: PYPTO}
  poll_cycles: {value: 240, grade: guess, source: PYPTO}
  release_cycles: {value: 390, grade: guess, source: PYPTO}

links:
  topology: {value: mesh, grade: spec, source: LINK}
  ranks: {value: 8, grade: spec, source: LINK}
  package_ranks: {value: 1, grade: spec, source: LINK}
  write_gb_per_s: {value: 20.284, grade: measured, source: "HIXL: 2 MiB blocks on A2, by DMA"}
  read_gb_per_s: {value: 26.814, grade: measured, source: "HIXL: 2 MiB blocks on A2, by DMA"}
  round_trip_us: {value: 0.31, grade: fitted, source: "TGET: reads through UB; taken to hold for writes and signals"}
