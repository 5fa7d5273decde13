// The C half of closed_loop.rs, which writes the file of steps and reads the result.

#include <karush.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static karush_error error;

static void require(int holds, const char *fault) {
  if (!holds) {
    fprintf(stderr, "%s\n", fault);
    exit(1);
  }
}

static void check(karush_code code) { require(code == KARUSH_OK, error.message); }

static karush_vector next(FILE *file, int64_t length) {
  double *data = malloc(length * sizeof *data);
  require(data && fread(data, sizeof *data, length, file) == (size_t)length, "the file is short");
  return (karush_vector){data, length};
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + 1e-9 * time.tv_nsec;
}

int main(int argc, char **argv) {
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  require(file != NULL, "usage: closed-loop FILE");
  const double *sizes = next(file, 4).data;
  const int64_t n = sizes[0], m = sizes[1], steps = sizes[2], periods = sizes[3];

  karush_problem problem = {0};
  problem.p = (karush_matrix){KARUSH_ROW_MAJOR, .rows = n, .columns = n, next(file, n * n)};
  problem.a = (karush_matrix){KARUSH_ROW_MAJOR, .rows = m, .columns = n, next(file, m * n)};
  problem.lb = next(file, n);
  problem.ub = next(file, n);
  const double *vectors = next(file, steps * (n + 2 * m)).data;
  problem.q = (karush_vector){vectors, n};
  problem.l = (karush_vector){vectors + n, m};
  problem.u = (karush_vector){vectors + n + m, m};

  karush_solver solver;
  check(karush_solver_new(&problem, &solver, &error));
  check(karush_solver_set_number(solver, "threads", 1, &error));
  double x[n], fastest = INFINITY, sum = 0;
  for (int64_t period = 0; period < periods; period++) {
    const double start = now();
    for (int64_t step = 0; step < steps; step++) {
      const double *q = vectors + step * (n + 2 * m);
      const karush_vector l = {q + n, m}, u = {q + n + m, m};
      karush_info info;
      check(karush_solver_set_linear_cost(solver, (karush_vector){q, n}, &error));
      check(karush_solver_set_row_limits(solver, l, u, &error));
      check(karush_solver_solve(solver, &info, &error));
      require(info.status == KARUSH_OPTIMAL, "a step has no optimum");
      check(karush_solver_primal(solver, (karush_buffer){x, n}, &error));
      sum += fabs(x[0]);
    }
    const double seconds = now() - start;
    fastest = seconds < fastest ? seconds : fastest;
  }
  printf("%.17g %.17g\n", fastest / steps, sum);
  return karush_solver_free(solver);
}
