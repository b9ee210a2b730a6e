# Ascend 950PR (9579): 28 cube and 56 vector cores at 1650 MHz
format: 1
name: ascend-950pr-28
base: ascend-950pr

cube_cores: {value: 28, grade: spec, source: INI}
hbm_gb_per_s: {value: 1600, grade: guess, source: as with 32 cores}
