//! Refines a certificate until each of its equations holds to the rounding of its own terms.
//!
//! A certificate is a vector v with Mv = 0, and M may have many more rows than v has entries. A method's
//! errors are a share of the largest terms in any equation, which is too much where the terms are small. With
//! t = |M||v|, let Bⱼᵢ = Mⱼᵢvᵢ/tⱼ, so that the relative errors are e = B·1. Changing each vᵢ to vᵢ(1 + δᵢ) makes
//! them e + Bδ, and δ solves the damped least-squares problem
//!
//! ```text
//! minimise ‖Bδ + e‖² + λ‖δ‖².
//! ```
//!
//! Each row of B has a 1-norm of one, whatever the problem's units. Zeros and signs in v stay as they are.

use std::ops::ControlFlow::{self, Continue};

use crate::api::Backend;
use crate::backend::start::Start;
use crate::backend::{Context, Stop};
use crate::linalg::matrix::Matrix;
use crate::linalg::{Sums, largest};
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::tolerance::near_certificate;

/// λ. It rules out δ = −1, and leaves only the errors along singular values of B that are under its root.
const DAMPING: f64 = 1e-12;

impl<T: Scalar> Context<'_, '_, T> {
    /// Refines `v` on those rows of `equations` that nearly vanish.
    pub(super) fn refine_certificate(
        &mut self,
        equations: &Matrix<T>,
        v: &mut [T],
    ) -> ControlFlow<Stop> {
        let support = Vec::from_iter((0..v.len()).filter(|&i| v[i] != T::zero()));
        let [mut sums, mut terms, mut low] = [(); 3].map(|()| vec![T::zero(); equations.nrows()]);
        let mut products = Sums::Compensated(&mut sums, &mut terms, &mut low);
        products.add_times(equations, v);
        products.round();
        let is_near = |&j: &usize| sums[j].abs() < near_certificate::<T>() * terms[j];
        let near = Vec::from_iter((0..sums.len()).filter(is_near));
        let errors = Vec::from_iter(near.iter().map(|&j| (sums[j] / terms[j]).as_f64()));
        let unit = largest(errors.iter().copied());
        if unit == 0.0 {
            return Continue(());
        }

        let mut entries = Vec::new();
        for (row, &j) in near.iter().enumerate() {
            for (i, entry) in equations.row(j).entries() {
                let share = (entry * v[i] / terms[j]).as_f64();
                entries.extend(support.binary_search(&i).map(|column| (column, row, share)));
            }
        }
        let factor = Matrix::from_entries(support.len(), near.len(), entries);
        let target = errors.iter().map(|error| -error / unit).collect();
        let hessian = Hessian::with_target(vec![DAMPING; support.len()], factor, target);
        let Ok(fit) = Problem::builder(hessian, &vec![0.0; support.len()]).build() else {
            return Continue(());
        };
        // Errors of up to √ε have to fall to ε, so half the digits are enough.
        let settings = self.settings.with_default_criterion().backend(Backend::Auto);
        let settings = settings.eps_abs(near_certificate());
        let work = self.monitor.ceiling - self.monitor.work;
        if let Some(found) = self.solve_part(&fit, &settings, Start::default(), work)? {
            for (&i, &change) in support.iter().zip(&found.x) {
                v[i] += v[i] * T::of(unit * change);
            }
        }
        Continue(())
    }
}
