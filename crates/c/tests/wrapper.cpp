// karush.hpp: Eigen's types, ownership and exceptions.

#define EIGEN_RUNTIME_NO_MALLOC
#undef NDEBUG

#include <karush.hpp>

#include "check.h"

using Eigen::MatrixXd, Eigen::Vector2d, Eigen::Vector3d, Eigen::VectorXd;
using Sparse = Eigen::SparseMatrix<double>;
using Rows = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// The problem PLANTED of check.h.
static const MatrixXd P{{4, 1, 0}, {1, 3, -1}, {0, -1, 2}}, A{{1, 2, 0}, {0, 1, 3}};
static const Vector3d q{-7, -4, 2}, optimum{1, 2, 3};
static const Vector2d l{-1e20, 11}, u{5, 1e20};

static bool is_at(const karush::Solution &solution, const VectorXd &x) {
  return solution.status == KARUSH_OPTIMAL && solution.x.size() == x.size() &&
         (solution.x - x).norm() < 1e-9;
}

static bool solves(const karush::Matrix &p, const karush::Matrix &a, const karush::Vector &c = q) {
  return is_at(karush::Solver(p, c, a, l, u).solve(), optimum);
}

template <class Call>
static karush_code code_of(Call call) {
  try {
    call();
  } catch (const karush::Error &fault) {
    CHECK(strlen(fault.what()) > 0);
    return fault.code();
  }
  return KARUSH_OK;
}

static void temporaries_and_references() {
  const auto &outliving = karush::Solver(P, q, A, l, u).solve();
  CHECK(is_at(outliving, optimum));
  Sparse wide = (MatrixXd(2, 5) << MatrixXd::Ones(2, 2), A).finished().sparseView();
  const Sparse whole = A.sparseView();
  CHECK(solves(P, Eigen::Ref<const Sparse>(wide.rightCols(3))));
  CHECK(karush::Matrix(Eigen::Ref<const Sparse>(whole)).get()->values.data == whole.valuePtr());
}

static void dense_arguments() {
  MatrixXd large = MatrixXd::Constant(6, 7, NAN);
  large.block(1, 2, 2, 3) = A;
  large.block(3, 0, 3, 3).triangularView<Eigen::Upper>() = P;
  large.row(0).head(3) = q;
  large(Eigen::seqN(0, 2, 5), Eigen::seqN(4, 3)) = A;
  const MatrixXd transpose = A.transpose();

  CHECK(solves(P, Rows(A)));
  CHECK(solves(P + P - P, transpose.transpose(), -(-q)));
  CHECK(solves(P.cast<float>().eval(), A.array(), std::vector<double>{-7, -4, 2}));
  CHECK(solves(large.block(3, 0, 3, 3).selfadjointView<Eigen::Upper>(), large.block(1, 2, 2, 3)));
  CHECK(solves(P, large(Eigen::seqN(0, 2, 5), Eigen::seqN(4, 3)), large.row(0).head(3)));
  CHECK(karush::Matrix(large.block(1, 2, 2, 3)).get()->values.data == &large(1, 2));

  CHECK(is_at(karush::Solver(Vector3d(7, 2, 1).asDiagonal(), q).solve(), Vector3d(1, 2, -2)));
  CHECK(is_at(karush::Solver({}, q, {}, {}, {}, -optimum, optimum).solve(), Vector3d(1, 2, -3)));
  CHECK(is_at(karush::Solver(P, -P * optimum, MatrixXd(0, 3)).solve(), optimum));
}

static void sparse_arguments() {
  const Sparse p = P.sparseView(), a = A.sparseView(), lower = p.triangularView<Eigen::Lower>();
  Sparse uncompressed = a, wide(2, 5);
  uncompressed.reserve(Eigen::VectorXi::Constant(3, 2));
  CHECK(!uncompressed.isCompressed());
  wide.col(0) = a.col(1);
  wide.rightCols(3) = a;
  const Eigen::Map<const Sparse> mapped(2, 3, a.nonZeros(), a.outerIndexPtr(), a.innerIndexPtr(),
                                        a.valuePtr());

  CHECK(solves(p, Eigen::SparseMatrix<double, Eigen::RowMajor>(a)));
  CHECK(solves(lower.selfadjointView<Eigen::Lower>(), uncompressed));
  CHECK(solves(2 * p - p, wide.rightCols(3)));
  CHECK(solves(Eigen::SparseMatrix<double, Eigen::RowMajor, int64_t>(p), mapped));
  CHECK(karush::Matrix(a).get()->values.data == a.valuePtr());
  CHECK(karush::Matrix(mapped).get()->values.data == a.valuePtr());
}

