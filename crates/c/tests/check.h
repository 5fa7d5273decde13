// Assertions, and a problem with a known answer, for the tests in C and C++.

#ifndef CHECK_H
#define CHECK_H

#include <karush.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static karush_error error;

static inline void check(int holds, const char *text, const char *file, int line) {
  if (!holds) {
    fprintf(stderr, "%s:%d: %s\nthe last error: %s\n", file, line, text, error.message);
    exit(1);
  }
}

#define CHECK(...) check(!!(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)
#define OK(...) CHECK((__VA_ARGS__) == KARUSH_OK)
#define FAILS(code, words, ...) \
  (error.message[0] = 0, CHECK((__VA_ARGS__) == code && strstr(error.message, words)))
#define NEAR(a, b) CHECK(fabs((a) - (b)) < 1e-9)

#ifndef __cplusplus

#define COUNT(type, ...) (int64_t)(sizeof((type[]){__VA_ARGS__}) / sizeof(type))
#define VECTOR(...) ((karush_vector){(double[]){__VA_ARGS__}, COUNT(double, __VA_ARGS__)})
#define INTS(...) ((karush_int_vector){(int32_t[]){__VA_ARGS__}, COUNT(int32_t, __VA_ARGS__)})
#define BUFFER(array) ((karush_buffer){array, sizeof(array) / sizeof(double)})
#define INT_BUFFER(array) ((karush_int_buffer){array, sizeof(array) / sizeof(int32_t)})
#define EMPTY ((karush_vector){NULL, 0})
#define MATRIX(kind, m, n, ...) \
  ((karush_matrix){.format = kind, .rows = m, .columns = n, .values = __VA_ARGS__})
#define DENSE(m, n, ...) MATRIX(KARUSH_ROW_MAJOR, m, n, VECTOR(__VA_ARGS__))
#define ZERO ((karush_matrix){.format = KARUSH_ZERO})

// Its optimum is x = (1, 2, 3), with y = (1, -2), z = 0 and the objective 4.
#define PLANTED                                                    \
  ((karush_problem){.p = DENSE(3, 3, 4, 1, 0, 1, 3, -1, 0, -1, 2), \
                    .q = VECTOR(-7, -4, 2),                        \
                    .a = DENSE(2, 3, 1, 2, 0, 0, 1, 3),            \
                    .l = VECTOR(-INFINITY, 11),                    \
                    .u = VECTOR(5, 1e20)})

static inline karush_solver make(karush_problem problem) {
  karush_solver solver;
  OK(karush_solver_new(&problem, &solver, &error));
  return solver;
}

static inline karush_info solve(karush_solver solver) {
  karush_info info;
  OK(karush_solver_solve(solver, &info, &error));
  return info;
}

// Solves, and checks that this is the optimum.
#define OPTIMUM(solver, ...) check_optimum(solver, VECTOR(__VA_ARGS__), __FILE__, __LINE__)

static inline karush_info check_optimum(karush_solver solver, karush_vector expected,
                                        const char *file, int line) {
  const karush_info info = solve(solver);
  check(info.status == KARUSH_OPTIMAL, karush_status_name(info.status), file, line);
  double *x = malloc(expected.length * sizeof *x);
  OK(karush_solver_primal(solver, (karush_buffer){x, expected.length}, &error));
  for (int64_t j = 0; j < expected.length; j++) {
    check(fabs(x[j] - expected.data[j]) < 1e-9, "x is not the optimum", file, line);
  }
  free(x);
  return info;
}

#endif
#endif
