// Karush for C++17 and Eigen: ownership, exceptions, and Eigen's matrices as arguments.
//
// Each method calls the function of the same name in karush.h, which documents it.

#ifndef KARUSH_HPP
#define KARUSH_HPP

#include <Eigen/Core>
#include <Eigen/SparseCore>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "karush.h"

namespace karush {

// Bad input. An infeasible problem or a limit is a Solution's status instead.
class Error : public std::runtime_error {
 public:
  Error(karush_code code, const char *message) : std::runtime_error(message), code_(code) {}
  karush_code code() const noexcept { return code_; }

 private:
  karush_code code_;
};

namespace detail {

template <class Function, class... Arguments>
void call(Function function, const Arguments &...arguments) {
  karush_error error;
  const karush_code code = function(arguments..., &error);
  if (code != KARUSH_OK) throw Error(code, error.message);
}

template <class Result, class Array>
Result span(Array &array) {
  return {array.data(), static_cast<int64_t>(array.size())};
}

// The flag alone is not enough: Eigen 3.4 sets it on indexed views, which have no data().
template <class Dense, class = void>
inline constexpr bool holds_doubles = false;
template <class Dense>
inline constexpr bool holds_doubles<Dense, std::void_t<decltype(std::declval<Dense>().data())>> =
    (Dense::Flags & Eigen::DirectAccessBit) != 0 && std::is_same_v<typename Dense::Scalar, double>;

struct Free {
  void operator()(karush_solver solver) const noexcept { karush_solver_free(solver); }
  void operator()(karush_svm svm) const noexcept { karush_svm_free(svm); }
};

}  // namespace detail

// An argument that is a vector: any of Eigen's, a std::vector<double>, or {} for an empty one.
// Contiguous doubles are read in place. Anything else, such as an expression, is evaluated into a
// copy, which allocates. Do not keep one beyond the call.
class Vector {
 public:
  Vector() = default;
  Vector(const Vector &) = delete;
  Vector(const std::vector<double> &v) : view_(detail::span<karush_vector>(v)) {}

  template <class Dense>
  Vector(const Eigen::DenseBase<Dense> &v) {
    static_assert(Dense::IsVectorAtCompileTime, "a vector is needed; take a row or a column");
    if constexpr (detail::holds_doubles<Dense>) {
      view_ = detail::span<karush_vector>(v.derived());
      if (v.derived().innerStride() == 1) return;
    }
    copy_ = v.derived().matrix().template cast<double>();
    view_ = detail::span<karush_vector>(copy_);
  }

  operator karush_vector() const { return view_; }

 private:
  karush_vector view_{};
  Eigen::VectorXd copy_;
};

// An argument that is a matrix: dense, sparse or diagonal, in either storage order, or {} for
// zeros. Give one triangle of P as P.selfadjointView<Eigen::Upper>() or <Eigen::Lower>.
//
// Dense doubles, their blocks and transposes, and a compressed SparseMatrix<double> or a Map or
// Ref of one are read in place. Anything else is evaluated into a copy, which allocates. Do not
// keep one beyond the call.
class Matrix {
 public:
  Matrix() = default;
  Matrix(const Matrix &) = delete;

  template <class Dense>
  Matrix(const Eigen::DenseBase<Dense> &m) {
    if constexpr (detail::holds_doubles<Dense>) {
      const Dense &d = m.derived();
      if (d.innerStride() == 1 && d.outerStride() >= d.innerSize()) {
        view_dense(d);
        return;
      }
    }
    view_dense(dense_ = m.derived().matrix().template cast<double>());
  }

  template <class Sparse>
  Matrix(const Eigen::SparseMatrixBase<Sparse> &m) {
    using Plain = Eigen::SparseMatrix<double, Sparse::IsRowMajor ? Eigen::RowMajor : 0, int32_t>;
    if constexpr (std::is_same_v<Sparse, Plain> || std::is_same_v<Sparse, Eigen::Map<Plain>> ||
                  std::is_same_v<Sparse, Eigen::Map<const Plain>> ||
                  std::is_same_v<Sparse, Eigen::Ref<const Plain>>) {
      // A Ref to some columns of a matrix need not start at its first value.
      if (m.derived().isCompressed() && m.derived().outerIndexPtr()[0] == 0) {
        view_sparse(m.derived());
        return;
      }
    }
    sparse_.emplace() = m.derived().template cast<double>();
    sparse_->makeCompressed();
    view_sparse(*sparse_);
  }

  template <class Diagonal>
  Matrix(const Eigen::DiagonalBase<Diagonal> &m) {
    dense_ = m.diagonal().template cast<double>().reshaped();
    sparse_.emplace(m.rows(), m.cols()).setIdentity();
    sparse_->coeffs() = dense_.array();
    view_sparse(*sparse_);
  }

