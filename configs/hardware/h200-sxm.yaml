# NVIDIA H200 SXM (Hopper): the H100's chip with 141 GB of HBM3e. For flash_attention only
format: 1
name: h200-sxm
base: h100-sxm

hbm_gb_per_s: {value: 4320, grade: measured, source: "AIC: decode reaches 4300 to 4320"}
