//! The KKT system by preconditioned conjugate gradients (Hestenes and Stiefel 1952), in memory
//! proportional to the nonzeros.
//!
//! With B = [A; Vᵀ], H = P + Θ and E = diag(Δ, I), eliminating either block leaves a definite matrix
//! that is only ever multiplied by:
//!
//! ```text
//! dual      (E + BH⁻¹Bᵀ) dy = BH⁻¹r₁ − r₂      if P is diagonal,
//! primal    (H + BᵀE⁻¹B) dx = r₁ + BᵀE⁻¹r₂     otherwise.
//! ```
//!
//! The eliminated block's equations then hold exactly, and the iteration's residual is the other
//! block's. The preconditioner is the diagonal. In the primal form, rows with a tiny Δ would swamp that, so
//! the equalities and the rows of two entries are kept whole if their factor is sparse: a constraint
//! preconditioner (Keller, Gould and Wathen 2000).

use super::{Factorisation, Weights, count_stored, dimension};
use crate::cost;
use crate::linalg::matrix::Matrix;
use crate::linalg::sparse::{Analysis, Pivots, SparseLdlt, Triangle};
use crate::linalg::{Budget, Sums, axpy, dot, largest, simd, vector};
use crate::problem::Problem;
use crate::scalar::Scalar;

/// With no allowance given, a solve reduces its residual by this factor. The caller refines.
const REDUCTION: f64 = 1e-2;
/// A preconditioner's factor may have this many times the entries of the problem.
const MOST_FILL: f64 = 4.0;
/// Exact arithmetic would end in as many steps as there are unknowns. Rounding may delay that by this
/// factor before a system counts as too ill-conditioned.
const MOST_DELAY: usize = 50;
/// This many resolve a condition number of 1e10, beyond which rounding prevents convergence.
const MOST_ITERATIONS: usize = 100_000;

pub(super) struct Iterative<T> {
    /// Aᵀ, if the form is the dual one.
    columns: Option<Matrix<T>>,
    /// The rows that the primal preconditioner keeps whole, and its factor.
    kept: Option<(Vec<usize>, SparseLdlt<T>)>,
    most_iterations: usize,
    /// The diagonal of P, or D.
    curvature: Vec<T>,
    /// Θ, Δ and I, and the reciprocals of H's diagonal, Δ and I.
    diagonal: Vec<T>,
    inverse: Vec<T>,
    /// The preconditioner's inverse diagonal. It is zero at a variable that Θ pins.
    jacobi: Vec<T>,
    /// The solution, the residual, the direction, and the product with that.
    vectors: [Vec<T>; 4],
    /// A vector of the whole system.
    work: Vec<T>,
}

impl<T: Scalar> Iterative<T> {
    pub fn new(problem: &Problem<T>) -> Self {
        let (n, dim) = (problem.num_variables(), dimension(problem));
        let mut curvature = Vec::new();
        problem.hessian.write_unlifted_diagonal(&mut curvature);
        // A variable with neither curvature nor a bound would put 1/ρ into the dual matrix.
        let is_definite = |j: usize| curvature[j] > T::zero() || !problem.is_unbounded(j);
        let dual = problem.hessian.is_diagonal() && (0..n).all(is_definite);
        let zeros = |len: usize| vec![T::zero(); len];
        let order = if dual { dim - n } else { n };
        Self {
            columns: dual.then(|| problem.a.transposed()),
            kept: if dual { None } else { factor_preconditioner(problem) },
            most_iterations: MOST_ITERATIONS.min(MOST_DELAY * (order + 10)),
            curvature,
            diagonal: zeros(dim),
            inverse: zeros(dim),
            jacobi: zeros(order),
            vectors: [order; 4].map(zeros),
            work: zeros(dim),
        }
    }

    /// out = (E + BH⁻¹Bᵀ)v, or (H + BᵀE⁻¹B)v.
    fn multiply(&mut self, problem: &Problem<T>, v: &[T], out: &mut [T]) {
        let n = problem.num_variables();
        let (top, bottom) = self.work.split_at_mut(n);
        let own = if let Some(columns) = &self.columns {
            times_transposed(problem, columns, v, top);
            top.iter_mut().zip(&self.inverse).for_each(|(top, &inverse)| *top *= inverse);
            times(problem, top, out);
            &self.diagonal[n..]
        } else {
            out.fill(T::zero());
            problem.hessian.apply(v, &[], &mut Sums::Plain(out));
            times(problem, v, bottom);
            bottom
                .iter_mut()
                .zip(&self.inverse[n..])
                .for_each(|(bottom, &inverse)| *bottom *= inverse);
            add_transposed_times(problem, bottom, top, out);
            &self.diagonal[..n]
        };
        simd!(for ((out, &v), (&own, &jacobi)) in
            out.iter_mut().zip(v).zip(own.iter().zip(&self.jacobi))
        {
            *out = if jacobi == T::zero() { jacobi } else { own.mul_add(v, *out) };
        });
    }