  template <class Dense, unsigned Mode>
  Matrix(const Eigen::SelfAdjointView<Dense, Mode> &m) : Matrix(m.nestedExpression()) {
    view_.triangle = Mode & Eigen::Upper ? KARUSH_UPPER : KARUSH_LOWER;
  }

  template <class Sparse, unsigned Mode>
  Matrix(const Eigen::SparseSelfAdjointView<Sparse, Mode> &m) : Matrix(m.matrix()) {
    view_.triangle = Mode & Eigen::Upper ? KARUSH_UPPER : KARUSH_LOWER;
  }

  const karush_matrix *get() const { return &view_; }

 private:
  template <class Dense>
  void view_dense(const Dense &m) {
    view_.format = Dense::IsRowMajor ? KARUSH_ROW_MAJOR : KARUSH_COLUMN_MAJOR;
    view_.rows = m.rows();
    view_.columns = m.cols();
    if (m.size() == 0) return;
    view_.stride = m.outerStride();
    view_.values = {m.data(), (m.outerSize() - 1) * m.outerStride() + m.innerSize()};
  }

  template <class Sparse>
  void view_sparse(const Sparse &m) {
    view_.format = Sparse::IsRowMajor ? KARUSH_CSR : KARUSH_CSC;
    view_.rows = m.rows();
    view_.columns = m.cols();
    view_.values = {m.valuePtr(), m.nonZeros()};
    view_.starts = {m.outerIndexPtr(), m.outerSize() + 1};
    view_.indices = {m.innerIndexPtr(), m.nonZeros()};
  }

  karush_matrix view_{};
  Eigen::MatrixXd dense_;
  // Even an empty SparseMatrix allocates.
  std::optional<Eigen::SparseMatrix<double, Eigen::ColMajor, int32_t>> sparse_;
};

// The status, the objective and the other fields of karush_info, with the vectors.
struct Solution : karush_info {
  Eigen::VectorXd x, y, z;
};

// The limit that holds each row and each variable, from KARUSH_INACTIVE to KARUSH_AT_BOTH.
struct ActiveSet {
  std::vector<int32_t> rows, bounds;
};

// Minimises 1/2 x'Px + q'x + c subject to l <= Ax <= u and lb <= x <= ub. It can be moved.
class Solver {
 public:
  // Give {} for a part that the problem lacks.
  Solver(const Matrix &p, const Vector &q, const Matrix &a = {}, const Vector &l = {},
         const Vector &u = {}, const Vector &lb = {}, const Vector &ub = {}, double c = 0) {
    const karush_problem problem{*p.get(), q, c, *a.get(), l, u, lb, ub};
    karush_solver solver;
    detail::call(karush_solver_new, &problem, &solver);
    solver_.reset(solver);
  }

  // The solver owns the result, which the next solve overwrites.
  const Solution &solve() & {
    karush_info info;
    call(karush_solver_solve, &info);
    return collect(info);
  }

  // `stop` takes a const karush_progress &, and returns true to end the solve. An exception from it
  // also ends the solve, and is then rethrown. The solver stays usable.
  template <class Stop>
  const Solution &solve(Stop &&stop) & {
    struct Context {
      Stop &stop;
      std::exception_ptr thrown;
    } context{stop, nullptr};
    const karush_callback callback = [](const karush_progress *progress, void *given) -> int32_t {
      Context &own = *static_cast<Context *>(given);
      try {
        return own.thrown || own.stop(*progress);
      } catch (...) {
        own.thrown = std::current_exception();
        return 1;
      }
    };
    karush_info info;
    call(karush_solver_solve_with, callback, &context, &info);
    collect(info);
    if (context.thrown) std::rethrow_exception(context.thrown);
    return solution_;
  }

  // A temporary solver returns a copy, since its own would not outlive it.
  template <class... Stop>
  Solution solve(Stop &&...stop) && {
    return solve(std::forward<Stop>(stop)...);
  }

  void set_number(const char *name, double value) { call(karush_solver_set_number, name, value); }
  void set_text(const char *name, const char *value) { call(karush_solver_set_text, name, value); }
  void reset_settings() { call(karush_solver_reset_settings); }
  void set_cutoff(double objective) { call(karush_solver_set_cutoff, objective); }

  void set_linear_cost(const Vector &q) { call(karush_solver_set_linear_cost, q); }
  void set_bounds(const Vector &lb, const Vector &ub) { call(karush_solver_set_bounds, lb, ub); }
  void set_row_limits(const Vector &l, const Vector &u) {
    call(karush_solver_set_row_limits, l, u);
  }
  void set_hessian(const Matrix &p) { call(karush_solver_set_hessian, p.get()); }
  void set_rows(const Matrix &a) { call(karush_solver_set_rows, a.get()); }

