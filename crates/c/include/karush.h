// Karush: convex quadratic programs, and predictions by support vector machines.
//
// Errors. A function that can fail returns KARUSH_OK or a negative code. Its last argument receives
// the message, and may be null. Any other null pointer is an error, unless it is said to be allowed.
// A rejected update or edit changes nothing, and a call that fails fills no buffer.
//
// Memory. Each array comes with its length, which is checked against the problem. The caller
// promises that the array is that long, that it does not change during the call, that no output
// overlaps another argument, and that a handle is not used once it is freed. Karush keeps no
// pointer to the caller's memory.
//
// Allocation. After the first solve by the active set or the interior point, updates, warm starts,
// solves and copies of the solution allocate nothing. Edits and errors do, as do the last resorts
// that the manual lists under "Without allocating".
//
// cbindgen generates this file from crates/c/src. Do not edit it.

#ifndef KARUSH_H
#define KARUSH_H

#include <stdint.h>

// The bytes in a karush_error's message.
#define KARUSH_MESSAGE_SIZE 512

// In an active set: neither limit holds the row or the variable.
#define KARUSH_INACTIVE 0

// In an active set: the lower limit holds it.
#define KARUSH_AT_LOWER 1

// In an active set: the upper limit holds it.
#define KARUSH_AT_UPPER 2

// In an active set: an equality, a fixed variable, or limits that cross.
#define KARUSH_AT_BOTH 3

// What a karush_solver points to.
typedef struct karush_solver_state karush_solver_state;

// What a karush_svm points to.
typedef struct karush_svm_state karush_svm_state;

// KARUSH_OK, or a negative KARUSH_ERROR_ value. How a solve ended is a karush_status instead.
typedef int32_t karush_code;

// How a matrix is stored: KARUSH_ZERO, KARUSH_ROW_MAJOR, KARUSH_COLUMN_MAJOR, KARUSH_CSR or
// KARUSH_CSC.
typedef int32_t karush_format;

// Which entries of a matrix are read: KARUSH_WHOLE, KARUSH_UPPER or KARUSH_LOWER.
typedef int32_t karush_triangle;

// Numbers that a call reads.
typedef struct karush_vector {
  // It may be null if the length is zero.
  const double *data;
  // The number of entries.
  int64_t length;
} karush_vector;

// Integers that a call reads.
typedef struct karush_int_vector {
  // It may be null if the length is zero.
  const int32_t *data;
  // The number of entries.
  int64_t length;
} karush_int_vector;

// A dense or sparse matrix in the caller's memory. Leave the fields that do not apply as zeros.
typedef struct karush_matrix {
  // The storage.
  karush_format format;
  // The entries to read.
  karush_triangle triangle;
  // The number of rows.
  int64_t rows;
  // The number of columns.
  int64_t columns;
  // The entries. Zeros that a sparse matrix stores are part of its pattern.
  struct karush_vector values;
  // Dense: the distance between consecutive rows or columns, or zero if they lie end to end. The
  // last one needs no padding.
  int64_t stride;
  // Sparse: where each row or column begins, from 0, and then the number of values.
  struct karush_int_vector starts;
  // Sparse: the column or row of each value, from 0, in any order. Repeated entries add up.
  struct karush_int_vector indices;
} karush_matrix;

// Minimise 1/2 x'Px + q'x + c subject to l <= Ax <= u and lb <= x <= ub.
//
// Start from zeros, and set the parts that the problem has. A limit of magnitude 1e20 or more is
// infinite, as is every entry of a vector of limits that is left empty.
typedef struct karush_problem {
  // P, which is n by n and positive semidefinite. KARUSH_ZERO makes a linear program.
  struct karush_matrix p;
  // q, whose length is the number of variables, n.
  struct karush_vector q;
  // The objective's constant.
  double c;
  // A, which is m by n.
  struct karush_matrix a;
  // The rows' lower limits. The longer of l and u gives the number of rows, m.
  struct karush_vector l;
  // The rows' upper limits. A row whose limits are equal is an equality.
  struct karush_vector u;
  // The variables' lower bounds.
  struct karush_vector lb;
  // The variables' upper bounds.
  struct karush_vector ub;
} karush_problem;

