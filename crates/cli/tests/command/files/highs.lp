\ File written by HiGHS .lp file handler
min
 obj: +1.5 x -2 y + [ +8 x * x +4 x * y +10 y * y  ]/2  +4
st
 low: +2 x +1 y >= +2
 high: -1 x +2 y <= +6
bounds
 x <= 20
end
