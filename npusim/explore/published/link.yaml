# Timings of links between chips that others published. points.py explains the keys.
format: 1
series:

- group: pto_tget
  timed: PTO-ISA TGET
  measured_by: Huawei PTO team
  source: "hw-native-sys/pto-isa@3186c381bd49:kernels/manual/a2a3/tget_bandwidth/README.md"
  licence: CANN Open Software License 2.0
  method: on-core counter
  note: >-
    One vector core reads another chip's memory through a 4 KiB UB tile, and stores it locally. Times are converted from
    ticks at 50 MHz. The source says A2 or A3; its DMA rows level off at 20 GB/s, so the chip is taken to be an A2
  use: fit
  schedule: same
  hardware: ascend-910b2
  kernel: {type: "remote_read.py:RemoteRead", buffer_bytes: 4096, repeats: 1}
  points:
  - {id: pto_tget-01, time_us: 0.7256, kernel: {length_bytes: 4096}, per_repeat: true}
  - {id: pto_tget-03, time_us: 2.9996, kernel: {length_bytes: 16384}, per_repeat: true}
  - {id: pto_tget-05, time_us: 11.5924, kernel: {length_bytes: 65536}, per_repeat: true}
  - {id: pto_tget-07, time_us: 48.1944, kernel: {length_bytes: 262144}, per_repeat: true}
  - {id: pto_tget-09, time_us: 186.3586, kernel: {length_bytes: 1048576}, per_repeat: true}
  - {id: pto_tget-11, time_us: 758.4824, kernel: {length_bytes: 4194304}, per_repeat: true}
  left_out:
  - reason: DMA engines are not modelled
    ids: [pto_tget-02, pto_tget-04, pto_tget-06, pto_tget-08, pto_tget-10, pto_tget-12]
