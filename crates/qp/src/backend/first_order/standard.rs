//! The problem in the variables uᵢ = aᵢxᵢ, in which every equality is a plain sum. Rows are first
//! divided so that |aᵢ| ≤ 1, and a violation in u then bounds the dual residual in x.
//!
//! Variables that no equality holds form one more group, together with a *phantom* that has no
//! cost, no curvature and no bounds. A step that pairs it with a variable moves that one alone,
//! so such variables need no code of their own.

use std::ops::{ControlFlow, Range};

use crate::api::Backend;
use crate::backend::{Context, Stop};
use crate::error::Error;
use crate::linalg::largest;
use crate::problem::Problem;
use crate::problem::hessian::Operator;
use crate::problem::hessian::shards::Part;
use crate::scalar::Scalar;

/// Minimise ½uᵀPu + `linear`ᵀu within bounds, while each group's sum keeps its total.
#[derive(Debug)]
pub(super) struct StandardForm {
    /// The number of the caller's variables. The phantom, if there is one, comes after them.
    pub variables: usize,
    /// Each aᵢ, unless they are all one.
    pub coefficients: Option<Vec<f64>>,
    pub group: Vec<u32>,
    pub totals: Vec<f64>,
    /// The power of two that each row was divided by.
    pub divisors: Vec<f64>,
    pub linear: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
}

impl StandardForm {
    /// `None` unless every row is an equality and no variable is in two of them.
    pub fn of<T: Scalar>(problem: &Problem<T>) -> Option<Self> {
        let (n, m) = problem.shape();
        let (l, u) = problem.row_limits();
        if l != u {
            return None;
        }
        let divisor = |row: usize| {
            largest(problem.a.row(row).values().iter().copied()).as_f64().log2().ceil().exp2()
        };
        let divisors: Vec<f64> =
            (0..m).map(divisor).map(|d| if d.is_normal() { d } else { 1.0 }).collect();
        let (mut group, mut a) = (vec![m as u32; n], vec![1.0; n]);
        for (row, i, coefficient) in problem.a.entries() {
            // Dividing by an entry that is only rounding would swamp the rest of its group.
            if coefficient.as_f64().abs() < f64::EPSILON * divisors[row] {
                continue;
            }
            if group[i] != m as u32 {
                return None;
            }
            (group[i], a[i]) = (row as u32, coefficient.as_f64() / divisors[row]);
        }
        let ends = |i: usize| (a[i] * problem.lower[i].as_f64(), a[i] * problem.upper[i].as_f64());
        let (lower, upper) = (0..n).map(ends).map(|(a, b)| (a.min(b), a.max(b))).unzip();
        let linear = (0..n).map(|i| linear_cost(problem, i) / a[i]).collect();
        let totals =
            l.iter().zip(&divisors).map(|(total, divisor)| total.as_f64() / divisor).collect();
        let coefficients = a.iter().any(|&a| a != 1.0).then_some(a);
        let mut form =
            Self { variables: n, coefficients, group, totals, divisors, linear, lower, upper };
        if form.group.contains(&(m as u32)) {
            form.group.push(m as u32);
            form.totals.push(0.0);
            form.linear.push(0.0);
            form.lower.push(f64::NEG_INFINITY);
            form.upper.push(f64::INFINITY);
        }
        Some(form)
    }

    /// What a shard needs of these `variables`, at the point `u`.
    pub fn part(&self, variables: &[usize], u: &[f64]) -> Part {
        let variables = Vec::from_iter(variables.iter().copied().filter(|&i| i < self.variables));
        let own = |values: &[f64]| variables.iter().map(|&i| values[i]).collect();
        Part {
            coefficients: self.coefficients.as_deref().map(own),
            group: variables.iter().map(|&i| self.group[i]).collect(),
            totals: self.totals.clone(),
            divisors: self.divisors.clone(),
            linear: own(&self.linear),
            lower: own(&self.lower),
            upper: own(&self.upper),
            u: own(u),
            variables,
        }
    }

    /// Why `backend` cannot take a problem that has no standard form.
    pub fn refusal(backend: Backend) -> Error {
        let reason = "every row must be an equality, and no variable may be in two rows";
        Error::Unsupported { backend, reason }
    }

    /// Writes the caller's start, made feasible. If no point is, it offers the proof.
    pub fn write_start<T: Scalar>(
        &self,
        context: &mut Context<T>,
        u: &mut [f64],
    ) -> ControlFlow<Stop> {
        for (i, x) in context.start.point().unwrap_or_default().iter().enumerate() {
            u[i] = self.coefficient(i) * x.as_f64();
        }
        if let Err((group, shortfall)) = self.make_feasible(u) {
            context.point.y[group] = T::of(-shortfall.signum());
            context.offer_farkas()?;
        }
        ControlFlow::Continue(())
    }

    pub fn offer_ray<T: Scalar>(&self, context: &mut Context<T>, ray: &[f64]) -> ControlFlow<Stop> {
        for (i, d) in context.point.x.iter_mut().enumerate() {
            *d = T::of(ray[i] / self.coefficient(i));
        }
        context.offer_ray()
    }

    pub fn is_in_equality(&self, i: usize) -> bool {
        (self.group[i] as usize) < self.divisors.len()
    }

    /// Where each group lies in `set`, which is ordered by group.
    pub fn group_spans(&self, set: &[usize]) -> impl Iterator<Item = Range<usize>> {
        let mut end = 0;
        set.chunk_by(|&i, &j| self.group[i] == self.group[j]).map(move |members| {
            end += members.len();
            end - members.len()..end
        })
    }

    /// The number of variables, the phantom included.
    pub fn len(&self) -> usize {
        self.group.len()
    }