// A problem with its settings, its factorisations and its last solution. It takes one call at a
// time, from any thread. Different solvers can run at once.
typedef struct karush_solver_state *karush_solver;

// Receives the reason for an error. A call that succeeds leaves it untouched.
typedef struct karush_error {
  // UTF-8, terminated by a zero, and cut short if need be. Indices in it start at zero.
  char message[KARUSH_MESSAGE_SIZE];
} karush_error;

// A string that ends with a zero.
typedef const char *karush_string;

// How a solve ended, from KARUSH_OPTIMAL to KARUSH_CUTOFF. It is positive, so it never equals a
// karush_code. The first three and the last were checked on the caller's own data. With the
// others, x is the best point found.
typedef int32_t karush_status;

// The outcome of a solve, but for its vectors.
typedef struct karush_info {
  // How the solve ended, which says what its vectors hold.
  karush_status status;
  // 1 if P was shown to be convex. If it is 0, optimal means a KKT point.
  int32_t convexity_checked;
  // The length of x and z.
  int64_t variables;
  // The length of y.
  int64_t rows;
  // The iterations of all the back ends that ran.
  int64_t iterations;
  // The objective at x: infinity if the problem is infeasible, and minus infinity if unbounded.
  double objective;
  // The largest violation of a row or a bound, or the error of a ray.
  double primal_residual;
  // The largest magnitude in Px + q + A'y + z, or the error of a proof of infeasibility.
  double dual_residual;
  // The distance between the primal and dual objectives.
  double gap;
  // The largest relative residual, which says how good a point without a verdict is.
  double accuracy;
  // If the problem is infeasible, how far the conflicting limits must move in all. Otherwise 0.
  double conflict;
  // The time of the solve, set-up and checking included.
  double seconds;
  // The name of the back end that gave the answer. The string is static.
  const char *backend;
} karush_info;

// The state of a solve, as a callback sees it. A value that is not known is NaN.
typedef struct karush_progress {
  // The iterations so far.
  int64_t iteration;
  // The objective at the current point, which need not be feasible.
  double objective;
  // The back end's estimate of the primal residual.
  double primal_residual;
  // Its estimate of the dual residual.
  double dual_residual;
  // Its estimate of the duality gap.
  double gap;
  // The time since the solve began.
  double seconds;
  // The name of the back end that is running. The string is static.
  const char *backend;
  // 1 if no iteration has ended since the last call. Such calls come every 50 ms.
  int32_t is_repeat;
  // 1 if the figures belong to an auxiliary problem, such as the search for a certificate.
  int32_t is_auxiliary;
} karush_progress;

// Called after each iteration, on the thread that called the solve. Return 0 to go on, and
// anything else to end the solve as KARUSH_INTERRUPTED.
//
// It may use other solvers, but a call on its own returns KARUSH_ERROR_BUSY. It must return: no
// longjmp and no exception. karush.hpp catches an exception, and rethrows it after the solve.
typedef int32_t (*karush_callback)(const struct karush_progress *progress, void *context);

// Room for numbers that a call writes.
typedef struct karush_buffer {
  // It may be null if the length is zero.
  double *data;
  // Exactly the number of entries that the call writes.
  int64_t length;
} karush_buffer;

// Room for integers that a call writes.
typedef struct karush_int_buffer {
  // It may be null if the length is zero.
  int32_t *data;
  // Exactly the number of entries that the call writes.
  int64_t length;
} karush_int_buffer;

// A trained support vector machine. Any number of threads may predict with it at once.
typedef struct karush_svm_state *karush_svm;

// The sizes of a model.
typedef struct karush_svm_info {
  // The numbers in a row. A table's column of text takes one for each of its categories, in the
  // order of `schema.columns` in the model's file: 1 for the row's own, and 0 for the rest. A model
  // in LIBSVM's format does not record its width, and also takes longer rows.
  int64_t features;
  // The classes: none in a regression, and +1 (normal) and -1 (outlier) in a one-class model.
  int64_t classes;
  // The decision values of a row.
  int64_t machines;
  // 1 if the model gives the classes' probabilities.
  int32_t has_probabilities;
} karush_svm_info;

