Minimize
 obj: + 1 e2 + 2 scenario + 3 a|b + 4 f( + 5 (g) + 6 Constant + [ + 1 f( ^2
 + 2 f( * (g) + 2 (g) ^2 ] / 2 + 7
Subject To
 r(: + 1 e2 + 1 scenario + 1 a|b + 1 f( + 1 (g) + 1 Constant >= 1
 s|): + 1 f( + 1 (g) >= 0
Bounds
 0 <= e2 <= 4
 0 <= scenario <= 4
 0 <= a|b <= 4
 0 <= f( <= 4
 0 <= (g) <= 4
 Constant = 1
End
