hardware: ascend-910b2
kernel:
  type: stale_stage.py:StaleStage
  fixed: true