    #[inline(always)]
    pub fn coefficient(&self, i: usize) -> f64 {
        self.coefficients.as_ref().and_then(|a| a.get(i)).copied().unwrap_or(1.0)
    }

    #[inline(always)]
    pub fn inverse_coefficient(&self, i: usize) -> f64 {
        self.coefficients.as_ref().and_then(|a| a.get(i)).map_or(1.0, |a| a.recip())
    }

    pub fn is_free(&self, i: usize, u: f64) -> bool {
        self.lower[i] < u && u < self.upper[i]
    }

    /// For each group: by how much its sum falls short of its total, and the size of the terms.
    pub fn shortfalls(&self, u: &[f64]) -> Vec<(f64, f64)> {
        let mut sums: Vec<_> = self.totals.iter().map(|&total| (total, total.abs())).collect();
        for (&group, u) in self.group.iter().zip(u) {
            let (shortfall, size) = &mut sums[group as usize];
            (*shortfall, *size) = (*shortfall - u, *size + u.abs());
        }
        sums
    }

    /// Moves `u` inside its bounds and onto the equalities, disturbing few variables and the free
    /// ones first. Fails with a group whose total is out of reach, and its shortfall.
    pub fn make_feasible(&self, u: &mut [f64]) -> Result<(), (usize, f64)> {
        (0..self.len()).for_each(|i| u[i] = u[i].clamp(self.lower[i], self.upper[i]));
        let mut shortfalls = self.shortfalls(u);
        if let (Some(phantom), Some(sum)) = (u.get_mut(self.variables), shortfalls.last_mut()) {
            *phantom += std::mem::take(&mut sum.0);
        }
        let matters =
            |&(shortfall, size): &(f64, f64)| shortfall.abs() > super::SUM_ROUNDING * size;
        for free_only in [true, false] {
            for i in 0..self.len() {
                let sum = &mut shortfalls[self.group[i] as usize];
                if matters(sum) && (self.is_free(i, u[i]) || !free_only) {
                    let moved = self.snapped(i, u[i] + sum.0, super::SUM_ROUNDING * sum.1);
                    sum.0 -= moved - u[i];
                    u[i] = moved;
                }
            }
        }
        shortfalls
            .iter()
            .position(matters)
            .map_or(Ok(()), |group| Err((group, shortfalls[group].0)))
    }

    /// `u`, or the bound that it is beyond or within `rounding` of.
    pub fn snapped(&self, i: usize, u: f64, rounding: f64) -> f64 {
        let (below, above) = (u - self.lower[i], self.upper[i] - u);
        match (below.min(above) <= rounding, below < above) {
            (false, _) => u,
            (true, true) => self.lower[i],
            (true, false) => self.upper[i],
        }
    }
}

/// qᵢ with the term of a least-squares target: ½‖Vᵀx − d‖² has the linear term −Vd.
fn linear_cost<T: Scalar>(problem: &Problem<T>, i: usize) -> f64 {
    let pull = problem.hessian.factor().map_or(0.0, |factor| {
        factor.row(i).entries().map(|(k, v)| v.as_f64() * problem.target()[k].as_f64()).sum()
    });
    problem.q[i].as_f64() - pull
}

/// The Hessian in the variables u, with entries of type `S`. A list of variables that holds the
/// phantom must end with it.
#[derive(Clone, Copy)]
pub(super) struct Curvature<'a, S> {
    pub operator: &'a dyn Operator<S>,
    pub form: &'a StandardForm,
}

impl<S: Scalar> Curvature<'_, S> {
    fn without_phantom<'s>(&self, set: &'s [usize]) -> &'s [usize] {
        set.strip_suffix(&[self.form.variables]).unwrap_or(set)
    }

    /// Writes the principal block of `set` to the front of `space`.
    pub fn block<'s>(&self, set: &[usize], space: &'s mut Vec<S>) -> &'s [S] {
        let real = self.without_phantom(set);
        let (size, width) = (set.len(), real.len());
        space.resize(space.len().max(size * size), S::zero());
        let block = &mut space[..size * size];
        if width > 0 {
            self.operator.block(real, real, &mut block[..width * width]);
        }
        if width < size {
            block[width * size..].fill(S::zero());
            for row in (0..width).rev() {
                block.copy_within(row * width..(row + 1) * width, row * size);
                block[row * size + width] = S::zero();
            }
        }
        if let Some(a) = &self.form.coefficients {
            for (line, &i) in block.chunks_mut(size).zip(real) {
                line.iter_mut().zip(real).for_each(|(p, &j)| *p /= S::of(a[i] * a[j]));
            }
        }
        block
    }

    /// The product of the block in `rows` and `columns` with `u`.
    pub fn multiply(&self, rows: &[usize], columns: &[usize], u: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; rows.len()];
        let (rows, columns) = (self.without_phantom(rows), self.without_phantom(columns));
        if !rows.is_empty() && !columns.is_empty() {
            let x: Vec<_> =
                columns.iter().zip(u).map(|(&j, u)| u / self.form.coefficient(j)).collect();
            self.operator.multiply(rows, columns, &x, &mut product[..rows.len()]);
        }
        if let Some(a) = &self.form.coefficients {
            product.iter_mut().zip(rows).for_each(|(entry, &i)| *entry /= a[i]);
        }
        product
    }

    /// Each √|Pᵢᵢ|. Their products bound the entries of a semidefinite P.
    pub fn diagonal_roots(&self) -> Vec<f64> {
        let mut diagonal = vec![S::zero(); self.form.len()];
        self.operator.diagonal(&mut diagonal[..self.form.variables]);
        let root = |(i, p): (usize, &S)| p.as_f64().abs().sqrt() / self.form.coefficient(i).abs();
        diagonal.iter().enumerate().map(root).collect()
    }
}