// The call succeeded.
#define KARUSH_OK 0

// A pointer or a handle is null.
#define KARUSH_ERROR_NULL -1

// A length or a shape is wrong.
#define KARUSH_ERROR_SIZE -2

// A value or an index is not allowed, a matrix is malformed, or P is not symmetric.
#define KARUSH_ERROR_DATA -3

// P is not convex.
#define KARUSH_ERROR_NOT_CONVEX -4

// A setting is unknown or out of range.
#define KARUSH_ERROR_SETTING -5

// The named back end cannot take the problem, or the model cannot give what was asked.
#define KARUSH_ERROR_UNSUPPORTED -6

// The problem needs more memory than the limit or the system allows.
#define KARUSH_ERROR_MEMORY -7

// There has been no solve, or the last one returned an error.
#define KARUSH_ERROR_NO_SOLUTION -8

// The solver is in another call: on another thread, or the one that is running this callback.
#define KARUSH_ERROR_BUSY -9

// A model's file is missing or malformed.
#define KARUSH_ERROR_FILE -10

// A bug in Karush. A solver that has returned this can only be freed.
#define KARUSH_ERROR_INTERNAL -11

// A matrix of zeros, in whatever shape the call needs. Its other fields must be empty.
#define KARUSH_ZERO 0

// Dense: entry (i, j) is values[i * stride + j].
#define KARUSH_ROW_MAJOR 1

// Dense: entry (i, j) is values[j * stride + i].
#define KARUSH_COLUMN_MAJOR 2

// Compressed rows: entry (i, indices[k]) is values[k], for starts[i] <= k < starts[i + 1].
#define KARUSH_CSR 3

// Compressed columns: entry (indices[k], j) is values[k], for starts[j] <= k < starts[j + 1].
#define KARUSH_CSC 4

// Every entry is read. P must then be symmetric up to rounding.
#define KARUSH_WHOLE 0

// The matrix is symmetric. Entries with i <= j are read, and the rest are ignored.
#define KARUSH_UPPER 1

// The matrix is symmetric. Entries with i >= j are read, and the rest are ignored.
#define KARUSH_LOWER 2

// x, y and z meet the KKT conditions, and x is inside its bounds exactly.
#define KARUSH_OPTIMAL 1

// No x meets the constraints. y and z prove it: A'y + z = 0, and the sum of each multiplier times
// its limit is negative. The active set names the limits that conflict. A lower limit above its
// own upper one needs no multiplier, and is marked KARUSH_AT_BOTH.
#define KARUSH_INFEASIBLE 2

// The constraints can be met, and the objective falls for ever along the ray x.
#define KARUSH_UNBOUNDED 3

// No verdict could be proved.
#define KARUSH_INACCURATE 4

// The iteration cap was reached.
#define KARUSH_ITERATION_LIMIT 5

// The time limit was reached.
#define KARUSH_TIME_LIMIT 6

// The callback stopped the solve.
#define KARUSH_INTERRUPTED 7

// No feasible point has an objective under the cutoff. The objective is a lower bound.
#define KARUSH_CUTOFF 8

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// The library's version, such as "0.1.0". The string is static.
const char *karush_version(void);

// Checks and copies a problem, and makes a solver with the default settings. On an error, *solver
// is null. The first solve does the work of setting up, and checks that P is convex.
karush_code karush_solver_new(const struct karush_problem *problem,
                              karush_solver *solver,
                              struct karush_error *error);

// Frees a solver, which no thread may use afterwards. Null is allowed. From the solver's own
// callback, it frees nothing and returns KARUSH_ERROR_BUSY.
karush_code karush_solver_free(karush_solver solver);

// Gives the numbers of variables and of rows, after all edits so far.
karush_code karush_solver_size(karush_solver solver,
                               int64_t *variables,
                               int64_t *rows,
                               struct karush_error *error);

