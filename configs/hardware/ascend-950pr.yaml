# Ascend 950PR (9589): 32 cube and 64 vector cores at 1650 MHz
#
# ascend-910b2.yaml explains the grades, and docs/ascend-950.md spells out the source keys.
# A constant that is not listed here has no published figure. It keeps the 910B2's value, and counts as a guess.
format: 1
name: ascend-950pr
family: ascend-950
base: ascend-910b2

cube_cores: {value: 32, grade: spec, source: INI}
clock_mhz: {value: 1650, grade: spec, source: INI}
cube_launch_ratio: {value: 1, grade: measured, source: "GEMM: a matmul outlasts its mean core by 0.6 to 1.1 us"}
dispatch_us: {value: 0.016, grade: measured, source: "GEMM: what is left of that after launch_us, over 32 groups"}
start_gap_ratio: {value: 1, grade: guess, source: the same for all kinds of kernel}

l1_kib: {value: 512, grade: spec, source: ARCH}
l0a_kib: {value: 64, grade: spec, source: ARCH}
l0b_kib: {value: 64, grade: spec, source: ARCH}
l0c_kib: {value: 256, grade: spec, source: ARCH}
ub_kib: {value: 248, grade: spec, source: "ARCH: 256, less 8 for spills and the library"}
bt_kib: {value: 4, grade: spec, source: ARCH}
fb_kib: {value: 4, grade: spec, source: ARCH}
scale_kib: {value: 4, grade: guess, source: "MX: a tile's scales lie at its address / 16"}

hbm_gb_per_s: {value: 1600, grade: measured, source: COPY}
hbm_latency_cycles: {value: 228.9, grade: fitted, source: "COPY, ADD"}
l2_mib: {value: 128, grade: spec, source: INI}
l2_read_bytes_per_cycle: {value: 3200, grade: spec, source: "COPY: about 5.2 TB/s"}
l2_load_slowdown: {value: 0.2489, grade: fitted, source: "GEMM, COPY, FA"}
same_address_cycles: {value: 0.2936, grade: fitted, source: COPY}
ub_same_address_share: {value: 0, grade: measured, source: "COPY: reading one address costs 2% to UB, and 97% to L1"}
l2_split_cycles: {value: 0, grade: measured, source: "COPY: a pitch that is 2 bytes off costs 2% to UB"}
port_split_cycles: {value: 0, grade: measured, source: as l2_split_cycles}
refetches_straddled_lines: {value: false, grade: measured, source: "COPY: that pitch costs 8% to L1, and 91% on an A2"}

gm_to_l1:
  bytes_per_cycle: {value: 100, grade: spec, source: INI}
  latency_cycles: {value: 318.4, grade: guess, source: as gm_to_l1_nz}
gm_to_l1_nz:
  bytes_per_cycle: {value: 100, grade: spec, source: INI}
  burst_cycles: {value: 0, grade: fitted, source: "GEMM, COPY; the fit ends on this edge"}
  latency_cycles: {value: 318.4, grade: fitted, source: FA}
gm_to_ub:
  bytes_per_cycle: {value: 100, grade: spec, source: INI}
  latency_cycles: {value: 400.8, grade: fitted, source: "COPY, ADD"}
ub_to_gm:
  bytes_per_cycle: {value: 86, grade: spec, source: PEAK}
  miss_bytes_per_cycle: {value: 86, grade: guess, source: as on a hit}
l0c_to_gm:
  bytes_per_cycle: {value: 86, grade: spec, source: PEAK}
  miss_bytes_per_cycle: {value: 86, grade: guess, source: as on a hit}
  latency_cycles: {value: 250, grade: guess, source: as ub_to_gm}
l1_to_l0a:
  bytes_per_cycle: {value: 256, grade: spec, source: CUBE}
  latency_cycles: {value: 30, grade: spec, source: LOAD}
l1_to_l0b:
  bytes_per_cycle: {value: 256, grade: spec, source: CUBE}
  latency_cycles: {value: 30, grade: spec, source: LOAD}
l0c_to_l1:
  bytes_per_cycle: {value: 128, grade: spec, source: CUBE}
  latency_cycles: {value: 26, grade: spec, source: FIXP}
l1_to_ub:
  bytes_per_cycle: {value: 128, grade: spec, source: ARCH}
  gap_cycles: {value: 2, grade: guess, source: as l1_to_l0a}
  latency_cycles: {value: 30, grade: guess, source: as l1_to_l0a}
scale_bytes_per_cycle: {value: 32, grade: spec, source: CUBE}
cube_vector_bytes_per_cycle: {value: 128, grade: spec, source: "CUBE, ARCH"}
cube_vector_gap_cycles: {value: 2, grade: guess, source: as l1_to_l0a}
l0c_to_ub_latency_cycles: {value: 26, grade: spec, source: FIXP}
ub_to_l1_latency_cycles: {value: 30, grade: guess, source: as l1_to_l0a}

cube_macs_per_cycle: {value: 4096, grade: spec, source: CUBE}
fp32_mmad_cycles: {value: 8, grade: spec, source: CUBE}
mmad_gap_cycles: {value: 4, grade: guess, source: "FA2 sustains 516.5 cycles per mmad of 512, all overheads included"}

