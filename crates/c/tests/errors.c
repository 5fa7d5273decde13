// Bad input is an error with a message, and changes nothing.

#include "check.h"

static karush_code attempt(karush_problem problem) {
  karush_solver solver = (karush_solver)&error;
  const karush_code code = karush_solver_new(&problem, &solver, &error);
  CHECK(solver == NULL);
  return code;
}

// Tries a bad A at the start, in an update and in an edit.
static void check_bad_rows(karush_code code, const char *words, karush_matrix a) {
  karush_problem problem = PLANTED;
  karush_solver solver = make(problem);
  problem.a = a;
  FAILS(code, words, attempt(problem));
  FAILS(code, words, karush_solver_set_rows(solver, &a, &error));
  FAILS(code, words, karush_solver_add_rows(solver, &a, problem.l, problem.u, &error));
  CHECK(OPTIMUM(solver, 1, 2, 3).rows == 2);
  OK(karush_solver_free(solver));
}

static void bad_matrices(void) {
  const karush_code size = KARUSH_ERROR_SIZE, data = KARUSH_ERROR_DATA;
  const karush_vector six = VECTOR(1, 2, 3, 4, 5, 6), two = VECTOR(1, 2);
  check_bad_rows(size, "number of values of A is 5, but must be 6", DENSE(2, 3, 1, 2, 3, 4, 5));
  check_bad_rows(size, "number of values of A is 7", DENSE(2, 3, 1, 2, 3, 4, 5, 6, 7));
  check_bad_rows(size, "number of rows of A is 3, but must be 2",
                 MATRIX(KARUSH_ROW_MAJOR, 3, 2, six));
  check_bad_rows(size, "number of columns of A is -3", MATRIX(KARUSH_ROW_MAJOR, 2, -3, six));
  check_bad_rows(size, "number of rows", MATRIX(KARUSH_ROW_MAJOR, INT64_MAX, 3, six));
  check_bad_rows(size, "stride of A is -3", MATRIX(KARUSH_ROW_MAJOR, 2, 3, six, .stride = -3));
  check_bad_rows(size, "of A", MATRIX(KARUSH_COLUMN_MAJOR, 2, 3, six, .stride = INT64_MAX));
  check_bad_rows(data, "overlap", MATRIX(KARUSH_ROW_MAJOR, 2, 3, six, .stride = 2));
  check_bad_rows(data, "no format", MATRIX(KARUSH_ZERO, 2, 3, six));
  check_bad_rows(data, "unknown format", MATRIX(9, 2, 3, six));
  check_bad_rows(data, "unknown triangle", MATRIX(KARUSH_ROW_MAJOR, 2, 3, six, .triangle = 9));
  check_bad_rows(data, "not square", MATRIX(KARUSH_ROW_MAJOR, 2, 3, six, .triangle = KARUSH_UPPER));
  check_bad_rows(data, "A[1, 0] is NaN", DENSE(2, 3, 1, 2, 3, NAN, 5, 6));
  check_bad_rows(KARUSH_ERROR_NULL, "A is null", MATRIX(KARUSH_ROW_MAJOR, 2, 3, {NULL, 6}));

#define CSR(s, i) MATRIX(KARUSH_CSR, 2, 3, two, .starts = s, .indices = i)
  check_bad_rows(size, "number of starts of A is 2", CSR(INTS(0, 2), INTS(0, 1)));
  check_bad_rows(size, "number of indices of A is 1", CSR(INTS(0, 1, 2), INTS(0)));
  check_bad_rows(data, "rise from 0", CSR(INTS(1, 1, 2), INTS(0, 1)));
  check_bad_rows(data, "rise from 0", CSR(INTS(0, 3, 2), INTS(0, 1)));
  check_bad_rows(data, "rise from 0", CSR(INTS(0, 1, 3), INTS(0, 1)));
  check_bad_rows(data, "index 3, but only 3 columns", CSR(INTS(0, 1, 2), INTS(0, 3)));
  check_bad_rows(data, "index -1", CSR(INTS(0, 1, 2), INTS(-1, 0)));
  // It is refused before a start is allocated for each row.
  check_bad_rows(
      size, "number of rows",
      MATRIX(KARUSH_CSC, INT32_MAX, 3, two, .starts = INTS(0, 1, 2, 2), .indices = INTS(0, 1)));
}

static void an_empty_problem_is_no_error(void) {
  karush_solver solver = make((karush_problem){.c = 2});
  const karush_info info = solve(solver);
  CHECK(info.status == KARUSH_OPTIMAL && info.objective == 2 && info.variables == 0);
  OK(karush_solver_primal(solver, (karush_buffer){NULL, 0}, &error));
  OK(karush_solver_free(solver));
}

