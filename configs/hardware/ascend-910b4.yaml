# Ascend 910B4 (Atlas A2): 20 cube and 40 vector cores at 1650 MHz, half the L2 and slower HBM
format: 1
name: ascend-910b4
base: ascend-910b2

cube_cores: {value: 20, grade: spec, source: INI}
clock_mhz: {value: 1650, grade: guess, source: "ROOF; INI says 1500, too slow for the rates in PEAK"}
l2_mib: {value: 96, grade: spec, source: INI}
hbm_gb_per_s: {value: 747.2, grade: fitted, source: "TRAIN; ROOF's ceiling is 800"}
l2_read_bytes_per_cycle: {value: 1888, grade: fitted, source: TRAIN}
