// Edits and warm starts.

#include "check.h"

static void edits(void) {
  // The nearest point to (1, 2).
  karush_solver s = make((karush_problem){.p = DENSE(2, 2, 2, 0, 0, 2), .q = VECTOR(-2, -4)});
  OPTIMUM(s, 1, 2);
  OK(karush_solver_add_rows(s, &DENSE(1, 2, 1, 1), EMPTY, VECTOR(1), &error));
  OPTIMUM(s, 0, 1);

  // A variable that relaxes the row at a price of 1. The last solution keeps its length.
  OK(karush_solver_add_variables(s, VECTOR(1), &DENSE(1, 1, -1), VECTOR(0), EMPTY, &ZERO, &error));
  int64_t n, m;
  double x[2];
  OK(karush_solver_size(s, &n, &m, &error));
  OK(karush_solver_primal(s, BUFFER(x), &error));
  CHECK(n == 3 && m == 1);
  NEAR(x[1], 1);
  OPTIMUM(s, 0.5, 1.5, 1);

  OK(karush_solver_remove_rows(s, INTS(0), &error));
  OPTIMUM(s, 1, 2, 0);
  OK(karush_solver_remove_variables(s, INTS(2, 0), &error));
  OPTIMUM(s, 2);

  // Curvature as a block of its own, and then coupled to the first variable.
  OK(karush_solver_add_variables(s, VECTOR(-12), &ZERO, EMPTY, EMPTY, &DENSE(1, 1, 4), &error));
  OPTIMUM(s, 2, 3);
  OK(karush_solver_add_variables(s, VECTOR(-5), &ZERO, EMPTY, EMPTY, &DENSE(3, 1, 1, 0, 2),
                                 &error));
  OPTIMUM(s, 1, 3, 2);
  OK(karush_solver_free(s));
}

static void starts(void) {
  karush_solver s = make(PLANTED);
  OK(karush_solver_set_text(s, "backend", "active-set", &error));
  const karush_info cold = OPTIMUM(s, 1, 2, 3);
  CHECK(strcmp(cold.backend, "active-set") == 0);
  int32_t rows[2], bounds[3];
  OK(karush_solver_active_set(s, INT_BUFFER(rows), INT_BUFFER(bounds), &error));
  CHECK(rows[0] == KARUSH_AT_UPPER && rows[1] == KARUSH_AT_LOWER && bounds[2] == KARUSH_INACTIVE);
  OK(karush_solver_free(s));

  for (int kind = 0; kind < 4; kind++) {
    s = make(PLANTED);
    OK(karush_solver_set_text(s, "backend", "active-set", &error));
    const karush_vector x = VECTOR(1, 2, 3), y = VECTOR(1, -2), z = VECTOR(0, 0, 0);
    const karush_int_vector held = {rows, 2}, loose = {bounds, 3};
    if (kind == 0) OK(karush_solver_start_from_point(s, x, &error));
    if (kind == 1) OK(karush_solver_start_from_primal_dual(s, x, y, z, &error));
    if (kind >= 2) OK(karush_solver_start_from_active_set(s, held, loose, &error));
    if (kind == 3) OK(karush_solver_start_cold(s, &error));
    const int64_t iterations = OPTIMUM(s, 1, 2, 3).iterations;
    CHECK(kind == 3 ? iterations == cold.iterations : iterations < cold.iterations);
    OK(karush_solver_free(s));
  }
}

int main(void) {
  edits();
  starts();
}