static void bad_problems(void) {
  const karush_matrix one = DENSE(1, 1, 1);
  FAILS(KARUSH_ERROR_NULL, "q is null", attempt((karush_problem){.q = {NULL, 1}}));
  FAILS(KARUSH_ERROR_SIZE, "length of q is -1",
        attempt((karush_problem){.q = {one.values.data, -1}}));
  FAILS(KARUSH_ERROR_SIZE, "length of q",
        attempt((karush_problem){.q = {one.values.data, INT64_MAX}}));
  FAILS(KARUSH_ERROR_SIZE, "rows of P is 1, but must be 2",
        attempt((karush_problem){.p = one, .q = VECTOR(1, 2)}));
  FAILS(KARUSH_ERROR_SIZE, "length of ub",
        attempt((karush_problem){.q = VECTOR(1), .ub = VECTOR(1, 2)}));
  FAILS(KARUSH_ERROR_DATA, "q[1] is inf", attempt((karush_problem){.q = VECTOR(1, INFINITY)}));
  FAILS(KARUSH_ERROR_DATA, "name the one to read",
        attempt((karush_problem){.p = DENSE(2, 2, 2, 1, 0, 2), .q = VECTOR(1, 2)}));

  karush_solver solver = make((karush_problem){.p = DENSE(2, 2, 1, 2, 2, 1), .q = VECTOR(0, 0)});
  karush_info info;
  double x[2];
  FAILS(KARUSH_ERROR_NO_SOLUTION, "no solve", karush_solver_primal(solver, BUFFER(x), &error));
  FAILS(KARUSH_ERROR_NOT_CONVEX, "not convex", karush_solver_solve(solver, &info, &error));
  FAILS(KARUSH_ERROR_NO_SOLUTION, "no solve", karush_solver_primal(solver, BUFFER(x), &error));
  OK(karush_solver_set_number(solver, "assume_convex", 1, &error));
  CHECK(!OPTIMUM(solver, 0, 0).convexity_checked);
  OK(karush_solver_free(solver));
}

static void bad_calls(void) {
  const karush_code null = KARUSH_ERROR_NULL, size = KARUSH_ERROR_SIZE,
                    setting = KARUSH_ERROR_SETTING;
  karush_solver s = make(PLANTED), other;
  karush_info info;
  double y[2] = {7, 7};
  int64_t n;
  OPTIMUM(s, 1, 2, 3);

  FAILS(null, "problem is null", karush_solver_new(NULL, &other, &error));
  FAILS(null, "solver is null", karush_solver_new(&PLANTED, NULL, &error));
  FAILS(null, "solver is null", karush_solver_solve(NULL, &info, &error));
  FAILS(null, "info is null", karush_solver_solve(s, NULL, &error));
  FAILS(null, "callback is null", karush_solver_solve_with(s, NULL, NULL, &info, &error));
  FAILS(null, "rows is null", karush_solver_size(s, &n, NULL, &error));
  FAILS(null, "P is null", karush_solver_set_hessian(s, NULL, &error));
  FAILS(null, "A is null", karush_solver_set_rows(s, NULL, &error));
  FAILS(null, "name is null", karush_solver_set_number(s, NULL, 1, &error));
  FAILS(null, "value is null", karush_solver_set_text(s, "backend", NULL, &error));
  FAILS(null, "x is null", karush_solver_primal(s, (karush_buffer){NULL, 3}, &error));
  CHECK(karush_solver_start_cold(NULL, NULL) == null);
  OK(karush_solver_free(NULL));

  FAILS(size, "length of x is 2, but must be 3", karush_solver_primal(s, BUFFER(y), &error));
  FAILS(size, "length of z is 0",
        karush_solver_dual(s, BUFFER(y), (karush_buffer){NULL, 0}, &error));
  CHECK(y[0] == 7 && y[1] == 7);
  FAILS(size, "length of q", karush_solver_set_linear_cost(s, VECTOR(1, 2), &error));
  FAILS(size, "length of ub", karush_solver_set_bounds(s, VECTOR(9, 9, 9), EMPTY, &error));
  FAILS(size, "length of u", karush_solver_set_row_limits(s, VECTOR(0, 0), VECTOR(1), &error));
  FAILS(KARUSH_ERROR_NOT_CONVEX, "not convex",
        karush_solver_set_hessian(s, &DENSE(3, 3, 1, 0, 0, 0, -1, 0, 0, 0, 1), &error));
  FAILS(KARUSH_ERROR_DATA, "bounds[2] is 4",
        karush_solver_start_from_active_set(s, INTS(0, 0), INTS(0, 0, 4), &error));
  FAILS(KARUSH_ERROR_DATA, "index -1", karush_solver_remove_rows(s, INTS(0, -1), &error));
  FAILS(KARUSH_ERROR_DATA, "index 3", karush_solver_remove_variables(s, INTS(0, 3), &error));

  FAILS(setting, "those that do: eps_abs", karush_solver_set_number(s, "tol", 1, &error));
  FAILS(setting, "those that do: backend", karush_solver_set_text(s, "eps_abs", "1", &error));
  FAILS(setting, "interior-point", karush_solver_set_text(s, "backend", "simplex", &error));
  FAILS(setting, "not negative", karush_solver_set_number(s, "eps_abs", -1, &error));
  FAILS(setting, "whole", karush_solver_set_number(s, "max_iterations", 1.5, &error));
  FAILS(setting, "zero or more", karush_solver_set_number(s, "time_limit", NAN, &error));
  FAILS(setting, "0 or 1", karush_solver_set_number(s, "shrinking", 2, &error));
  FAILS(KARUSH_ERROR_DATA, "UTF-8", karush_solver_set_number(s, "\xff", 1, &error));
  OPTIMUM(s, 1, 2, 3);
  OK(karush_solver_free(s));
}

static void refusals(void) {
  karush_solver s = make(PLANTED);
  karush_info info;
  OK(karush_solver_set_text(s, "backend", "decomposition", &error));
  FAILS(KARUSH_ERROR_UNSUPPORTED, "cannot take", karush_solver_solve(s, &info, &error));
  OK(karush_solver_set_text(s, "backend", "interior-point", &error));
  OK(karush_solver_set_number(s, "memory_limit", 1, &error));
  FAILS(KARUSH_ERROR_MEMORY, "the limit is 1 bytes", karush_solver_solve(s, &info, &error));
  OK(karush_solver_reset_settings(s, &error));
  OPTIMUM(s, 1, 2, 3);
  OK(karush_solver_free(s));
}

int main(void) {
  bad_matrices();
  an_empty_problem_is_no_error();
  bad_problems();
  bad_calls();
  refusals();
}
