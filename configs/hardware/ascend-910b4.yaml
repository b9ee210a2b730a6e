# Ascend 910B4 (Atlas A2): 20 cube and 40 vector cores at 1650 MHz, half the L2 and slower HBM
format: 1
name: ascend-910b4
base: ascend-910b2

cube_cores: {value: 20, grade: spec, source: INI}
clock_mhz: {value: 1650, grade: guess, source: "ROOF; INI says 1500, too slow for the rates in PEAK"}
l2_mib: {value: 96, grade: spec, source: INI}
hbm_gb_per_s: {value: 632, grade: guess, source: "79% of the 800 in ROOF, as the 910B1 reaches"}
l2_read_bytes_per_cycle: {value: 1515, grade: guess, source: the 910B2's scaled by the ceilings in ROOF}
l2_write_bytes_per_cycle: {value: 470, grade: guess, source: the 910B2's scaled by the ceilings in ROOF}
