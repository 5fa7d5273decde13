// Moves a mass from 0 to 2, with a force of at most 1 and a speed of at most 0.8.

#include <cmath>
#include <cstdio>
#include <karush.hpp>

int main() {
  using Eigen::MatrixXd, Eigen::VectorXd;
  const int n = 20;
  const double dt = 0.1;

  // The variables are the next n forces. These matrices give the speeds and positions they add.
  const MatrixXd speeds = MatrixXd::Constant(n, n, dt).triangularView<Eigen::Lower>();
  const MatrixXd positions = speeds * speeds - dt / 2 * speeds;
  const VectorXd ones = VectorXd::Ones(n), times = speeds * ones;

  // Minimise |position - 2|^2 + 0.01 |force|^2. The arguments are P, q, A, l, u, lb and ub.
  const MatrixXd P = positions.transpose() * positions + 0.01 * MatrixXd::Identity(n, n);
  karush::Solver solver(P, VectorXd::Zero(n), speeds, -0.8 * ones, 0.8 * ones, -ones, ones);

  double position = 0, speed = 0, fastest = 0;
  for (int step = 0; step < 100; step++) {
    solver.set_linear_cost(positions.transpose() * ((position - 2) * ones + speed * times));
    solver.set_row_limits((-0.8 - speed) * ones, (0.8 - speed) * ones);
    const karush::Solution &plan = solver.solve();
    if (plan.status != KARUSH_OPTIMAL) return 1;

    position += dt * speed + dt * dt / 2 * plan.x[0];
    speed += dt * plan.x[0];
    fastest = std::fmax(fastest, speed);
  }
  std::printf("position %.3f, top speed %.3f\n", position, fastest);  // 2.000 and 0.800
  return std::abs(position - 2) < 1e-4 && std::abs(fastest - 0.8) < 1e-9 ? 0 : 1;
}
