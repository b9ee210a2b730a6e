# Ascend 910B3 (Atlas A2): 20 cube and 40 vector cores at 1800 MHz
format: 1
name: ascend-910b3
base: ascend-910b2

cube_cores: {value: 20, grade: spec, source: INI}
