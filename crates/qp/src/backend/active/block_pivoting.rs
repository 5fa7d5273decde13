//! Block principal pivoting (Júdice and Pires 1994), or the primal-dual active-set method: change
//! every constraint that is wrong at once, and factor the new subproblem afresh.
//!
//! This is Newton's method on the complementarity conditions. With a definite P it usually ends in
//! a handful of blocked factorisations, where single changes would take hundreds of steps. It can
//! also cycle or pick dependent rows, so it is only a way to a good working set.

use std::ops::ControlFlow;

use faer::Accum;

use super::pricing::Pricing;
use super::subproblem::{KktFactor, Subproblem};
use crate::api::Activity;
use crate::backend::{Context, Stop};
use crate::linalg::dense::{cholesky, outer_product, solve_lower, stride_for, view, view_mut};
use crate::linalg::matrix::Matrix;
use crate::linalg::triangle::{backward, forward};
use crate::linalg::{Budget, make_room, simd, vector, zeroed};
use crate::scalar::Scalar;
use crate::tolerance::definite_pivot;

/// Rounds in a row that may fail to reduce the number of wrong constraints.
const PATIENCE: usize = 3;

/// When rows are involved, one round takes up at most this share of the freedom that is left,
/// since a working set with none left is likely to be dependent.
const SHARE_OF_FREEDOM: f64 = 0.8;

/// LLᵀ = P on the free variables, Y = L⁻¹Aᵀ on the active rows, and the Cholesky factor of YᵀY.
#[derive(Default)]
pub(super) struct BlockPivoting<T> {
    free: Vec<usize>,
    rows: Vec<usize>,
    pub l: Vec<T>,
    y: Vec<T>,
    gram: Vec<T>,
    /// Whether each row has its column in Y.
    present: Vec<bool>,
    spread: Vec<T>,
    violated: Vec<(T, usize, Activity)>,
}

/// A [`BlockPivoting`] with its L, which is the convexity check's while every variable is free.
struct Factored<'a, T> {
    block: &'a BlockPivoting<T>,
    l: &'a [T],
}

impl<T: Scalar> BlockPivoting<T> {
    /// Makes room for any working set.
    pub fn reserve(&mut self, n: usize, m: usize) {
        let rows = m.min(n);
        make_room(&mut self.l, stride_for(n) * n);
        make_room(&mut self.y, stride_for(n) * rows);
        make_room(&mut self.gram, stride_for(rows) * rows);
        self.clear(n, m);
        self.violated.reserve(n + m);
        self.rows.reserve(m);
    }

    fn clear(&mut self, n: usize, m: usize) {
        self.free.clear();
        self.free.reserve(n);
        self.rows.clear();
        self.violated.clear();
        zeroed(&mut self.present, m);
        zeroed(&mut self.spread, n);
    }

    /// Returns whether it reached a working set on which nothing is wrong.
    pub fn pivot(
        &mut self,
        context: &mut Context<T>,
        p: &Matrix<T>,
        subproblem: &mut Subproblem<T>,
        pricing: &mut Pricing<T>,
        cap: usize,
    ) -> ControlFlow<Stop, bool> {
        let (problem, (n, m)) = (context.problem, context.problem.shape());
        self.clear(n, m);
        let (mut fewest, mut failures) = (usize::MAX, 0);
        loop {
            let Some(mut factored) = self.factor(context, p, subproblem) else {
                return ControlFlow::Continue(false);
            };
            subproblem.refresh(problem);
            subproblem.correct(problem, &mut factored);
            let wrong = pricing.price(problem, subproblem);
            (fewest, failures) = if wrong < fewest { (wrong, 0) } else { (fewest, failures + 1) };
            if wrong == 0 || failures > PATIENCE {
                return ControlFlow::Continue(wrong == 0);
            }
            context.monitor.tick(cap, || pricing.progress(problem, subproblem))?;

            self.violated.clear();
            self.violated.reserve(wrong);
            let mut freedom = self.free.len() - self.rows.len();
            for (k, side, slack) in pricing.wrong() {
                if subproblem.activity[k] == Activity::Inactive {
                    let side = if problem.is_equality(k) { Activity::Both } else { side };
                    self.violated.push((slack, k, side));
                } else {
                    subproblem.activity[k] = Activity::Inactive;
                    freedom += 1;
                }
            }
            let most = if m == 0 { n } else { (SHARE_OF_FREEDOM * freedom as f64).ceil() as usize };
            if self.violated.len() > most {
                self.violated
                    .select_nth_unstable_by(most, |a, b| a.0.as_f64().total_cmp(&b.0.as_f64()));
                self.violated.truncate(most);
            }
            self.violated.iter().for_each(|&(_, k, side)| subproblem.activity[k] = side);
        }
    }

