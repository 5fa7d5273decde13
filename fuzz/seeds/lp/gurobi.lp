\ Model plan
\ LP format - for model browsing. Use MPS format to capture full model detail.
Minimize
  1.5 flow[a-b,1] - 2 flow[c,1] + 4 Constant + [ 8 flow[a-b,1] ^2
   + 4 flow[a-b,1] * flow[c,1] + 10 flow[c,1] ^2 ] / 2 
Subject To
 low: 2 flow[a-b,1] + flow[c,1] + Rglow = 9
 high[0]: - flow[a-b,1] + 2 flow[c,1] <= 6
 R2: <= 3
Bounds
\ Note: variable lower bounds are 0 unless specified otherwise
 flow[a-b,1] <= 20
 flow[c,1] <= 20
 Rglow <= 7
 Constant = 1
End