// Changes a setting that is a number. The defaults give the right answer in any units.
//
//     eps_abs, eps_rel     Replace the default test by absolute and relative tolerances on the
//                          residuals. If only one is set, the other is zero.
//     violation_tolerance  Replaces it by LIBSVM's test, for decomposition.
//     gap_tolerance        Adds a bound on the relative duality gap to that test.
//     max_iterations       By default, each back end has a generous cap of its own.
//     time_limit           In seconds. The default is none.
//     memory_limit         The most bytes for a factorisation. The default is 8e9.
//     threads              The most threads for a large factorisation. 1 keeps a solve on the
//                          caller's thread, and 0, the default, allows one for each core.
//     assume_convex        1 skips the check of P. Optimal then means a KKT point.
//     shrinking            0 stops decomposition from setting variables aside.
karush_code karush_solver_set_number(karush_solver solver,
                                     karush_string name,
                                     double value,
                                     struct karush_error *error);

// Changes a setting that is text.
//
//     backend  "auto", which is the default, "interior-point", "active-set", "decomposition" or
//              "conjugate-gradient". The one that is named runs, or the solve says why it cannot.
karush_code karush_solver_set_text(karush_solver solver,
                                   karush_string name,
                                   karush_string value,
                                   struct karush_error *error);

// Returns every setting to its default. The cutoff stays.
karush_code karush_solver_reset_settings(karush_solver solver, struct karush_error *error);

// Lets later solves end as KARUSH_CUTOFF once no feasible point can have a smaller objective than
// this. A solve that finds the optimum first still returns it. Infinity switches it off.
karush_code karush_solver_set_cutoff(karush_solver solver,
                                     double objective,
                                     struct karush_error *error);

// Solves the problem as it now stands, starting from the last solution. An infeasible problem or a
// limit is no error: the call returns KARUSH_OK, and info->status tells.
karush_code karush_solver_solve(karush_solver solver,
                                struct karush_info *info,
                                struct karush_error *error);

// The same with a callback, which is passed `context`. The context may be null.
karush_code karush_solver_solve_with(karush_solver solver,
                                     karush_callback callback,
                                     void *context,
                                     struct karush_info *info,
                                     struct karush_error *error);

// The name of a status, such as "iteration-limit", or "unknown". The string is static.
const char *karush_status_name(karush_status status);

// Copies x from the last solve: the variables, or the ray if the problem is unbounded. Later
// updates and edits change neither that solution nor its lengths.
karush_code karush_solver_primal(karush_solver solver,
                                 struct karush_buffer x,
                                 struct karush_error *error);

// Copies the multipliers of the rows, y, and of the bounds, z, or the certificate if the problem
// is infeasible. Px + q + A'y + z = 0, so they are positive at an upper limit.
karush_code karush_solver_dual(karush_solver solver,
                               struct karush_buffer y,
                               struct karush_buffer z,
                               struct karush_error *error);

// Says which limit holds each row and each variable, from KARUSH_INACTIVE to KARUSH_AT_BOTH.
karush_code karush_solver_active_set(karush_solver solver,
                                     struct karush_int_buffer rows,
                                     struct karush_int_buffer bounds,
                                     struct karush_error *error);

// Finds conflicting limits of which none can be left out, and marks them as an active set does.
// *found is 0, and the buffers are untouched, unless the problem is proved infeasible. It takes a
// few solves, and leaves the last solution as it is.
karush_code karush_solver_irreducible_conflict(karush_solver solver,
                                               struct karush_int_buffer rows,
                                               struct karush_int_buffer bounds,
                                               int32_t *found,
                                               struct karush_error *error);

// Replaces q.
karush_code karush_solver_set_linear_cost(karush_solver solver,
                                          struct karush_vector q,
                                          struct karush_error *error);

// Replaces lb and ub, which are both given in full. Any entry may turn finite or infinite.
karush_code karush_solver_set_bounds(karush_solver solver,
                                     struct karush_vector lb,
                                     struct karush_vector ub,
                                     struct karush_error *error);

// Replaces l and u, which are both given in full. Infinite limits switch a row off.
karush_code karush_solver_set_row_limits(karush_solver solver,
                                         struct karush_vector l,
                                         struct karush_vector u,
                                         struct karush_error *error);

// Replaces P, in any format. If the old P was dense, or its pattern holds the new entries, that
// pattern stays and nothing is allocated.
karush_code karush_solver_set_hessian(karush_solver solver,
                                      const struct karush_matrix *p,
                                      struct karush_error *error);

