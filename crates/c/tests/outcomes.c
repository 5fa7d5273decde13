// Certificates, limits and callbacks.

#include "check.h"

static void infeasible(void) {
  // x0 + x1 >= 3 conflicts with the upper bounds. The second row plays no part.
  karush_solver s = make((karush_problem){
      .q = VECTOR(0, 0), .a = DENSE(2, 2, 1, 1, 1, 0), .l = VECTOR(3, 0.5), .ub = VECTOR(1, 1)});
  const karush_info info = solve(s);
  CHECK(info.status == KARUSH_INFEASIBLE && info.objective == INFINITY && info.conflict > 0);
  double y[2], z[2];
  OK(karush_solver_dual(s, BUFFER(y), BUFFER(z), &error));
  NEAR(y[0] + y[1] + z[0], 0), NEAR(y[0] + z[1], 0);
  CHECK(y[0] < 0 && y[1] <= 0 && 3 * y[0] + 0.5 * y[1] + z[0] + z[1] < 0);

  int32_t rows[2], bounds[2], found;
  OK(karush_solver_irreducible_conflict(s, INT_BUFFER(rows), INT_BUFFER(bounds), &found, &error));
  CHECK(found && rows[0] == KARUSH_AT_LOWER && rows[1] == KARUSH_INACTIVE);
  CHECK(bounds[0] == KARUSH_AT_UPPER && bounds[1] == KARUSH_AT_UPPER);
  OK(karush_solver_set_row_limits(s, VECTOR(2, 0.5), VECTOR(2, INFINITY), &error));
  OK(karush_solver_irreducible_conflict(s, INT_BUFFER(rows), INT_BUFFER(bounds), &found, &error));
  CHECK(!found);
  OPTIMUM(s, 1, 1);
  OK(karush_solver_free(s));
}

static void unbounded(void) {
  karush_solver s = make((karush_problem){.p = DENSE(2, 2, 1, -1, -1, 1), .q = VECTOR(-1, 0)});
  const karush_info info = solve(s);
  CHECK(info.status == KARUSH_UNBOUNDED && info.objective == -INFINITY);
  double ray[2];
  OK(karush_solver_primal(s, BUFFER(ray), &error));
  CHECK(ray[0] > 0);
  NEAR(ray[1] / ray[0], 1);
  OK(karush_solver_free(s));
}

static karush_solver by_interior_point(void) {
  karush_solver solver = make(PLANTED);
  OK(karush_solver_set_text(solver, "backend", "interior-point", &error));
  return solver;
}

static void check_limit(const char *name, double value, const char *status) {
  karush_solver s = by_interior_point();
  OK(karush_solver_set_number(s, name, value, &error));
  CHECK(strcmp(karush_status_name(solve(s).status), status) == 0);
  OK(karush_solver_set_number(s, name, INFINITY, &error));
  OPTIMUM(s, 1, 2, 3);
  OK(karush_solver_free(s));
}

static void cutoff(void) {
  karush_solver s = make(PLANTED);
  OK(karush_solver_set_text(s, "backend", "active-set", &error));
  OK(karush_solver_set_cutoff(s, -100, &error));
  const karush_info info = solve(s);
  CHECK(info.status == KARUSH_CUTOFF && -100 <= info.objective && info.objective <= 4);
  OK(karush_solver_free(s));
}

// It stops when the calls that are left run out.
static int32_t count_down(const karush_progress *progress, void *left) {
  CHECK(strcmp(progress->backend, "interior-point") == 0 && !progress->is_auxiliary);
  CHECK(progress->is_repeat || isfinite(progress->objective));
  return !progress->is_repeat && --*(int *)left == 0;
}

static int32_t re_enter(const karush_progress *progress, void *solver) {
  karush_info info;
  FAILS(KARUSH_ERROR_BUSY, "another call", karush_solver_solve(solver, &info, &error));
  FAILS(KARUSH_ERROR_BUSY, "another call", karush_solver_remove_rows(solver, INTS(0), &error));
  CHECK(karush_solver_free(solver) == KARUSH_ERROR_BUSY);

  karush_solver other = make(PLANTED);
  OPTIMUM(other, 1, 2, 3);
  OK(karush_solver_free(other));
  return !progress->is_repeat;
}

static void callbacks(void) {
  karush_solver s = by_interior_point();
  karush_info info;
  int left = 1;
  FAILS(KARUSH_ERROR_NULL, "info is null",
        karush_solver_solve_with(s, count_down, &left, NULL, &error));
  OK(karush_solver_solve_with(s, count_down, &left, &info, &error));
  CHECK(info.status == KARUSH_INTERRUPTED && left == 0);

  OK(karush_solver_start_cold(s, &error));
  OK(karush_solver_solve_with(s, re_enter, s, &info, &error));
  CHECK(info.status == KARUSH_INTERRUPTED && info.rows == 2);

  OK(karush_solver_start_cold(s, &error));
  OK(karush_solver_solve_with(s, count_down, &left, &info, &error));
  CHECK(info.status == KARUSH_OPTIMAL && left < 0);
  NEAR(info.objective, 4);
  OK(karush_solver_free(s));
}

int main(void) {
  infeasible();
  unbounded();
  check_limit("max_iterations", 0, "iteration-limit");
  check_limit("time_limit", 0, "time-limit");
  cutoff();
  callbacks();
  CHECK(strcmp(karush_status_name(KARUSH_OK), "unknown") == 0);
  CHECK(strcmp(karush_version(), VERSION) == 0);
}