    fn precondition(&mut self, residual: &[T], out: &mut [T]) {
        let Some((rows, ldlt)) = &mut self.kept else {
            return simd!(
                for ((out, &r), &jacobi) in out.iter_mut().zip(residual).zip(&self.jacobi) {
                    *out = r * jacobi;
                }
            );
        };
        let work = &mut self.work[..out.len() + rows.len()];
        work[..out.len()].copy_from_slice(residual);
        work[out.len()..].fill(T::zero());
        ldlt.solve(work);
        out.copy_from_slice(&work[..out.len()]);
    }

    /// Improves `x`, whose residual is `r`. Returns false if it ran out of iterations.
    fn iterate(
        &mut self,
        problem: &Problem<T>,
        [x, r, d, image]: &mut [Vec<T>; 4],
        allowed: Option<&[T]>,
        mut budget: Budget,
    ) -> bool {
        let cost = problem.product_cost() + 10.0 * cost::ELEMENT * x.len() as f64;
        let most = self.most_iterations.min((budget.most / cost) as usize);
        self.precondition(r, d);
        let mut size = dot(r, d);
        // Past half the digits the recurrence drifts from the true residual, which the caller has.
        let (goal, floor) = (T::of(REDUCTION * REDUCTION) * size, T::epsilon() * size);
        for _ in 0..most / if allowed.is_some() { 1 } else { 5 } {
            let excess = |allowed: &[T]| {
                simd!(largest(r.iter().zip(allowed).map(|(&r, &allowed)| r / allowed)))
            };
            // A block with no allowance of its own is left to the reduction.
            if size <= floor
                || (size <= goal && allowed.is_none_or(|allowed| excess(allowed) <= T::one()))
            {
                return true;
            }
            budget.charge(cost);
            self.multiply(problem, d, image);
            let step = size / dot(d, image);
            // A breakdown shows in the residual, which the caller answers with more regularisation.
            if !(step > T::zero() && budget.allows(cost)) {
                return true;
            }
            axpy(step, d, x);
            axpy(-step, image, r);
            self.precondition(r, image);
            let previous = std::mem::replace(&mut size, dot(r, image));
            let keep = size / previous;
            simd!(vector::update_pairs(image, d, |z, d| keep.mul_add(d, z)));
        }
        false
    }
}

impl<T: Scalar> Factorisation<T> for Iterative<T> {
    fn factor(&mut self, problem: &Problem<T>, weights: &Weights<T>, budget: Budget) -> bool {
        let (n, m) = problem.shape();
        self.diagonal.copy_from_slice(&weights.diagonal);
        for (k, inverse) in self.inverse.iter_mut().enumerate() {
            *inverse =
                (weights.diagonal[k] + self.curvature.get(k).copied().unwrap_or_default()).recip();
        }
        let (inverse, sums) = (&self.inverse, &mut self.jacobi);
        let v = problem.hessian.factor();
        if self.columns.is_some() {
            sums.copy_from_slice(&self.diagonal[n..]);
            (0..m).for_each(|i| {
                sums[i] += problem.a.row(i).sum_with(inverse, |a, h, sum| sum + a * h * a)
            });
            if let Some(v) = v {
                for (j, &h) in inverse[..n].iter().enumerate() {
                    v.row(j).update(&mut sums[m..], |v, sum| sum + v * h * v);
                }
            }
            sums.iter_mut().for_each(|sum| *sum = sum.recip());
            return true;
        }
        for (j, sum) in sums.iter_mut().enumerate() {
            *sum = inverse[j].recip()
                + v.map_or(T::zero(), |v| dot(v.row(j).values(), v.row(j).values()));
        }
        let kept = self.kept.as_ref().map_or(&[][..], |(rows, _)| rows);
        for i in (0..m).filter(|i| kept.binary_search(i).is_err()) {
            problem.a.row(i).update(sums, |a, sum| sum + a * inverse[n + i] * a);
        }
        let factored = self.kept.as_mut().is_none_or(|(rows, ldlt)| {
            // A pivot of ρ alone would swamp the rows that are kept to be exact.
            let floor = T::epsilon().sqrt().sqrt();
            let variables =
                sums.iter().zip(&weights.scale).map(|(&sum, &scale)| sum.max(floor * scale));
            let diagonal = variables.chain(rows.iter().map(|&i| -self.diagonal[n + i]));
            ldlt.factor(diagonal, Pivots::Regularised, budget)
        });
        for (j, sum) in sums.iter_mut().enumerate() {
            *sum = if weights.pins(j) { T::zero() } else { sum.recip() };
        }
        factored
    }

