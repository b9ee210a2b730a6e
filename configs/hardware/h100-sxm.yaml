# NVIDIA H100 SXM (Hopper): 132 SMs, 80 GB of HBM3. For flash_attention only
#
# A constant is a plain value, or {value, grade, source}; ascend-910b2.yaml explains the grades.
# docs/hopper.md spells out the source keys (FA3, FGS, ...).
format: 1
name: h100-sxm

sms: {value: 132, grade: spec, source: FA3}
clock_mhz: {value: 1450, grade: fitted, source: "MLA: about 1600 at the power limit; the data sheet's peak is at 1830"}
launch_us: {value: 1.3, grade: fitted, source: "RRZE: 1.3 to 2.5 back to back; the timed rows include their events"}
cta_start_cycles: {value: 3890, grade: fitted, source: "no figure is published"}

smem_kib: {value: 228, grade: spec, source: FGS}
register_kib: {value: 256, grade: spec, source: FGS}

hbm_gb_per_s: {value: 3100, grade: measured, source: "AIC: decode reaches 3010 to 3100"}
hbm_latency_cycles: {value: 393, grade: measured, source: "HB: 762 from HBM, 369 from L2"}
l2_mib: {value: 50, grade: spec, source: FGS}
l2_read_bytes_per_cycle: {value: 4560, grade: guess, source: "LUO: 3942 on 114 SMs, scaled to 132"}
l2_write_bytes_per_cycle: {value: 2000, grade: guess, source: half the reads' rate}
copy_bytes_per_cycle: {value: 64, grade: guess, source: an SM's port}
copy_issue_cycles: {value: 32, grade: measured, source: FGS}
tma_latency_cycles: {value: 406, grade: measured, source: "HB: 369; FGS: 37 to wake"}
load_latency_cycles: {value: 264, grade: measured, source: HB}
cluster_bytes_per_cycle: {value: 16.5, grade: measured, source: "LUO: 3.3 TB/s in all, on 114 SMs at 1755 MHz"}
cluster_latency_cycles: {value: 180, grade: measured, source: LUO}

tensor_flops_per_cycle: {value: 4096, grade: spec, source: MLA}
wgmma_gap_cycles: {value: 0.579, grade: fitted, source: "no figure is published"}
wgmma_latency_cycles: {value: 65, grade: measured, source: FGS}
mufu_per_cycle: {value: 15.7, grade: fitted, source: "FA3: the peak is 16"}
fp32_per_cycle: {value: 103, grade: fitted, source: "FGS: the peak is 128"}
softmax_fixed_cycles: {value: 263, grade: fitted, source: "190 to 260 instructions in fmha_v2's main loop"}
epilogue_fixed_cycles: {value: 3640, grade: fitted, source: "no figure is published"}
