//! Eliminates the column singletons, and leaves the rest of the KKT system to another form.
//!
//! A singleton is a variable that P couples to no other and that is in at most one row: a slack or a
//! residual. With h = Pⱼⱼ + Θⱼ, its equation h·dx + a·dy = r gives dx = (r − a·dy)/h, which adds a²/h
//! to its row's Δ. A regression with thousands of residuals thus reduces to its coefficients.

use super::{Factorisation, Weights};
use crate::linalg::Budget;
use crate::linalg::matrix::Matrix;
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;

const SINGLETON: u32 = u32::MAX;

/// A problem's variables, split into the singletons and the core.
pub(super) struct Split<T> {
    /// The problem in the other variables. Its costs mean nothing, and its limits only say which
    /// constraints are finite and which rows will have a tiny Δ.
    pub core: Problem<T>,
    /// The variables of the core, and each variable's place among them.
    kept: Vec<u32>,
    places: Vec<u32>,
    singletons: Vec<Singleton<T>>,
}

#[derive(Clone, Copy)]
struct Singleton<T> {
    variable: u32,
    /// Row zero, with no coefficient, if it is in none.
    row: u32,
    coefficient: T,
    curvature: T,
    /// 1/h.
    inverse: T,
}

impl<T: Scalar> Split<T> {
    /// `None` unless the singletons are more than this `share` of the variables.
    pub fn of(problem: &Problem<T>, share: f64) -> Option<Self> {
        let ((n, m), p) = (problem.shape(), problem.hessian.as_matrix()?);
        if m == 0 || p.as_dense().is_some() {
            return None;
        }
        let mut counts = vec![0_u32; n];
        problem.a.pattern().for_each(|(_, j, _)| counts[j] += 1);
        let is_kept = |&j: &u32| {
            counts[j as usize] > 1 || p.row(j as usize).pattern().any(|(i, _)| i != j as usize)
        };
        let kept: Vec<u32> = (0..n as u32).filter(is_kept).collect();
        if (n - kept.len()) as f64 <= share * n as f64 {
            return None;
        }
        let mut places = vec![SINGLETON; n];
        kept.iter().enumerate().for_each(|(place, &j)| places[j as usize] = place as u32);
        let limits = |all: &[T]| {
            kept.iter().map(|&j| all[j as usize]).chain(all[n..].iter().copied()).collect()
        };
        let core = Problem {
            hessian: Hessian::zero(0),
            q: vec![T::zero(); kept.len()],
            constant: T::zero(),
            a: Matrix::zeros(0, 0),
            lower: limits(&problem.lower),
            upper: limits(&problem.upper),
            slacks: 0,
        };
        let mut split = Self { core, kept, places, singletons: Vec::new() };
        split.load(problem).then_some(())?;
        for singleton in split.singletons.iter().filter(|s| s.coefficient != T::zero()) {
            split.core.upper[split.kept.len() + singleton.row as usize] = T::infinity();
        }
        Some(split)
    }

    /// Copies the values. Returns false if some singleton is one no longer.
    fn load(&mut self, problem: &Problem<T>) -> bool {
        let (Some(p), Some(core_p)) =
            (problem.hessian.as_matrix(), self.core.hessian.as_matrix_mut())
        else {
            return false;
        };
        let (places, width, zero) = (&self.places, self.kept.len(), T::zero());
        let in_core = |(j, value): (usize, T)| {
            (places[j] != SINGLETON).then_some((places[j] as usize, value))
        };
        core_p.assign_rows(
            width,
            self.kept.iter().map(|&j| p.row(j as usize).pattern().filter_map(in_core)),
        );
        let rows = (0..problem.num_rows()).map(|i| problem.a.row(i).pattern().filter_map(in_core));
        self.core.a.assign_rows(width, rows);

        // Every variable has an entry at first, so that the list can be indexed by column.
        self.singletons.clear();
        self.singletons.extend((0..places.len()).map(|j| Singleton {
            variable: j as u32,
            row: 0,
            coefficient: zero,
            curvature: p.row(j).get(j),
            inverse: zero,
        }));
        let mut valid = p.entries().all(|(i, j, _)| i == j || places[j] != SINGLETON);
        for (i, j, a) in problem.a.entries().filter(|&(_, j, _)| places[j] == SINGLETON) {
            valid &= self.singletons[j].coefficient == zero;
            (self.singletons[j].row, self.singletons[j].coefficient) = (i as u32, a);
        }
        self.singletons.retain(|singleton| places[singleton.variable as usize] == SINGLETON);
        valid
    }

    /// Writes the entries of a vector of the whole system that belong to the core's.
    fn restrict(&self, whole: &[T], part: &mut [T]) {
        part.iter_mut().zip(&self.kept).for_each(|(part, &j)| *part = whole[j as usize]);
        part[self.kept.len()..].copy_from_slice(&whole[self.places.len()..]);
    }
}

pub(super) struct Singletons<T> {
    split: Split<T>,
    inner: Box<dyn Factorisation<T>>,
    weights: Weights<T>,
    vector: Vec<T>,
    allowed: Vec<T>,
}

impl<T: Scalar> Singletons<T> {
    pub fn new(split: Split<T>, inner: Box<dyn Factorisation<T>>) -> Self {
        let (weights, vector) = (Weights::ones(&split.core), split.core.lower.clone());
        Self { split, inner, weights, allowed: vector.clone(), vector }
    }
}

impl<T: Scalar> Factorisation<T> for Singletons<T> {
    fn factor(&mut self, _: &Problem<T>, weights: &Weights<T>, budget: Budget) -> bool {
        self.split.restrict(&weights.diagonal, &mut self.weights.diagonal);
        self.split.restrict(&weights.scale, &mut self.weights.scale);
        let delta = &mut self.weights.diagonal[self.split.kept.len()..];
        for singleton in &mut self.split.singletons {
            singleton.inverse =
                (singleton.curvature + weights.diagonal[singleton.variable as usize]).recip();
            delta[singleton.row as usize] +=
                singleton.coefficient * singleton.inverse * singleton.coefficient;
        }
        self.inner.factor(&self.split.core, &self.weights, budget)
    }

    fn solve(
        &mut self,
        _: &Problem<T>,
        x: &mut [T],
        allowed: Option<&[T]>,
        budget: Budget,
    ) -> bool {
        let Self { split, inner, vector, .. } = self;
        let width = split.kept.len();
        split.restrict(x, vector);
        for &Singleton { variable, row, coefficient, inverse, .. } in &split.singletons {
            vector[width + row as usize] -= coefficient * inverse * x[variable as usize];
        }
        if let Some(allowed) = allowed {
            split.restrict(allowed, &mut self.allowed);
        }
        let solved = inner.solve(&split.core, vector, allowed.map(|_| &self.allowed[..]), budget);
        for &Singleton { variable, row, coefficient, inverse, .. } in &split.singletons {
            let r = &mut x[variable as usize];
            *r = (*r - coefficient * vector[width + row as usize]) * inverse;
        }
        split.kept.iter().zip(&*vector).for_each(|(&j, &value)| x[j as usize] = value);
        x[split.places.len()..].copy_from_slice(&vector[width..]);
        solved
    }

    fn reload(&mut self, problem: &Problem<T>) -> bool {
        self.split.load(problem) && self.inner.reload(&self.split.core)
    }

    fn cost_in_solves(&self) -> f64 {
        self.inner.cost_in_solves()
    }
}
