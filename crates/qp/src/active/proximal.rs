//! Makes a singular P definite without changing the answer.
//!
//! The term ½Σε(x − centre)² is added, and the centre is moved to each minimiser in turn; at a fixed
//! point the term has no effect. Along directions where P curves less than ε this creeps, so the
//! centre is sent ahead to the minimum along the last step. If there is none, that step is a ray.

use std::ops::ControlFlow;

use super::face::Face;
use crate::convexity::Shape;
use crate::hessian::Form;
use crate::linalg::{dot, largest, zeroed};
use crate::scalar::Scalar;
use crate::solution::{Activity, Status};
use crate::task::Task;
use crate::tolerance::{by_precision, tune};

impl<T: Scalar> Face<T> {
    /// Chooses the natural sizes and the proximal weights.
    pub fn choose_metric(&mut self, task: &mut Task<T>) {
        let (problem, (n, m)) = (task.problem, task.problem.shape());
        self.weight.clear();
        self.size.clear();
        self.size.reserve(n + m);
        if task.convexity.shape == Shape::Definite {
            // P itself gives each variable a size, at less cost than equilibration.
            problem.hessian.write_diagonal(&mut self.size);
            self.size.iter_mut().for_each(|size| *size = size.recip());
            for i in 0..m {
                let squares = crate::linalg::simd!(
                    problem
                        .a
                        .row(i)
                        .sum_with(&self.size[..n], |a, size, sum| (a * a).mul_add(size, sum))
                );
                self.size.push(if squares.is_normal() { squares } else { T::one() });
            }
            crate::linalg::simd!(self.size.iter_mut().for_each(|size| *size = size.sqrt()));
        } else {
            let units = task.verifier.units.of(problem);
            let data = units.magnitudes(problem);
            self.size.extend_from_slice(&units.size);
            self.far = by_precision::<T>(tune("RFAR", 1e2), 1e1) * data.primal;
            // A fraction of P's own diagonal keeps H definite in spite of rounding. A factored P
            // is only ever applied through V, so it can have the square of that fraction.
            let mut relative: T = by_precision(tune("PREL", 1e-8), 1e-3);
            if problem.hessian.as_low_rank().is_some() {
                relative = by_precision(tune("PRELV", 1e-18), 1e-8);
            }
            if let Shape::NotConvex { .. } = task.convexity.shape {
                relative = T::of(1e-3);
            }
            // Against the linear cost, the weight lets one step go far beyond the likely size of x.
            let flat = by_precision::<T>(tune("PFLAT", 1e-5), 1e-2) * data.dual / data.primal;
            let sloped = problem.q.iter().any(|&q| q != T::zero());
            self.weight.extend(units.curvature.iter().zip(&units.size).map(
                |(&curvature, &size)| {
                    let floor = if sloped || curvature == T::zero() {
                        flat / (size * size)
                    } else {
                        T::zero()
                    };
                    floor.max(relative * curvature.abs())
                },
            ));
        }
        zeroed(&mut self.centre, self.weight.len());
        self.inverse_size.clear();
        crate::linalg::simd!(self.inverse_size.extend(self.size.iter().map(|size| size.recip())));
    }

    /// Moves the centre to x, or beyond it if the last step stayed on one face.
    pub fn recentre(&mut self, task: &mut Task<T>, same_face: bool) -> ControlFlow<Status, bool> {
        let (problem, n) = (task.problem, self.centre.len());
        let extent = self.extent();
        let (moves, lifted) = self.step.split_at_mut(self.value.len());
        let (d, rows) = moves.split_at_mut(n);
        (0..n).for_each(|j| d[j] = self.value[j] - self.centre[j]);
        let slope: T = (0..n).map(|j| self.weight[j] * d[j] * d[j]).sum();
        let curvature = match &problem.hessian.0 {
            Form::LowRank(low_rank) => {
                lifted.fill(T::zero());
                low_rank.factor.add_transposed_times(d, lifted);
                dot(lifted, lifted) + (0..n).map(|j| low_rank.diagonal[j] * d[j] * d[j]).sum::<T>()
            }
            _ => {
                problem.hessian.as_matrix().inspect(|p| p.times(d, &mut task.point.x));
                dot(d, &task.point.x)
            }
        };
        let mut ahead = T::zero();
        if curvature < slope {
            task.point.x.copy_from_slice(d);
            task.offer_ray()?;
            let length = largest((0..n).map(|j| d[j] * self.inverse_size[j]));
            if length.max(extent) > self.far {
                task.seek_ray()?;
            }
            problem.a.times(d, rows);
            let negligible = T::epsilon().sqrt() * length;
            let room = moves.iter().enumerate().filter_map(|(k, &change)| {
                let moving = self.activity[k] == Activity::Inactive
                    && change.abs() > negligible * self.size[k];
                moving.then(|| {
                    (problem.limit(k, Activity::of_multiplier(change)) - self.value[k]) / change
                })
            });
            let farthest = by_precision::<T>(1e6, 1e2);
            let minimum = slope / curvature.max(slope / farthest);
            if same_face && tune("AH", 1.0) > 0.0 {
                ahead = room.fold(minimum, T::min).max(T::zero());
            }
        }
        (0..n).for_each(|j| self.centre[j] = self.value[j] + ahead * moves[j]);
        ControlFlow::Continue(same_face && curvature < T::of(tune("CREEP", 3.0)) * slope)
    }

    /// Lowers the weights as far as rounding lets H stay definite.
    pub fn lighten(&mut self, task: &mut Task<T>) {
        let least: T = match task.problem.hessian.as_matrix() {
            Some(_) => by_precision(tune("LEASTW", 1e-13), 1e-5),
            None => by_precision(1e-24, 1e-10),
        };
        let curvature = &task.verifier.units.of(task.problem).curvature;
        for (weight, &curvature) in self.weight.iter_mut().zip(curvature) {
            *weight =
                (*weight * by_precision::<T>(tune("LIGHT", 1e-3), 1e-2)).max(least * curvature);
        }
    }
}
