hardware: ascend-910b2
kernel:
  type: no_such_path.py:NoSuchPath
