# Ascend 910B1 (Atlas A2): 24 cube and 48 vector cores at 1850 MHz
format: 1
name: ascend-910b1
base: ascend-910b2

clock_mhz: {value: 1850, grade: spec, source: INI}
