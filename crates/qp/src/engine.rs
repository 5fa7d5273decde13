//! Runs a solve from start to finish.

use crate::decomposition;
use crate::error::Error;
use crate::hessian::Hessian;
use crate::monitor::{Callback, Monitor};
use crate::problem::Problem;
use crate::scalar::Scalar;
use crate::settings::{Backend, Settings};
use crate::solution::{Activity, Solution};
use crate::start::Start;

pub(crate) enum Change {
    Rows,
}

pub(crate) struct Engine<T> {
    pub start: Start<T>,
}

impl<T: Scalar> Engine<T> {
    pub fn for_one_solve() -> Self {
        Self { start: Start::default() }
    }
    pub fn for_many_solves(problem: &Problem<T>) -> Self {
        Self { start: Start::with_room_for(problem) }
    }
    pub fn note(&mut self, _: Change) {}
    pub fn admit(&mut self, _: &Hessian<T>, _: &Settings) -> Result<(), Error> {
        Ok(())
    }
    pub fn admit_dense(&mut self, _: &[T], _: &Settings) -> Result<(), Error> {
        Ok(())
    }
}

/// One solve.
pub struct Job<'a, 'c, T> {
    pub(crate) engine: &'a mut Engine<T>,
    pub(crate) problem: &'a Problem<T>,
    pub(crate) settings: &'a Settings,
    pub(crate) callback: Callback<'c>,
    pub(crate) solution: &'a mut Solution<T>,
}

impl<T: Scalar> Job<'_, '_, T> {
    pub(crate) fn run(self) -> Result<(), Error> {
        let Self { engine, problem, settings, callback, solution } = self;
        settings.validate()?;
        let mut monitor = Monitor::start(settings, callback);
        let (n, m) = problem.shape();
        solution.x = vec![T::zero(); n];
        solution.z = vec![T::zero(); n];
        solution.y = vec![T::zero(); m];
        solution.w = vec![T::zero(); problem.hessian.rank()];
        solution.active_bounds = vec![Activity::Inactive; n];
        solution.active_rows = vec![Activity::Inactive; m];
        monitor.backend = Backend::Decomposition;
        decomposition::solve(problem, settings, engine.start.point(), &mut monitor, solution)?;
        solution.backend = monitor.backend;
        solution.iterations = monitor.iterations;
        solution.time = monitor.elapsed();
        Ok(())
    }
}
