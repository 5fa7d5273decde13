//! The default criterion, as the [module above](super) states it.

use super::{Evaluation, Point, Precision, Verifier, ratio};
use crate::api::{Activity, Residuals};
use crate::linalg::vector::sum_pairs;
use crate::linalg::{dot, larger, largest, simd, worse};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::{GROWTH, absolute, feasibility, noise, rounding};

/// The error that one equation may have.
#[derive(Clone, Copy)]
pub(crate) struct Allowance<T> {
    /// The part that is rounding.
    pub rounding: T,
    /// All of it.
    pub total: T,
}

impl<T: Scalar> Allowance<T> {
    /// For an equation with these `terms`, whose largest term at the problem's own scale is `unit`.
    #[inline(always)]
    pub fn of(tolerance: T, terms: T, unit: T) -> Self {
        let floor = smaller(rounding::<T>() * unit, absolute());
        let rounding = if terms <= floor { floor } else { noise::<T>() * terms };
        Self { rounding, total: rounding + smaller(tolerance * terms, absolute()) }
    }
}

/// The smaller of two numbers, in one instruction. A NaN in `b` is dropped.
#[inline(always)]
fn smaller<T: Scalar>(a: T, b: T) -> T {
    if b < a { b } else { a }
}

fn passes<T: Scalar>(excess: Residuals<T>) -> [bool; 3] {
    excess.as_array().map(|excess| excess <= T::one())
}

impl<T: Scalar> Verifier<T> {
    /// Each kind of residual over its allowance, at the point that was last evaluated.
    pub(super) fn default_excess(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        tolerance: T,
    ) -> Residuals<T> {
        // A larger reach only raises allowances, so the search is needless unless these two differ.
        self.norms.update(problem, largest(point.x.iter().copied()));
        self.reach.of_data(problem, point, &self.norms);
        let excess = self.backward_error(problem, point, [tolerance; 2], T::of(GROWTH));
        if passes(excess) == [true; 3] {
            return excess;
        }
        let uncapped = self.backward_error(problem, point, [tolerance; 2], T::infinity());
        if passes(uncapped) == passes(excess) {
            return uncapped;
        }
        self.reach.extend(problem, point, &self.norms, &self.found);
        self.backward_error(problem, point, [tolerance; 2], T::of(GROWTH))
    }

    /// The `excess` of the point that has just passed, with τ at the level of rounding. No allowance shrinks by
    /// more than τ does, so that bound serves if it is under one.
    pub(super) fn excess_over_rounding(
        &mut self,
        (problem, point): (&Problem<T>, &Point<T>),
        excess: Residuals<T>,
        tolerance: T,
    ) -> T {
        let of_rows =
            larger(tolerance.min(feasibility()), rounding()) * excess.primal.max(self.loosest);
        let of_lifted = if point.w.is_empty() { T::zero() } else { excess.primal };
        let bound = larger(of_rows, tolerance * excess.dual.max(excess.gap).max(of_lifted))
            / rounding::<T>();
        if bound <= T::one() {
            return bound;
        }
        let excess = self.backward_error(problem, point, [rounding(), tolerance], T::infinity());
        larger(largest(excess.as_array()), self.loosest)
    }

    /// The residuals, and the magnitude of each x and y that the data account for, or else zero.
    pub fn accounted(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
    ) -> (&Evaluation<T>, [&[T]; 2]) {
        self.found.compute(problem, point, Precision::Compensated);
        self.find_reach(problem, point);
        (&self.found, [&self.reach.x, &self.reach.y])
    }

    pub(super) fn find_reach(&mut self, problem: &Problem<T>, point: &Point<T>) {
        self.norms.update(problem, largest(point.x.iter().copied()));
        self.reach.of_data(problem, point, &self.norms);
        self.reach.extend(problem, point, &self.norms, &self.found);
    }

