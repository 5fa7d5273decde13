// Shares a demand between two plants, whose costs are x^2/2 and x^2/2 + x/2. They can give at most
// 1 and 2.

#include <karush.h>
#include <stdio.h>
#include <stdlib.h>

static karush_error error;

static void check(karush_code code) {
  if (code != KARUSH_OK) {
    fprintf(stderr, "%s\n", error.message);
    exit(1);
  }
}

static int near(double a, double b) { return a - b < 1e-9 && b - a < 1e-9; }

int main(void) {
  const double diagonal[] = {1, 1}, q[] = {0, 0.5}, sum[] = {1, 1}, lb[] = {0, 0}, ub[] = {1, 2};
  const int32_t starts[] = {0, 1, 2}, indices[] = {0, 1};
  double demand = 0;
  const karush_vector limit = {&demand, 1};
  const karush_problem problem = {
      .p = {.format = KARUSH_CSC,
            .rows = 2,
            .columns = 2,
            .values = {diagonal, 2},
            .starts = {starts, 3},
            .indices = {indices, 2}},
      .q = {q, 2},
      .a = {.format = KARUSH_ROW_MAJOR, .rows = 1, .columns = 2, .values = {sum, 2}},
      .l = limit,
      .u = limit,
      .lb = {lb, 2},
      .ub = {ub, 2},
  };
  karush_solver solver;
  check(karush_solver_new(&problem, &solver, &error));

  // A demand, the first plant's share of it, and the price.
  const double expected[][3] = {{0.25, 0.25, 0.25}, {1, 0.75, 0.75}, {2.5, 1, 2}};
  karush_info info;
  double x[2], y[1], z[2];
  int is_right = 1;
  for (int k = 0; k < 3; k++) {
    demand = expected[k][0];
    check(karush_solver_set_row_limits(solver, limit, limit, &error));
    check(karush_solver_solve(solver, &info, &error));
    check(karush_solver_primal(solver, (karush_buffer){x, 2}, &error));
    check(karush_solver_dual(solver, (karush_buffer){y, 1}, (karush_buffer){z, 2}, &error));
    printf("demand %.2f: outputs %.2f and %.2f, price %.2f\n", demand, x[0], x[1], -y[0]);
    is_right &= info.status == KARUSH_OPTIMAL && near(x[0] + x[1], demand);
    is_right &= near(x[0], expected[k][1]) && near(-y[0], expected[k][2]);
  }

  // Too much demand is an answer, not an error.
  demand = 4;
  check(karush_solver_set_row_limits(solver, limit, limit, &error));
  check(karush_solver_solve(solver, &info, &error));
  printf("demand %.2f: %s, by %.2f\n", demand, karush_status_name(info.status), info.conflict);
  is_right &= info.status == KARUSH_INFEASIBLE && near(info.conflict, 1);

  karush_solver_free(solver);
  return !is_right;
}