    /// `None` if the active rows are dependent, or too nearly so for their Gram matrix.
    fn factor<'a, 'b: 'a>(
        &'a mut self,
        context: &mut Context<'b, '_, T>,
        p: &Matrix<T>,
        subproblem: &Subproblem<T>,
    ) -> Option<Factored<'a, T>> {
        let (problem, (n, m)) = (context.problem, context.problem.shape());
        let is_active = |k: usize| subproblem.activity[k] != Activity::Inactive;
        let same_free = self.free.iter().copied().eq((0..n).filter(|&j| !is_active(j)));
        if !same_free {
            self.free.clear();
            self.free.extend((0..n).filter(|&j| !is_active(j)));
        }
        let (f, w) = (self.free.len(), (n..n + m).filter(|&k| is_active(k)).count());
        if w > f {
            return None;
        }
        let (stride, par) =
            (stride_for(f), context.settings.parallelism((f * f) as f64 * (f / 3 + w) as f64));
        let known = context.convexity.factor().filter(|_| f == n);
        if !same_free && known.is_none() {
            make_room(&mut self.l, stride * f);
            for (c, &j) in self.free.iter().enumerate() {
                p.gather(j, &self.free[c..], &mut self.spread, &mut self.l[c * stride + c..]);
                self.l[c * stride + c] += subproblem.weight.get(j).copied().unwrap_or_default();
            }
            cholesky(&mut self.l, f, stride, Budget::new(par, context.monitor)).ok()?;
        }
        let l = known.unwrap_or(&self.l);

        // While L stays the same, so do the columns of the rows that stay active.
        let mut kept = 0;
        for place in 0..self.rows.len() {
            let i = self.rows[place];
            self.present[i] = same_free && is_active(n + i);
            if self.present[i] {
                self.y.copy_within(place * stride..place * stride + f, kept * stride);
                self.rows[kept] = i;
                kept += 1;
            }
        }
        self.rows.truncate(kept);
        self.rows.extend((0..m).filter(|&i| is_active(n + i) && !self.present[i]));
        if w > 0 {
            self.y.resize(self.y.len().max(stride * w), T::zero());
            let new = &mut self.y[kept * stride..];
            for (column, &i) in new.chunks_mut(stride).zip(&self.rows[kept..]) {
                problem.a.gather(i, &self.free, &mut self.spread, column);
            }
            if w - kept < vector::LANES {
                simd!(for c in 0..w - kept {
                    forward(l, stride, &mut new[c * stride..][..f])
                });
            } else {
                solve_lower(view(l, f, f, stride), view_mut(new, f, w - kept, stride), par);
            }

            let gram_stride = stride_for(w);
            make_room(&mut self.gram, gram_stride * w);
            let y = view(&self.y, f, w, stride);
            outer_product(
                view_mut(&mut self.gram, w, w, gram_stride),
                Accum::Replace,
                y.transpose(),
                par,
            );
            (0..w).for_each(|c| self.spread[c] = self.gram[c * gram_stride + c]);
            let independent =
                cholesky(&mut self.gram, w, gram_stride, Budget::new(par, context.monitor)).is_ok()
                    && (0..w).all(|c| {
                        self.gram[c * gram_stride + c].powi(2)
                            > definite_pivot::<T>() * self.spread[c]
                    });
            self.spread[..w].fill(T::zero());
            independent.then_some(())?;
        }
        Some(Factored { block: self, l })
    }
}

impl<T: Scalar> KktFactor<T> for Factored<'_, T> {
    fn free(&self) -> &[usize] {
        &self.block.free
    }

    fn rows(&self) -> &[usize] {
        &self.block.rows
    }

    /// With c = L⁻¹r: YᵀY dy = Yᵀc − s, and Lᵀdx = c − Y dy.
    fn solve(&mut self, r: &mut [T], s: &mut [T]) {
        let (BlockPivoting { y, gram, .. }, stride, gram_stride) =
            (self.block, stride_for(r.len()), stride_for(s.len()));
        simd! {
            forward(self.l, stride, r);
            for (c, s) in s.iter_mut().enumerate() {
                *s -= vector::dot(r, &y[c * stride..]);
            }
            forward(gram, gram_stride, s);
            backward(gram, gram_stride, s);
            vector::panel_combine(y, stride, s, r);
            s.iter_mut().for_each(|s| *s = -*s);
            backward(self.l, stride, r);
        }
    }
}
