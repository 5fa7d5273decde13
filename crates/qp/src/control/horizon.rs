//! The stages as one sparse QP, in the simultaneous (multiple shooting) form.
//!
//! | Each stage has, in this order | |
//! |---|---|
//! | variables | x; u; two slacks for each soft row, for below and above its limits |
//! | rows | x − Ax⁻ − Bu⁻ = c, from the stage before; Δu, if it is limited; Cx + Du |
//!
//! The first stage's first rows are x = the given state. So every stage has the same form, and
//! multipliers can be shifted as variables are. The objective leaves out its constant term.

use std::ops::Range;

use super::pattern::Pattern;
use super::stage::{Limits, Stage};
use crate::error::check_size;
use crate::{Error, Matrix, Scalar};

/// Where one stage lies in the QP.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Place {
    pub state: Range<usize>,
    pub input: Range<usize>,
    pub slacks: Range<usize>,
    pub dynamics: Range<usize>,
    pub changes: Range<usize>,
    pub rows: Range<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Horizon<T> {
    /// The last has no inputs.
    pub stages: Vec<Stage<T>>,
    pub first_state: Vec<T>,
    /// The input before the first.
    pub previous_input: Vec<T>,
}

/// The vectors of the QP.
#[derive(Debug)]
pub(super) struct Vectors<T> {
    pub q: Vec<T>,
    pub bounds: Limits<T>,
    pub row_limits: Limits<T>,
}

impl<T: Scalar> Horizon<T> {
    pub fn check(&self) -> Result<(), Error> {
        for (k, stage) in self.stages.iter().enumerate() {
            let (states, inputs) = stage.shape();
            check_size("the number of a stage's states", self.first_state.len(), states)?;
            if k + 1 < self.stages.len() {
                check_size("the number of a stage's inputs", self.previous_input.len(), inputs)?;
            } else {
                check_size("the number of the last stage's inputs", 0, inputs)?;
            }
        }
        Ok(())
    }

    pub fn places(&self) -> impl Iterator<Item = Place> {
        let take = |next: &mut usize, len| std::mem::replace(next, *next + len)..*next;
        self.stages.iter().scan((0, 0), move |(variable, row), stage| {
            let (states, inputs) = stage.shape();
            Some(Place {
                state: take(variable, states),
                input: take(variable, inputs),
                slacks: take(variable, 2 * stage.soft_rows().count()),
                dynamics: take(row, states),
                changes: take(row, if stage.limits_change { inputs } else { 0 }),
                rows: take(row, stage.c.nrows()),
            })
        })
    }

    /// Adds the entries of P to `p`, from the symmetric part of each weight.
    pub fn hessian(&self, places: &[Place], p: &mut Pattern<T>) {
        let half = T::of(0.5);
        for (k, (stage, here)) in self.stages.iter().zip(places).enumerate() {
            // Adds `factor` times a block at (row, column), and its transpose opposite.
            let mut add = |row: usize, column: usize, factor: T, block: &Matrix<T>| {
                for (i, j, value) in block.entries() {
                    p.add(row + i, column + j, factor * value);
                    p.add(column + j, row + i, factor * value);
                }
            };
            let (x, u) = (here.state.start, here.input.start);
            add(x, x, half, &stage.state.weight);
            add(u, u, half, &stage.input.weight);
            add(u, x, T::one(), &stage.cross_cost);
            add(u, u, half, &stage.change_cost);
            if let Some(before) = k.checked_sub(1).map(|k| places[k].input.start) {
                add(before, before, half, &stage.change_cost);
                add(u, before, -half, &stage.change_cost);
                add(before, u, -half, &stage.change_cost);
            }
            for (s, (_, penalty)) in here.slacks.clone().step_by(2).zip(stage.soft_rows()) {
                (s..s + 2).for_each(|s| p.add(s, s, penalty.quadratic));
            }
        }
    }