vector_bytes_per_cycle: {value: 256, grade: spec, source: ARCH}
vector_call_cycles: {value: 60, grade: guess, source: "PTO: a function with one load, add and store; SOFT has 49"}
vector_costs:  # of calls in the A2's style, per register. The latency is not used
  add: {value: {fp32_cycles: 1.5, fp16_cycles: 1.5}, grade: guess, source: "DUAL2: three accesses to UB, two per cycle"}
  mul: {value: {fp32_cycles: 1.5, fp16_cycles: 1.5}, grade: guess, source: as add}
  max: {value: {fp32_cycles: 1.5, fp16_cycles: 1.5}, grade: guess, source: as add}
  axpy: {value: {fp32_cycles: 1.5, fp16_cycles: 1.5}, grade: guess, source: as add}
  mul_add: {value: {fp32_cycles: 2, fp16_cycles: 2}, grade: guess, source: "DUAL2: four accesses to UB, two per cycle"}
  div: {value: {fp32_cycles: 2, fp16_cycles: 4}, grade: guess, source: RATE}
  repeat_max: {value: {fp32_cycles: 1, fp16_cycles: 1}, grade: guess, source: RATE}
  repeat_sum: {value: {fp32_cycles: 1, fp16_cycles: 1}, grade: guess, source: RATE}
  block_max: {value: {fp32_cycles: 1, fp16_cycles: 1}, grade: guess, source: RATE}
  block_sum: {value: {fp32_cycles: 1, fp16_cycles: 1}, grade: guess, source: RATE}
vector_unit:  # TIMING, UARCH, MEMBAR and PTO come from the vendor's simulator, and not from silicon
  start_cycles: {value: 23, grade: guess, source: PTO}
  drain_cycles: {value: 12, grade: guess, source: PTO}
  loop_entry_cycles: {value: 5, grade: fitted, source: SOFT}
  dispatch_width: {value: 5, grade: guess, source: UARCH}
  physical_registers: {value: 68, grade: guess, source: UARCH}
  queue_depth: {value: 58, grade: guess, source: UARCH}
  costs:
    add: {value: {latency_cycles: 7, interval_cycles: 1}, grade: guess, source: "TIMING; RATE"}
    mul: {value: {latency_cycles: 8, interval_cycles: 1}, grade: guess, source: "TIMING; RATE"}
    max: {value: {latency_cycles: 6, interval_cycles: 1}, grade: guess, source: "TIMING; RATE"}
    abs: {value: {latency_cycles: 5, interval_cycles: 1}, grade: guess, source: "TIMING; RATE"}
    logic: {value: {latency_cycles: 6, interval_cycles: 1}, grade: guess, source: "TIMING; RATE"}
    pattern: {value: {latency_cycles: 6, interval_cycles: 1}, grade: guess, source: "TIMING; RATE"}
    count: {value: {latency_cycles: 6, interval_cycles: 2}, grade: guess, source: "TIMING; RATE"}
    mul_add: {value: {latency_cycles: 9, interval_cycles: 2}, grade: guess, source: "TIMING; RATE"}
    exp: {value: {latency_cycles: 16, interval_cycles: 4}, grade: guess, source: "TIMING; RATE"}
    div: {value: {latency_cycles: 17, interval_cycles: 4}, grade: guess, source: "TIMING; RATE"}
    ln: {value: {latency_cycles: 18, interval_cycles: 4}, grade: guess, source: "TIMING; RATE"}
    exp_sub: {value: {latency_cycles: 18, interval_cycles: 4}, grade: guess, source: "TIMING; RATE"}
    cast: {value: {latency_cycles: 7, interval_cycles: 1}, grade: guess, source: "TIMING; RATE"}
    slow_cast: {value: {latency_cycles: 8, interval_cycles: 2}, grade: guess, source: "TIMING; RATE"}
    pack: {value: {latency_cycles: 11, interval_cycles: 1}, grade: guess, source: "TIMING; RATE"}
    interleave: {value: {latency_cycles: 11, interval_cycles: 2}, grade: guess, source: "TIMING; RATE"}
    reduce_max: {value: {latency_cycles: 16, interval_cycles: 1}, grade: guess, source: "TIMING; RATE"}
    reduce_sum: {value: {latency_cycles: 22, interval_cycles: 1}, grade: guess, source: "TIMING; RATE"}
    load: {value: {latency_cycles: 9, interval_cycles: 1}, grade: guess, source: "TIMING; RATE"}
    double_load: {value: {latency_cycles: 9, interval_cycles: 2}, grade: guess, source: "TIMING; RATE"}
    block_load: {value: {latency_cycles: 10, interval_cycles: 2}, grade: guess, source: "TIMING; RATE"}
    store: {value: {latency_cycles: 9, interval_cycles: 1}, grade: guess, source: "TIMING; RATE"}
    double_store: {value: {latency_cycles: 11, interval_cycles: 2}, grade: guess, source: "TIMING; RATE"}
    block_store: {value: {latency_cycles: 10, interval_cycles: 2}, grade: guess, source: "TIMING; RATE"}
    barrier: {value: {latency_cycles: 8, interval_cycles: 1}, grade: guess, source: MEMBAR}

cross_core_cycles: {value: 257.5, grade: fitted, source: FA}
queue_depths: {value: {mte1: 32, mte2: 16, mte3: 16, m: 16, fix: 32, v: 32}, grade: spec, source: ARCH}

links: null