static void a_loop_copies_nothing() {
  karush::Solver solver(2 * P, q, A, l, u);
  solver.solve();
  const Vector3d far = Vector3d::Constant(9), near = -far;
  Eigen::internal::set_is_malloc_allowed(false);
  solver.set_hessian(P.selfadjointView<Eigen::Lower>());
  solver.set_rows(A.topRows(2));
  solver.set_linear_cost(q.head(3));
  solver.set_row_limits(l, u);
  solver.set_bounds(near, far);
  solver.start_from_point(far);
  const karush::Solution &solution = solver.solve();
  Eigen::internal::set_is_malloc_allowed(true);
  CHECK(is_at(solution, optimum) && (solution.y - Vector2d(1, -2)).norm() < 1e-9);
}

static void edits_and_ownership() {
  karush::Solver first(P, q), solver = std::move(first);
  CHECK(code_of([&] { first.solve(); }) == KARUSH_ERROR_NULL);
  CHECK(code_of([&] { solver.set_linear_cost(l); }) == KARUSH_ERROR_SIZE);
  CHECK(code_of([&] { solver.set_number("tol", 1); }) == KARUSH_ERROR_SETTING);
  CHECK(code_of([&] { karush::Solver(A, q); }) == KARUSH_ERROR_SIZE);

  solver.add_rows(A.row(0), {}, u.head(1));
  solver.add_rows(A.row(1), l.tail(1), {});
  const karush::Solution found = solver.solve();
  CHECK(is_at(found, optimum) && !solver.irreducible_conflict());
  karush::ActiveSet set;
  solver.active_set(set);
  CHECK(set.rows == std::vector<int32_t>{KARUSH_AT_UPPER, KARUSH_AT_LOWER});
  solver.start_from_active_set(set);
  solver.start_from_primal_dual(found.x, found.y, found.z);

  solver.add_rows(A.row(0), std::vector<double>{6}, {});
  CHECK(solver.solve().status == KARUSH_INFEASIBLE);
  CHECK(solver.irreducible_conflict()->rows ==
        std::vector<int32_t>{KARUSH_AT_UPPER, KARUSH_INACTIVE, KARUSH_AT_LOWER});
  solver.remove_rows({2});
  solver.add_variables(VectorXd::Constant(1, -8), {}, {}, {}, MatrixXd::Constant(1, 1, 2));
  CHECK(is_at(solver.solve(), Eigen::Vector4d(1, 2, 3, 4)));
  solver.remove_variables({3});
  CHECK(solver.num_variables() == 3 && solver.num_rows() == 2 && is_at(solver.solve(), optimum));
}

static void callbacks() {
  karush::Solver solver(P, q, A, l, u);
  solver.set_text("backend", "interior-point");
  CHECK(solver.solve([](const karush_progress &) { return true; }).status == KARUSH_INTERRUPTED);

  // The inner call throws through the callback, and the outer one rethrows.
  solver.start_cold();
  const auto re_enter = [&](const karush_progress &) { return solver.solve().iterations > 0; };
  CHECK(code_of([&] { solver.solve(re_enter); }) == KARUSH_ERROR_BUSY);
  CHECK(is_at(solver.solve(), optimum));
}

static void predictions() {
  const karush::Svm fruit("models/fruit.json"), linear("models/linear.model");
  const MatrixXd rows{{1300, 5}, {500, 6}};
  CHECK(fruit.predict(rows) == Vector2d(1, 0) && fruit.classes()[1].name == "melon");
  CHECK((fruit.decision_values(rows.sparseView()) - Vector2d(2.5, -1.5)).norm() < 1e-9);
  const MatrixXd probabilities = linear.probabilities(MatrixXd{{2, 2}, {90, 90}});
  NEAR(probabilities(0, 1), 0.5);
  CHECK(probabilities(1, linear.classes()[0].label == 7 ? 0 : 1) > 0.99);
  CHECK(code_of([] { karush::Svm("models/absent.json"); }) == KARUSH_ERROR_FILE);
}

int main() {
  temporaries_and_references();
  dense_arguments();
  sparse_arguments();
  a_loop_copies_nothing();
  edits_and_ownership();
  callbacks();
  predictions();
}
