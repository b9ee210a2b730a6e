# One die of an Ascend 910C (Atlas A3, 910_9382): 24 cube and 48 vector cores at 1800 MHz
format: 1
name: ascend-910c
base: ascend-910b2

hbm_gb_per_s: {value: 1265, grade: guess, source: "79% of the 1600 in CM, about the share that the 910B1 reaches"}

links:
  topology: {value: switch, grade: spec, source: LINK}
  ranks: {value: 16, grade: guess, source: a machine of eight packages}
  package_ranks: {value: 2, grade: spec, source: LINK}
  write_gb_per_s: {value: 164.6, grade: measured, source: "HIXL: 2 MiB blocks on A3, by DMA, between unnamed dies"}
  read_gb_per_s: {value: 165.3, grade: measured, source: "HIXL: 2 MiB blocks on A3, by DMA, between unnamed dies"}
  round_trip_us: {value: 0.31, grade: guess, source: as the 910B2}
