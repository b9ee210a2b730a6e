# One die of an Ascend 910C (Atlas A3, 910_9382): 24 cube and 48 vector cores at 1800 MHz
format: 1
name: ascend-910c
base: ascend-910b2

hbm_gb_per_s: {value: 1330, grade: guess, source: "83% of the 1600 in CM, as the 910B1 reaches"}
