\Problem name: EXAMPLE
Minimize
 cost: 1.5 x - 2 y + [ 8 x ^2 + 4 x * y + 10 y ^2 ] / 2 + 4
Subject To
 low: 2 x + y >= 2
 high: - x + 2 y <= 6
Bounds
 x <= 20
End
