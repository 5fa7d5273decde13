\* diet_plan *\
Maximize
profit: - end + w + 3 x + 2 y
Subject To
_C1: end - x >= -1
_C2: w + x - y = 5.5
cap: x + y <= 4.5
Bounds
 end free
 w = 2
 x <= 4
 -inf <= y <= 1
End
