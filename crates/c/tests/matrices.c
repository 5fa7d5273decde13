// Every way to store a matrix gives the same problem, at the start and in an update.

#include "check.h"

static void check_planted(karush_solver solver) {
  const karush_info info = OPTIMUM(solver, 1, 2, 3);
  double y[2], z[3];
  OK(karush_solver_dual(solver, BUFFER(y), BUFFER(z), &error));
  NEAR(y[0], 1), NEAR(y[1], -2), NEAR(info.objective, 4);
  CHECK(z[0] == 0 && z[1] == 0 && z[2] == 0);
  CHECK(info.primal_residual < 1e-9 && info.dual_residual < 1e-9 && info.gap < 1e-9);
  CHECK(info.variables == 3 && info.rows == 2 && info.convexity_checked);
}

static void check_forms(karush_matrix p, karush_matrix a) {
  karush_problem problem = PLANTED;
  problem.p = p, problem.a = a;
  karush_solver solver = make(problem);
  check_planted(solver);
  OK(karush_solver_free(solver));

  // A dense pattern holds the new entries, and an empty one does not.
  const karush_matrix old[][2] = {
      {DENSE(3, 3, 9, 1, 1, 1, 9, 1, 1, 1, 9), DENSE(2, 3, 1, 1, 1, 2, 3, 4)}, {ZERO, ZERO}};
  for (int k = 0; k < 2; k++) {
    problem.p = old[k][0], problem.a = old[k][1];
    solver = make(problem);
    CHECK(solve(solver).status == (k == 0 ? KARUSH_OPTIMAL : KARUSH_INFEASIBLE));
    OK(karush_solver_set_hessian(solver, &p, &error));
    OK(karush_solver_set_rows(solver, &a, &error));
    check_planted(solver);
    OK(karush_solver_free(solver));
  }
}

static void an_update_clears_the_entries_that_it_lacks(void) {
  karush_solver solver =
      make((karush_problem){.p = DENSE(2, 2, 2, 1, 1, 2), .q = VECTOR(-3, -3), .c = 5});
  NEAR(OPTIMUM(solver, 1, 1).objective, 2);
  const karush_matrix diagonal =
      MATRIX(KARUSH_CSC, 2, 2, VECTOR(1, 3), .starts = INTS(0, 1, 2), .indices = INTS(0, 1));
  OK(karush_solver_set_hessian(solver, &diagonal, &error));
  OPTIMUM(solver, 3, 1);
  OK(karush_solver_set_hessian(solver, &ZERO, &error));
  OK(karush_solver_set_bounds(solver, VECTOR(0, 0), VECTOR(4, 5), &error));
  OPTIMUM(solver, 4, 5);
  OK(karush_solver_free(solver));
}

int main(void) {
  const karush_matrix p[] = {
      PLANTED.p,
      MATRIX(KARUSH_ROW_MAJOR, 3, 3, VECTOR(4, 1, 0, NAN, 3, -1, NAN, NAN, 2),
             .triangle = KARUSH_UPPER),
      MATRIX(KARUSH_COLUMN_MAJOR, 3, 3, VECTOR(4, 1, 0, NAN, 3, -1, NAN, NAN, 2),
             .triangle = KARUSH_LOWER),
      MATRIX(KARUSH_CSC, 3, 3, VECTOR(4, 1, 3, -1, 2), .starts = INTS(0, 1, 3, 5),
             .indices = INTS(0, 0, 1, 1, 2), .triangle = KARUSH_UPPER),
      MATRIX(KARUSH_CSR, 3, 3, VECTOR(4, 99, 1, 3, -1, 2), .starts = INTS(0, 2, 4, 6),
             .indices = INTS(0, 2, 0, 1, 1, 2), .triangle = KARUSH_LOWER),
  };
  const karush_matrix a[] = {
      PLANTED.a,
      MATRIX(KARUSH_COLUMN_MAJOR, 2, 3, VECTOR(1, 0, 2, 1, 0, 3)),
      // Padded, with and without padding at the end.
      MATRIX(KARUSH_ROW_MAJOR, 2, 3, VECTOR(1, 2, 0, NAN, 0, 1, 3, NAN), .stride = 4),
      MATRIX(KARUSH_COLUMN_MAJOR, 2, 3, VECTOR(1, 0, NAN, 2, 1, NAN, 0, 3), .stride = 3),
      MATRIX(KARUSH_CSC, 2, 3, VECTOR(1, 2, 1, 3), .starts = INTS(0, 1, 3, 4),
             .indices = INTS(0, 0, 1, 1)),
      // Out of order, with a repeat.
      MATRIX(KARUSH_CSR, 2, 3, VECTOR(2, 1, 1, 1, 2), .starts = INTS(0, 2, 5),
             .indices = INTS(1, 0, 2, 1, 2)),
  };
  for (size_t i = 0; i < sizeof p / sizeof *p; i++) {
    for (size_t j = 0; j < sizeof a / sizeof *a; j++) check_forms(p[i], a[j]);
  }
  an_update_clears_the_entries_that_it_lacks();
}
