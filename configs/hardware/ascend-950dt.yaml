# Ascend 950DT (9581): 32 cube and 64 vector cores at 1650 MHz, with faster HBM than the 950PR
format: 1
name: ascend-950dt
base: ascend-950pr

hbm_gb_per_s: {value: 3460, grade: measured, source: "DG: the most that a real kernel reached; INI implies 4220"}
