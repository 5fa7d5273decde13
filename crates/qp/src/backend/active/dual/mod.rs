//! The dual active-set method of Goldfarb and Idnani (1983).
//!
//! With P = LLᵀ and u = Lᵀx, the problem is to find the feasible point nearest to u₀ = −L⁻¹q, where
//! a constraint with the normal a has the normal L⁻¹a. Let the active normals be the columns of QR.
//! Then u = u₀ − QRλ, and every λ has the right sign throughout.
//!
//! A violated constraint's normal splits as Qc + z, with z orthogonal to Q. Raising its multiplier
//! by t while lowering λ by tR⁻¹c moves u by −tz, which keeps the active constraints at their limits.
//! Either the violation vanishes, and the constraint is added, or first some λ does, and its
//! constraint is dropped. If neither ever happens, that change of the multipliers proves infeasibility.
//!
//! A singular P has a definite stand-in ([`shift`]), and a low-rank one is multiplied out. Refinement against
//! the true P follows.
//!
//! Q has only as many columns as there are active constraints, and nothing is set up beyond L, which
//! suits a solve of microseconds.

mod iterate;
mod shift;

use std::ops::ControlFlow::{self, Continue};

use iterate::Iterate;
use shift::Shifted;

use crate::api::{Activity, Backend, KktForm, Settings};
use crate::backend::kkt::Systems;
use crate::backend::{Context, Forecast, Method, Stop};
use crate::cost;
use crate::error::Error;
use crate::linalg::dense::stride_for;
use crate::linalg::edit::Edit;
use crate::linalg::triangle::remove_column;
use crate::linalg::{Sums, simd, zeroed};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::verify::Precision;

/// Each change to Q adds a little rounding error, so it is rebuilt after this many.
const MAX_AGE: usize = 1000;

/// The work of splitting a normal while this many constraints are active.
fn split_cost(n: f64, active: f64) -> f64 {
    cost::CALL
        + cost::dense_product(0.5 * n * n)
        + 3.0 * cost::dense_product(n * active)
        + 4.0 * cost::ELEMENT * n
}

/// The work of computing x and Ax, and of finding the worst violation.
fn pricing_cost(n: f64, constraints: f64, row_product: f64) -> f64 {
    cost::CALL + cost::dense_product(0.5 * n * n) + row_product + 2.0 * cost::ELEMENT * constraints
}

/// `has_factor` says whether the convexity check has left the factor of P.
pub(crate) fn estimate(forecast: &Forecast, has_factor: bool) -> f64 {
    let &Forecast { variables: n, constraints, row_product, changes, .. } = forecast;
    let active = n - forecast.free + forecast.active_rows;
    let factoring = if has_factor { 0.0 } else { cost::cholesky(n) };
    let inherited =
        if forecast.keeps_factor && forecast.is_warm { 0.0 } else { (active - changes).max(0.0) };
    let at_a_change = if forecast.is_warm { active } else { active - 0.5 * changes }.max(0.0);
    let change = split_cost(n, at_a_change) + pricing_cost(n, constraints, row_product);
    // From a start, half of the changes are drops, each with a new minimiser as well.
    let change = if forecast.is_warm { 1.5 * change } else { change };
    factoring + inherited * split_cost(n, 0.5 * inherited) + forecast.single_steps() * change
}

#[derive(Clone, Default)]
pub(crate) struct Dual<T> {
    /// For when the convexity check has left no factor of P.
    shifted: Shifted<T>,
    active: Vec<(usize, Activity)>,
    /// Q by columns and R by rows, as far as they have been used.
    factors: [Vec<T>; 2],
    /// The vectors of [`Iterate`], end to end.
    vectors: Vec<T>,
    age: usize,
    variables: usize,
}

impl<T: Scalar> Method<T> for Dual<T> {
    fn solve(&mut self, context: &mut Context<T>, _: &mut Systems<T>) -> Result<Stop, Error> {
        let (problem, convexity) = (context.problem, context.convexity);
        self.claim_memory(problem, context.settings)?;
        self.variables = problem.num_variables();
        context.monitor.describe(|attempt| attempt.form = Some(KktForm::Updated));
        if self.age > MAX_AGE || context.start.activity().is_none() {
            self.active.clear();
            self.age = 0;
        }
        let mut shifted = std::mem::take(&mut self.shifted);
        if convexity.factor().is_none() && !shifted.is_current {
            shifted.factor(problem, convexity.rank(&problem.hessian));
            context.monitor.work += cost::cholesky(problem.num_variables() as f64);
        }
        let stop = match convexity.factor() {
            Some(l) => self.run(context, l, None),
            None if shifted.is_current => self.run(context, &shifted.l, Some(&shifted.curvature)),
            None => Continue(()),
        };
        self.shifted = shifted;
        Ok(stop.break_value().unwrap_or(Stop::Finished))
    }