    fn solve(
        &mut self,
        problem: &Problem<T>,
        vector: &mut [T],
        allowed: Option<&[T]>,
        budget: Budget,
    ) -> bool {
        let (n, mut vectors) = (problem.num_variables(), std::mem::take(&mut self.vectors));
        let ([x, r, _, image], (top, bottom)) = (&mut vectors, vector.split_at_mut(n));
        let solved;
        if self.columns.is_some() {
            (0..n).for_each(|j| self.work[j] = top[j] * self.inverse[j]);
            times(problem, &self.work[..n], r);
            r.iter_mut().zip(&*bottom).for_each(|(r, &bottom)| *r -= bottom);
            // A row whose Δ is overwhelming is solved by that alone, and must not set the goal.
            for (k, (x, r)) in x.iter_mut().zip(r.iter_mut()).enumerate() {
                let alone =
                    self.jacobi[k] * self.diagonal[n + k] > T::one() - T::of(4.0) * T::epsilon();
                *x = if alone { *r * self.jacobi[k] } else { T::zero() };
            }
            if x.iter().any(|&x| x != T::zero()) {
                self.multiply(problem, x, image);
                (0..x.len()).for_each(|k| {
                    r[k] = if x[k] == T::zero() { r[k] - image[k] } else { T::zero() }
                });
            }
            solved =
                self.iterate(problem, &mut vectors, allowed.map(|allowed| &allowed[n..]), budget);
            bottom.copy_from_slice(&vectors[0]);
            if let Some(columns) = &self.columns {
                times_transposed(problem, columns, bottom, &mut self.work[..n]);
            }
            (0..n).for_each(|j| top[j] = (top[j] - self.work[j]) * self.inverse[j]);
        } else {
            // A pinned variable is solved by its Θ alone.
            let pinned = |j: usize, jacobi: &[T]| jacobi[j] == T::zero();
            (0..n).for_each(|j| {
                x[j] = if pinned(j, &self.jacobi) { top[j] * self.inverse[j] } else { T::zero() }
            });
            self.multiply(problem, x, image);
            let (scratch, scaled) = self.work.split_at_mut(n);
            (0..bottom.len()).for_each(|i| scaled[i] = bottom[i] * self.inverse[n + i]);
            add_transposed_times(problem, scaled, scratch, top);
            (0..n).for_each(|j| {
                r[j] = if pinned(j, &self.jacobi) { T::zero() } else { top[j] - image[j] }
            });
            solved =
                self.iterate(problem, &mut vectors, allowed.map(|allowed| &allowed[..n]), budget);
            top.copy_from_slice(&vectors[0]);
            times(problem, top, &mut self.work[n..]);
            (0..bottom.len())
                .for_each(|i| bottom[i] = (self.work[n + i] - bottom[i]) * self.inverse[n + i]);
        }
        self.vectors = vectors;
        solved
    }

    fn reload(&mut self, _: &Problem<T>) -> bool {
        false
    }

    fn cost_in_solves(&self) -> f64 {
        0.0
    }
}

/// The most rows whose factor is sparse: all, or the equalities and the rows of two entries, or the
/// equalities alone.
fn factor_preconditioner<T: Scalar>(problem: &Problem<T>) -> Option<(Vec<usize>, SparseLdlt<T>)> {
    let (n, m) = problem.shape();
    [usize::MAX, 2, 0].into_iter().find_map(|longest| {
        // All rows are worth a try only if they are so few that even a dense corner is small.
        (longest != usize::MAX || (m * m) as f64 <= count_stored(problem)).then_some(())?;
        let is_kept =
            |&i: &usize| problem.is_equality(n + i) || problem.a.row(i).values().len() <= longest;
        let rows: Vec<usize> = (0..m).filter(is_kept).collect();
        rows.first()?;
        let mut triangle = Triangle::with_capacity(n + rows.len(), n);
        (0..n).for_each(|_| triangle.push_column(std::iter::empty()));
        rows.iter().for_each(|&i| triangle.push_column(problem.a.row(i).entries()));
        let sparse = |analysis: &Analysis| analysis.fill <= MOST_FILL * count_stored(problem);
        let analysis = Analysis::of(&triangle, 0, Vec::new()).filter(sparse)?;
        Some((rows, SparseLdlt::new(triangle, analysis)?))
    })
}

/// out = Bx.
fn times<T: Scalar>(problem: &Problem<T>, x: &[T], out: &mut [T]) {
    let (rows, lifted) = out.split_at_mut(problem.num_rows());
    problem.a.times(x, rows);
    lifted.fill(T::zero());
    problem.hessian.lift(x, &mut Sums::Plain(lifted));
}

/// out = Bᵀy, given Aᵀ.
fn times_transposed<T: Scalar>(problem: &Problem<T>, columns: &Matrix<T>, y: &[T], out: &mut [T]) {
    columns.times(y, out);
    if let Some(v) = problem.hessian.factor() {
        let w = &y[problem.num_rows()..];
        simd!(out.iter_mut().enumerate().for_each(|(j, out)| *out += v.row(j).dot_with(w)));
    }
}

/// out += Bᵀy.
fn add_transposed_times<T: Scalar>(
    problem: &Problem<T>,
    y: &[T],
    scratch: &mut [T],
    out: &mut [T],
) {
    let (y, w) = y.split_at(problem.num_rows());
    problem.a.add_transposed_times(y, out);
    if let Some(v) = problem.hessian.factor() {
        v.times(w, scratch);
        axpy(T::one(), scratch, out);
    }
}