// Replaces A, in any format. If the old A was dense, or its pattern holds the new entries, that
// pattern stays and nothing is allocated.
karush_code karush_solver_set_rows(karush_solver solver,
                                   const struct karush_matrix *a,
                                   struct karush_error *error);

// Starts the next solve from x, which need not be feasible. A poor start costs time, never
// correctness.
karush_code karush_solver_start_from_point(karush_solver solver,
                                           struct karush_vector x,
                                           struct karush_error *error);

// Starts the next solve from x and the multipliers y and z. A limit is taken as active where its
// multiplier is not zero.
karush_code karush_solver_start_from_primal_dual(karush_solver solver,
                                                 struct karush_vector x,
                                                 struct karush_vector y,
                                                 struct karush_vector z,
                                                 struct karush_error *error);

// Starts the next solve from a guess at the active set, as karush_solver_active_set writes it.
karush_code karush_solver_start_from_active_set(karush_solver solver,
                                                struct karush_int_vector rows,
                                                struct karush_int_vector bounds,
                                                struct karush_error *error);

// Starts the next solve without a guess.
karush_code karush_solver_start_cold(karush_solver solver, struct karush_error *error);

// Appends the rows l <= Ax <= u. One of l and u may be empty, for no limit. Like every edit, it
// keeps the working set, and whatever factor it leaves valid.
karush_code karush_solver_add_rows(karush_solver solver,
                                   const struct karush_matrix *a,
                                   struct karush_vector l,
                                   struct karush_vector u,
                                   struct karush_error *error);

// Appends variables with the costs q, the columns a, and the bounds lb and ub, which may be empty.
//
// p is their columns of P, with a row for each old variable and each new one, or else their own
// square block. With KARUSH_ZERO they have no curvature.
karush_code karush_solver_add_variables(karush_solver solver,
                                        struct karush_vector q,
                                        const struct karush_matrix *a,
                                        struct karush_vector lb,
                                        struct karush_vector ub,
                                        const struct karush_matrix *p,
                                        struct karush_error *error);

// Removes these rows, in any order. Later ones are renumbered.
karush_code karush_solver_remove_rows(karush_solver solver,
                                      struct karush_int_vector rows,
                                      struct karush_error *error);

// Removes these variables, in any order, as if they were zero. Later ones are renumbered.
karush_code karush_solver_remove_variables(karush_solver solver,
                                           struct karush_int_vector variables,
                                           struct karush_error *error);

// Loads a model: Karush's own if the name ends in .json, and otherwise LIBSVM's. Either may be
// gzipped. On Windows the path is UTF-8. On an error, *svm is null.
karush_code karush_svm_load(karush_string path, karush_svm *svm, struct karush_error *error);

// Frees a model, which no thread may be using, or use afterwards. Null is allowed.
karush_code karush_svm_free(karush_svm svm);

// Gives the sizes of a model.
karush_code karush_svm_describe(karush_svm svm,
                                struct karush_svm_info *info,
                                struct karush_error *error);

// Gives a class's label, as predictions have it, and its name, as the training data had it.
// Classes are counted from zero, in the order of their probabilities. The model owns the name.
karush_code karush_svm_class(karush_svm svm,
                             int64_t index,
                             double *label,
                             const char **name,
                             struct karush_error *error);

// Writes each row's label, or its value in a regression. The rows are in the data's own units, and
// the model applies any scaling. In a dense matrix, NaN is a missing cell. A label is the machines'
// vote, which need not be the most probable class.
karush_code karush_svm_predict(karush_svm svm,
                               const struct karush_matrix *rows,
                               struct karush_buffer labels,
                               struct karush_error *error);

// Writes f(x) of each machine on each row, one row after another.
karush_code karush_svm_decision_values(karush_svm svm,
                                       const struct karush_matrix *rows,
                                       struct karush_buffer values,
                                       struct karush_error *error);

// Writes each row's probability of each class, one row after another.
karush_code karush_svm_probabilities(karush_svm svm,
                                     const struct karush_matrix *rows,
                                     struct karush_buffer probabilities,
                                     struct karush_error *error);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* KARUSH_H */