    /// Adds the entries of A to `a`.
    pub fn rows(&self, places: &[Place], a: &mut Pattern<T>) {
        let one = T::one();
        for (k, (stage, here)) in self.stages.iter().zip(places).enumerate() {
            here.dynamics.clone().zip(here.state.clone()).for_each(|(i, j)| a.add(i, j, one));
            here.changes.clone().zip(here.input.clone()).for_each(|(i, j)| a.add(i, j, one));
            if let Some(k) = k.checked_sub(1) {
                let (Stage { a: by_state, b: by_input, .. }, before) =
                    (&self.stages[k], &places[k]);
                subtract_dynamics(a, here.dynamics.start, before.state.start, by_state);
                subtract_dynamics(a, here.dynamics.start, before.input.start, by_input);
                here.changes.clone().zip(before.input.clone()).for_each(|(i, j)| a.add(i, j, -one));
            }
            for (block, column) in [(&stage.c, here.state.start), (&stage.d, here.input.start)] {
                block.entries().for_each(|(i, j, v)| a.add(here.rows.start + i, column + j, v));
            }
            for (s, (i, _)) in here.slacks.clone().step_by(2).zip(stage.soft_rows()) {
                a.add(here.rows.start + i, s, one);
                a.add(here.rows.start + i, s + 1, -one);
            }
        }
    }

    /// Writes the vectors of every stage but the first. [`write_start`](Self::write_start) must follow.
    pub fn write_vectors(&self, places: &[Place], vectors: &mut Vectors<T>) {
        for k in 1..self.stages.len() {
            let offset = &self.stages[k - 1].offset;
            write_stage(&self.stages[k], &places[k], offset, vectors);
        }
    }

    /// Writes the first stage, which also depends on the first state and the previous input.
    pub fn write_start(&self, place: &Place, vectors: &mut Vectors<T>) {
        let stage = &self.stages[0];
        write_stage(stage, place, &self.first_state, vectors);
        let Vectors { q, bounds, row_limits } = vectors;
        subtract_gradient(&stage.change_cost, &self.previous_input, &mut q[place.input.clone()]);
        for (i, &before) in place.changes.clone().zip(&self.previous_input) {
            row_limits.lower[i] += before;
            row_limits.upper[i] += before;
        }
        // The first state is given, so a limit on it alone could only make the problem infeasible.
        let switch_off =
            |limits: &mut Limits<T>, at| limits.write(at, &[-T::infinity()], &[T::infinity()]);
        place.state.clone().for_each(|j| switch_off(bounds, j));
        for (i, row) in place.rows.clone().enumerate() {
            if stage.penalties[i].is_none() && stage.d.row(i).entries().next().is_none() {
                switch_off(row_limits, row);
            }
        }
    }
}

/// Zeros of a dense block are given too, since a new linearisation may change them.
fn subtract_dynamics<T: Scalar>(a: &mut Pattern<T>, row: usize, column: usize, block: &Matrix<T>) {
    let Some(values) = block.as_dense() else {
        return block.entries().for_each(|(i, j, value)| a.add(row + i, column + j, -value));
    };
    for (i, values) in values.chunks_exact(block.ncols().max(1)).enumerate() {
        values.iter().enumerate().for_each(|(j, &value)| a.add(row + i, column + j, -value));
    }
}

fn write_stage<T: Scalar>(stage: &Stage<T>, place: &Place, offset: &[T], vectors: &mut Vectors<T>) {
    let Vectors { q, bounds, row_limits } = vectors;
    for (part, span) in [(&stage.state, &place.state), (&stage.input, &place.input)] {
        q[span.clone()].copy_from_slice(&part.linear_cost);
        subtract_gradient(&part.weight, &part.reference, &mut q[span.clone()]);
        bounds.write(span.start, &part.bounds.lower, &part.bounds.upper);
    }
    for (i, j, value) in stage.cross_cost.entries() {
        q[place.input.start + i] -= value * stage.state.reference[j];
        q[place.state.start + j] -= value * stage.input.reference[i];
    }
    for (s, (_, penalty)) in place.slacks.clone().step_by(2).zip(stage.soft_rows()) {
        q[s..s + 2].fill(penalty.linear);
        bounds.lower[s..s + 2].fill(T::zero());
    }
    row_limits.write(place.dynamics.start, offset, offset);
    if stage.limits_change {
        row_limits.write(
            place.changes.start,
            &stage.change_limits.lower,
            &stage.change_limits.upper,
        );
    }
    row_limits.write(place.rows.start, &stage.row_limits.lower, &stage.row_limits.upper);
}

/// Subtracts the gradient of ½vᵀMv at v from `out`.
fn subtract_gradient<T: Scalar>(m: &Matrix<T>, v: &[T], out: &mut [T]) {
    for (i, j, value) in m.entries() {
        out[i] -= T::of(0.5) * value * v[j];
        out[j] -= T::of(0.5) * value * v[i];
    }
}
