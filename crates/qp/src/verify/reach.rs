//! The size that the data can force on the terms of each equation.
//!
//! Rounding is allowed for in proportion to the terms, so a point could pass by moving far along a
//! flat direction, or with multipliers that grow and cancel. Terms therefore count only up to
//! [`GROWTH`] times the *reach* of their equation: the sum of its datum and the terms of the unknowns
//! that the data account for. They account for
//!
//! - a variable whose curvature shows in xᵀPx, since it does not lie along a flat direction of P;
//! - any unknown whose term in some equation is within [`GROWTH`] of that equation's reach.
//!
//! The second rule is applied until it finds no more, so it follows an unstable plant along its
//! stages, and a penalty along the paths of a network.

use super::norms::Norms;
use super::{Evaluation, Point};
use crate::linalg::matrix::Matrix;
use crate::linalg::{dot, larger, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{GROWTH, cancellation};

#[derive(Default)]
pub(super) struct Reach<T> {
    /// The reach of each bound and row, of each lifted row, and of each entry of the dual residual.
    pub primal: Vec<T>,
    pub lifted: Vec<T>,
    pub dual: Vec<T>,
    transposed: Option<Matrix<T>>,
    /// The magnitude of each x and each y that the data account for, and zero for the others.
    pub x: Vec<T>,
    pub y: Vec<T>,
    search: Search<T>,
}

#[derive(Default)]
struct Search<T> {
    /// The equations to visit, and the reach that each of the others had at its last visit.
    pending: Vec<usize>,
    visited: Vec<T>,
}

impl<T: Scalar> Reach<T> {
    /// Counts the data alone. A limit counts if it keeps its value from zero, or has a multiplier.
    pub fn of_data(&mut self, problem: &Problem<T>, point: &Point<T>, norms: &Norms<T>) {
        let units = norms.sizes.at_most_one();
        self.primal.clear();
        let (n, zero) = (point.z.len(), T::zero());
        let reach = |unit: T, multiplier: T, lower: T, upper: T| {
            let pressed = if multiplier > zero {
                upper
            } else if multiplier < zero {
                lower
            } else {
                zero
            };
            larger(larger(unit, pressed.abs()), larger(lower, -upper))
        };
        let limits = |first: usize| problem.lower[first..].iter().zip(&problem.upper[first..]);
        simd! {
            let bounds = point.z.iter().zip(limits(0));
            self.primal.extend(bounds.map(|(&z, (&lb, &ub))| reach(norms.primal(0, units), z, lb, ub)));
            let rows = point.y.iter().zip(limits(n)).enumerate();
            self.primal.extend(rows.map(|(i, (&y, (&l, &u)))| reach(norms.primal(n + i, units), y, l, u)));
        }
        self.lifted.clear();
        let targets = problem.target().iter().zip(&point.w);
        self.lifted.extend(targets.map(|(d, w)| d.abs() + w.abs() + units.lifted));
        self.dual.clear();
        let unit = norms.dual(units);
        let variables = problem.q.iter().zip(norms.roots.iter().zip(&norms.columns));
        self.dual.extend(variables.map(|(q, (&root, &column))| q.abs() + unit([root, column])));
    }

    /// Adds the unknowns that the data account for.
    pub fn extend(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        norms: &Norms<T>,
        found: &Evaluation<T>,
    ) {
        let (n, growth) = (problem.num_variables(), T::of(GROWTH));
        let transposed = self.transposed.get_or_insert_with(|| Matrix::zeros(0, 0));
        transposed.assign_transpose(&problem.a);
        let (primal, dual) = (&mut self.primal, &mut self.dual);

        let energy = found.quadratic.abs() + dot(problem.target(), problem.target());
        let length = cancellation::<T>() * energy.sqrt();
        self.x.clear();
        self.x.extend(point.x.iter().enumerate().map(|(j, x)| {
            let is_curved = norms.roots[j] > T::zero() && norms.roots[j] * x.abs() <= length;
            if is_curved || x.abs() <= growth * primal[j] { x.abs() } else { T::zero() }
        }));
        if let Some(p) = problem.hessian.as_matrix() {
            // A variable that P ties to a far bound. `y` is free until its own turn.
            zeroed(&mut self.y, n);
            self.search.spread([p, p], &point.x, &mut self.x, &mut self.y);
        }
        self.search.spread([&problem.a, transposed], &point.x, &mut self.x, &mut primal[n..]);
        for j in (0..n).filter(|&j| self.x[j] == point.x[j].abs()) {
            primal[j] += self.x[j];
            dual[j] += found.hessian_terms[j];
            if let Some(v) = problem.hessian.factor() {
                v.row(j).update(&mut self.lifted, |v, reach| reach + v.abs() * self.x[j]);
            }
        }

        zeroed(&mut self.y, point.y.len());
        self.search.spread([transposed, &problem.a], &point.y, &mut self.y, dual);
    }
}

impl<T: Scalar> Search<T> {
    /// Applies the second rule to the rows of `matrix`. An equation is visited again only when its
    /// reach has doubled, so the time is nearly linear.
    fn spread(
        &mut self,
        [matrix, transposed]: [&Matrix<T>; 2],
        values: &[T],
        accounted: &mut [T],
        reach: &mut [T],
    ) {
        let Self { pending, visited } = self;
        for (i, reach) in reach.iter_mut().enumerate() {
            *reach += matrix.row(i).sum_with(accounted, |a, size, sum| sum + a.abs() * size);
        }
        pending.clear();
        pending.extend(0..reach.len());
        visited.clear();
        visited.resize(reach.len(), T::infinity());
        let mut left =
            values.iter().zip(&*accounted).filter(|(value, size)| value.abs() != **size).count();
        while let Some(i) = pending.pop().filter(|_| left > 0) {
            visited[i] = reach[i];
            for (j, a) in matrix.row(i).entries() {
                let size = values[j].abs();
                if accounted[j] == size || !(a.abs() * size <= T::of(GROWTH) * reach[i]) {
                    continue;
                }
                (accounted[j], left) = (size, left - 1);
                for (other, a) in transposed.row(j).entries() {
                    reach[other] += a.abs() * size;
                    if reach[other] > T::of(2.0) * visited[other] {
                        visited[other] = T::infinity();
                        pending.push(other);
                    }
                }
            }
        }
    }
}
