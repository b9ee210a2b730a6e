hardware: ascend-910b2
kernel:
  type: slot_never_freed.py:SlotNeverFreed
  fixed: true