    /// Each kind of residual over its allowance for a tolerance τ, with terms counted up to
    /// `growth` times their reach. The criterion's own τ decides which limits hold and which terms vanish.
    pub(super) fn backward_error(
        &mut self,
        problem: &Problem<T>,
        point: &Point<T>,
        [tolerance, own]: [T; 2],
        growth: T,
    ) -> Residuals<T> {
        let Self { norms, reach, found, dual, allowances, loosest } = self;
        let (n, zero) = (point.x.len(), T::zero());
        let (mut primal, mut products) = (zero, zero);
        dual.clone_from(&found.dual);

        let multipliers = point.z.iter().chain(&point.y).enumerate();
        *loosest = zero;
        for (k, &multiplier) in multipliers.skip(if found.is_on_bounds { n } else { 0 }) {
            let row = k.checked_sub(n);
            let violation = row.map_or(zero, |i| found.violation(problem, i));
            if multiplier == zero && violation == zero {
                continue;
            }
            let terms = row.map_or_else(|| point.x[k].abs(), |i| found.row_terms[i]);
            let (capped, unit) =
                (smaller(terms, growth * reach.primal[k]), norms.primal(k, norms.sizes));
            let allowed = Allowance::of(tolerance.min(feasibility()), capped, unit);
            primal = worse(primal, ratio(violation, allowed.total));
            if multiplier != zero {
                let limit = problem.limit(k, Activity::of_multiplier(multiplier));
                let slack = found.distance(&point.x, k, limit).abs();
                // An ill-conditioned vertex has terms beyond its reach. Omit up to κ of their rounding.
                let beyond_reach = larger(zero, noise::<T>() * terms - allowed.rounding);
                let omitted = smaller(multiplier.abs() * beyond_reach, absolute());
                products += larger(zero, multiplier.abs() * (slack - allowed.rounding) - omitted);
                *loosest = worse(*loosest, ratio(slack, allowed.total));
                match row {
                    _ if slack <= allowed.total => {}
                    _ if slack <= Allowance::of(own.min(feasibility()), capped, unit).total => {}
                    Some(i) => problem.a.row(i).add_to(-multiplier, dual),
                    None => dual[k] -= multiplier,
                }
            }
        }
        for (c, &error) in found.lift_error.iter().enumerate() {
            let allowed = Allowance::of(
                tolerance,
                smaller(found.lift_terms[c], growth * reach.lifted[c]),
                norms.sizes.lifted,
            );
            primal = worse(primal, ratio(error, allowed.total));
            products += point.w[c].abs() * larger(zero, error.abs() - allowed.rounding);
        }

        // Each residual is overwritten by its ratio. The sums are taken outside the loop, so that it vectorises.
        let along_x = dot(&point.x, dual);
        allowances.resize(n, zero);
        let (stationarity, mut allowed_along_x) = simd! {
            let (q, roots, columns) = (&problem.q[..n], &norms.roots[..n], &norms.columns[..n]);
            let (dual_terms, hessian_terms) = (&found.dual_terms[..n], &found.hessian_terms[..n]);
            let (reach, dual, allowances) = (&reach.dual[..n], &mut dual[..n], &mut allowances[..n]);
            let (unit, tolerance, own, growth, zero) = (norms.dual_unless_costly(), tolerance, own, growth, T::zero());
            for j in 0..n {
                let (terms, unit, residual) = (dual_terms[j], unit([roots[j], columns[j]], q[j]), dual[j]);
                // A variable outside the objective has no scale but that of the multipliers as a whole.
                let is_costless = (q[j] == zero) & (roots[j] == zero);
                let vanishes = is_costless & (terms <= smaller(own * unit, absolute()));
                let counted = smaller(if vanishes { zero } else { terms }, growth * reach[j]);
                let allowed = Allowance::of(tolerance, counted, unit).total;
                let of_px = noise::<T>() * smaller(hessian_terms[j], growth * reach[j]);
                // Below the normal range, a product that underflows could be the whole residual.
                let underflows = (allowed < T::min_positive_value()) & (terms > zero);
                dual[j] = ratio(if underflows { terms } else { residual }, allowed + of_px);
                allowances[j] = smaller(allowed, terms);
            }
            (largest(dual.iter().copied()), sum_pairs(&point.x, allowances, |x, allowed, sum| sum + x.abs() * allowed))
        };
        // Rounding x by δ adds Pδ to the residual r, but only (Px)ᵀδ to xᵀr. So the rounding of Px
        // cannot hide the slope of a ray that x has followed. With a factor, w is rounded instead.
        let rounded_w = point.w.iter().zip(&found.lift_terms).map(|(w, &terms)| w.abs() * terms);
        allowed_along_x += noise::<T>() * (rounded_w.sum::<T>() + self.rounded_energy(point));
        let gap = worse(products / absolute::<T>(), ratio(along_x, allowed_along_x));
        Residuals { primal, dual: stationarity, gap }
    }

    /// 4ε·|x|ᵀ|P||x|. Times 4ε, it bounds δᵀPδ for the rounding δ of x, which remains in xᵀr if Px = 0.
    fn rounded_energy(&self, point: &Point<T>) -> T {
        noise::<T>()
            * simd!(sum_pairs(&point.x, &self.found.hessian_terms, |x, terms, sum| sum
                + x.abs() * terms))
    }
}