  void start_from_point(const Vector &x) { call(karush_solver_start_from_point, x); }
  void start_from_primal_dual(const Vector &x, const Vector &y, const Vector &z) {
    call(karush_solver_start_from_primal_dual, x, y, z);
  }
  void start_from_active_set(const ActiveSet &set) {
    call(karush_solver_start_from_active_set, detail::span<karush_int_vector>(set.rows),
         detail::span<karush_int_vector>(set.bounds));
  }
  void start_cold() { call(karush_solver_start_cold); }

  void add_rows(const Matrix &a, const Vector &l, const Vector &u) {
    call(karush_solver_add_rows, a.get(), l, u);
  }
  void add_variables(const Vector &q, const Matrix &a, const Vector &lb = {}, const Vector &ub = {},
                     const Matrix &p = {}) {
    call(karush_solver_add_variables, q, a.get(), lb, ub, p.get());
  }
  void remove_rows(const std::vector<int32_t> &rows) {
    call(karush_solver_remove_rows, detail::span<karush_int_vector>(rows));
  }
  void remove_variables(const std::vector<int32_t> &variables) {
    call(karush_solver_remove_variables, detail::span<karush_int_vector>(variables));
  }

  int64_t num_variables() const { return size().first; }
  int64_t num_rows() const { return size().second; }

  // The last solution's active set, in vectors that are reused if they are large enough.
  void active_set(ActiveSet &set) const {
    set.rows.resize(solution_.y.size());
    set.bounds.resize(solution_.z.size());
    call(karush_solver_active_set, detail::span<karush_int_buffer>(set.rows),
         detail::span<karush_int_buffer>(set.bounds));
  }

  std::optional<ActiveSet> irreducible_conflict() const {
    ActiveSet set{std::vector<int32_t>(num_rows()), std::vector<int32_t>(num_variables())};
    int32_t found;
    call(karush_solver_irreducible_conflict, detail::span<karush_int_buffer>(set.rows),
         detail::span<karush_int_buffer>(set.bounds), &found);
    return found ? std::optional(std::move(set)) : std::nullopt;
  }

  // The handle, for karush.h. The solver still owns it.
  karush_solver get() const noexcept { return solver_.get(); }

 private:
  template <class Function, class... Arguments>
  void call(Function function, const Arguments &...arguments) const {
    detail::call(function, get(), arguments...);
  }

  std::pair<int64_t, int64_t> size() const {
    std::pair<int64_t, int64_t> size;
    call(karush_solver_size, &size.first, &size.second);
    return size;
  }

  const Solution &collect(const karush_info &info) {
    static_cast<karush_info &>(solution_) = info;
    solution_.x.resize(info.variables);
    solution_.y.resize(info.rows);
    solution_.z.resize(info.variables);
    call(karush_solver_primal, detail::span<karush_buffer>(solution_.x));
    call(karush_solver_dual, detail::span<karush_buffer>(solution_.y),
         detail::span<karush_buffer>(solution_.z));
    return solution_;
  }

  std::unique_ptr<karush_solver_state, detail::Free> solver_;
  Solution solution_{};
};

// A saved support vector machine. Each row of a matrix is one case. It can be moved.
class Svm {
 public:
  using Table = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  struct Class {
    double label;
    std::string name;
  };

  explicit Svm(const std::string &path) {
    karush_svm svm;
    detail::call(karush_svm_load, path.c_str(), &svm);
    svm_.reset(svm);
  }

  karush_svm_info describe() const {
    karush_svm_info info;
    detail::call(karush_svm_describe, get(), &info);
    return info;
  }

  std::vector<Class> classes() const {
    std::vector<Class> all(describe().classes);
    for (size_t k = 0; k < all.size(); k++) {
      const char *name;
      detail::call(karush_svm_class, get(), static_cast<int64_t>(k), &all[k].label, &name);
      all[k].name = name;
    }
    return all;
  }

  Eigen::VectorXd predict(const Matrix &rows) const { return table(karush_svm_predict, rows, 1); }
  Table decision_values(const Matrix &rows) const {
    return table(karush_svm_decision_values, rows, describe().machines);
  }
  Table probabilities(const Matrix &rows) const {
    return table(karush_svm_probabilities, rows, describe().classes);
  }

  // The handle, for karush.h. The model still owns it.
  karush_svm get() const noexcept { return svm_.get(); }

 private:
  Table table(decltype(karush_svm_predict) *function, const Matrix &rows, int64_t width) const {
    Table result(rows.get()->rows, width);
    detail::call(function, get(), rows.get(), detail::span<karush_buffer>(result));
    return result;
  }

  std::unique_ptr<karush_svm_state, detail::Free> svm_;
};

}  // namespace karush

#endif  // KARUSH_HPP
