//! Iterative refinement by generalised conjugate residuals (Eisenstat, Elman and Schultz 1983).
//!
//! Each correction is one more solve. Plain refinement would add it as it is. Here its image is made
//! orthogonal to the earlier ones, and it is added by the amount that minimises the residual. A
//! factor that is wrong in a few pivots is then corrected in as many steps.

use super::{Caller, Kkt};
use crate::linalg::{axpy, dot, largest, make_room, simd};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::tolerance::rounding;

const MAX_STEPS: usize = 8;
/// This many steps in a row that gain less than this factor have reached their limit.
const LEAST_GAIN: (usize, f64) = (2, 1.5);

/// The residual of a solve over what it was allowed.
#[derive(Clone, Copy, Default)]
pub(crate) struct Accuracy<T> {
    pub unrefined: T,
    /// After refinement: in the equations of the variables, and in those of the rows.
    pub blocks: [T; 2],
}

impl<T: Scalar> Accuracy<T> {
    pub fn error(&self) -> T {
        largest(self.blocks)
    }
}

impl<T: Scalar> Kkt<T> {
    /// Makes room for [`solve_refined`](Self::solve_refined).
    pub fn reserve_refinement(&mut self) {
        make_room(&mut self.directions, (2 * MAX_STEPS + 1) * self.residual.len());
    }

    /// Solves for `x`, and improves it until each entry of its residual is within `allowed` or it
    /// stops improving.
    pub fn solve_refined(
        &mut self,
        (problem, settings, monitor): Caller<T>,
        rhs: &[T],
        allowed: Option<&[T]>,
        x: &mut [T],
    ) -> Accuracy<T> {
        x.copy_from_slice(rhs);
        self.solve_within((problem, settings, monitor), x, allowed);
        let Some(allowed) = allowed else { return Accuracy::default() };
        let (n, dim) = (self.n, x.len());
        let (mut directions, mut residual) =
            (std::mem::take(&mut self.directions), std::mem::take(&mut self.residual));
        // The residual and the images are kept in units of the allowance.
        let (unit, pairs) = directions.split_at_mut(dim);
        self.multiply(problem, x, &mut residual);
        simd! {
            let (rhs, allowed, diagonal) = (&rhs[..dim], &allowed[..dim], &self.weights.diagonal[..dim]);
            for (i, residual) in residual[..dim].iter_mut().enumerate() {
                unit[i] = (allowed[i] + rounding::<T>() * (rhs[i].abs() + (diagonal[i] * x[i]).abs())).recip();
                *residual = (rhs[i] - *residual) * unit[i];
            }
        }
        let errors = |residual: &[T]| {
            [&residual[..n], &residual[n..]].map(|block| simd!(largest(block.iter().copied())))
        };
        let (mut blocks, mut slow) = (errors(&residual), 0);
        let unrefined = largest(blocks);
        for step in 0..MAX_STEPS {
            let error = largest(blocks);
            if !(error > T::one()) || slow == LEAST_GAIN.0 || self.exhausted {
                break;
            }
            let (earlier, rest) = pairs.split_at_mut(2 * step * dim);
            let (correction, image) = rest[..2 * dim].split_at_mut(dim);
            for i in 0..dim {
                correction[i] = if unit[i] > T::zero() { residual[i] / unit[i] } else { T::zero() };
            }
            self.solve_within((problem, settings, monitor), correction, Some(allowed));
            self.multiply(problem, correction, image);
            image.iter_mut().zip(&*unit).for_each(|(image, &unit)| *image *= unit);
            for (old_correction, old_image) in
                earlier.chunks(2 * dim).map(|pair| pair.split_at(dim))
            {
                let along = dot(image, old_image) / dot(old_image, old_image);
                axpy(-along, old_image, image);
                axpy(-along, old_correction, correction);
            }
            let length = dot(image, &residual) / dot(image, image);
            if !length.is_finite() {
                break;
            }
            axpy(length, correction, x);
            axpy(-length, image, &mut residual);
            blocks = errors(&residual);
            slow = if largest(blocks) * T::of(LEAST_GAIN.1) <= error { 0 } else { slow + 1 };
        }
        (self.directions, self.residual) = (directions, residual);
        Accuracy { unrefined, blocks }
    }

    /// The product with the whole matrix.
    fn multiply(&self, problem: &Problem<T>, x: &[T], out: &mut [T]) {
        let (n, m) = problem.shape();
        let (top, rest) = out.split_at_mut(n);
        let (rows, lifted) = rest.split_at_mut(m);
        problem.multiply([&x[..n], &x[n..n + m], &x[n + m..]], [top, rows, lifted]);
        simd!(for (k, ((out, &x), &weight)) in
            out.iter_mut().zip(x).zip(&self.weights.diagonal).enumerate()
        {
            *out += if k < n { weight * x } else { -weight * x };
        });
    }
}
