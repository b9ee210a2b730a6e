hardware: ascend-910b2
kernel:
  type: wrong_answer.py:WrongAnswer
  fixed: true
