\* Source Pyomo model name=unknown *\

min 
o:
+4 ONE_VAR_CONSTANT
+1.5 x(1)
-2 x(2)
+ [
+8 x(1) ^ 2
+4 x(1) * x(2)
+10 x(2) ^ 2
+2 y ^ 2
] / 2

s.t.

r_l_a_:
+2 x(1)
+1 x(2)
>= 2

r_u_a_:
+2 x(1)
+1 x(2)
<= 9

c_e_b_:
+1 y
= 1

bounds
   1 <= ONE_VAR_CONSTANT <= 1
   0 <= x(1) <= 20
   0 <= x(2) <= 20
   -inf <= y <= +inf
end
