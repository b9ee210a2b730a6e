hardware: ascend-910b2
kernel:
  type: overlapping_tiles.py:OverlappingTiles
  fixed: true
