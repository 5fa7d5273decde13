//! The products with P = H + VVᵀ, in any form and any precision.

use super::{Hessian, Structure};
use crate::cost;
use crate::linalg::Sums;
use crate::scalar::Scalar;

impl<T: Scalar> Hessian<T> {
    /// Adds Hx + Vw to `sums`. That is Px if w = Vᵀx, and Hx if `w` is empty.
    pub(crate) fn apply(&self, x: &[T], w: &[T], sums: &mut Sums<T>) {
        match (&self.0, sums) {
            (Structure::Explicit(p), sums @ Sums::Plain(_)) if p.as_dense().is_none() => {
                sums.add_times(p, x)
            }
            // By columns, the product skips the zeros of x and vectorises in every precision.
            (Structure::Explicit(p), sums) => sums.add_transposed_times(p, x),
            (Structure::LowRank(low_rank), sums) => {
                sums.add_products(&low_rank.diagonal, x);
                if !w.is_empty() {
                    sums.add_times(&low_rank.factor, w);
                }
            }
            (Structure::Operator(operator), Sums::Plain(sums)) => {
                let (all, mut product) = (Vec::from_iter(0..x.len()), vec![0.0; x.len()]);
                let x: Vec<f64> = x.iter().map(|x| x.as_f64()).collect();
                operator.multiply(&all, &all, &x, &mut product);
                sums.iter_mut().zip(product).for_each(|(sum, entry)| *sum += T::of(entry));
            }
            (Structure::Operator(operator), sums) => {
                let (all, mut row) = (Vec::from_iter(0..x.len()), vec![T::zero(); x.len()]);
                for i in (0..x.len()).filter(|&i| x[i] != T::zero()) {
                    operator.block(&[i], &all, &mut row);
                    sums.add_vectors(x[i], [&row]);
                }
            }
        }
    }

    /// Adds Vᵀx to `sums`.
    pub(crate) fn lift(&self, x: &[T], sums: &mut Sums<T>) {
        if let Some(v) = self.factor() {
            sums.add_transposed_times(v, x);
        }
    }

    /// w = Vᵀx − d.
    pub(crate) fn write_w(&self, x: &[T], w: &mut [T]) {
        w.iter_mut().zip(self.target()).for_each(|(w, &d)| *w = -d);
        self.lift(x, &mut Sums::Plain(w));
    }

    /// Writes Vᵀd to `lifted`, and adds Pd to `image`.
    pub(crate) fn add_image(&self, d: &[T], lifted: &mut [T], image: &mut [T]) {
        lifted.fill(T::zero());
        self.lift(d, &mut Sums::Plain(lifted));
        self.apply(d, lifted, &mut Sums::Plain(image));
    }

    /// Solves KKT equations that end with those of w, given a `solve` for the same with P multiplied out.
    #[inline(always)]
    pub(crate) fn solve_lifted(&self, vector: &mut [T], solve: impl FnOnce(&mut [T])) {
        let (main, lifted) = vector.split_at_mut(vector.len() - self.rank());
        self.factor().inspect(|v| Sums::Plain(&mut main[..self.dim()]).add_times(v, lifted));
        solve(main);
        lifted.iter_mut().for_each(|r| *r = -*r);
        self.lift(&main[..self.dim()], &mut Sums::Plain(lifted));
    }

    /// The [work](crate::cost) of a product with P.
    pub(crate) fn product_cost(&self) -> f64 {
        match &self.0 {
            Structure::Explicit(p) => p.product_cost(),
            Structure::LowRank(low_rank) => 2.0 * low_rank.factor.product_cost(),
            Structure::Operator(operator) => cost::OPERATOR_ENTRY * (operator.dim() as f64).powi(2),
        }
    }
}