    fn note_new_matrices(&mut self) {
        self.active.clear();
        (self.age, self.shifted.is_current) = (0, false);
    }

    /// Q and R survive an edit of the rows, unless the stand-in for P was made from those.
    fn note_edit(&mut self, problem: &Problem<T>, edit: &Edit) {
        let n = problem.num_variables();
        if n != self.variables || self.shifted.is_current {
            return self.note_new_matrices();
        }
        let ([q, r], stride) = (&mut self.factors, stride_for(n));
        for place in (0..self.active.len()).rev() {
            if let Some(k) = edit.renumber(self.active[place].0) {
                self.active[place].0 = k;
            } else {
                simd!(remove_column((q, stride, n), (r, stride, self.active.len()), place));
                self.active.remove(place);
            }
        }
    }

    fn duplicate(&self) -> Option<Box<dyn Method<T>>> {
        Some(Box::new(self.clone()))
    }

    fn reserve(&mut self, problem: &Problem<T>, settings: &Settings) {
        if self.claim_memory(problem, settings).is_ok() {
            self.shifted.reserve(problem.num_variables());
        }
    }
}

impl<T: Scalar> Dual<T> {
    fn claim_memory(&mut self, problem: &Problem<T>, settings: &Settings) -> Result<(), Error> {
        let (n, m) = problem.shape();
        if self.factors[0].capacity() < n * stride_for(n) {
            settings.claim_memory::<T>(Backend::ActiveSet, 3.0 * (n as f64).powi(2))?;
            self.factors.iter_mut().for_each(|factor| factor.reserve_exact(n * stride_for(n)));
            self.active.reserve(n);
            self.vectors.reserve(10 * n + 3 * m + problem.hessian.rank());
        }
        Ok(())
    }

    /// `l` is the factor of P, or of a stand-in that has this `curvature`.
    fn run(
        &mut self,
        context: &mut Context<T>,
        l: &[T],
        curvature: Option<&[T]>,
    ) -> ControlFlow<Stop> {
        let (problem, (n, m)) = (context.problem, context.problem.shape());
        zeroed(&mut self.vectors, 10 * n + 3 * m + problem.hessian.rank());
        let mut rest = &mut self.vectors[..];
        let [lambda, u, c, z, rates, variance, slope, value, inverse_size, step] =
            [n, n, n, n, n, n, n, n + m, n + m, n + m + problem.hessian.rank()]
                .map(|len| rest.split_off_mut(..len).unwrap_or_default());
        if problem.hessian.rank() > 0 {
            problem.hessian.apply(u, problem.target(), &mut Sums::Plain(slope));
        }
        slope.iter_mut().zip(&problem.q).for_each(|(slope, &q)| *slope = q - *slope);
        for j in 0..n {
            let of_factor = || (0..=j).map(|c| l[c * stride_for(n) + j].powi(2)).sum();
            let own = || problem.hessian.as_matrix().map_or_else(of_factor, |p| p.row(j).get(j));
            let curvature = curvature.map_or_else(own, |curvature| curvature[j]);
            (inverse_size[j], variance[j]) = (curvature.sqrt(), curvature.recip());
        }
        let (stride, active) = (stride_for(n), &mut self.active);
        let [q, r] = &mut self.factors;
        let mut iterate = Iterate {
            problem,
            l,
            stride,
            active,
            q,
            r,
            lambda,
            u,
            c,
            z,
            rates,
            value,
            inverse_size,
            variance,
            slope,
        };

        let before = context.monitor.iterations;
        let solved = simd!(iterate.run(context));
        self.age += 1 + context.monitor.iterations - before;
        if context.has_verdict() {
            return Continue(());
        }
        iterate.write_point(context.point);
        // An error in Vᵀx reaches the gradient multiplied by V, so a factored P needs the last bits.
        let is_factored = problem.hessian.rank() > 0 && !context.has_user_tolerance();
        let precision = if is_factored { Precision::Compensated } else { Precision::Working };
        if solved != Continue(true) || (curvature.is_none() && !is_factored) {
            if solved == Continue(true) && !context.has_user_tolerance() {
                simd!(iterate.refine_once(context.point));
            }
            context.offer(Precision::Working)?;
        }
        if solved? {
            context.refine(precision, step, |_, rhs| {
                problem.hessian.solve_lifted(rhs, |main| simd!(iterate.solve_in_order(main)))
            });
            context.offer(precision)?;
        }
        Continue(())
    }
}
