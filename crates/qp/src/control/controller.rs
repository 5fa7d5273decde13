//! Keeps a solver in step with the stages, and carries the plan from one solve to the next.

use std::ops::{ControlFlow, Range};

use super::horizon::{Horizon, Place, Vectors};
use super::pattern::Pattern;
use super::stage::{Limits, Stage, assign};
use crate::{Error, Problem, Progress, Scalar, Settings, Solution, Solver, Status};

/// Plans the states and inputs over a horizon of [`Stage`]s. The [module](super) has an example.
///
/// The stages may be changed between solves. New values keep the solver's symbolic work, and the
/// controller allocates no memory for them. An entry outside the sparse pattern makes it grow.
/// Another number of rows or soft rows in a stage, or its first bounds on Δu, sets the solver up
/// afresh and clears the plan.
#[derive(Debug)]
pub struct Controller<T: Scalar = f64> {
    horizon: Horizon<T>,
    /// Whether a stage may have changed since the solver was updated.
    stale: bool,
    qp: Assembled<T>,
}

/// All that depends on the places of the stages.
#[derive(Debug)]
struct Assembled<T: Scalar> {
    solver: Solver<T>,
    places: Vec<Place>,
    p: Pattern<T>,
    a: Pattern<T>,
    vectors: Vectors<T>,
    /// The plan and its multipliers.
    x: Vec<T>,
    y: Vec<T>,
    z: Vec<T>,
}

impl<T: Scalar> Controller<T> {
    /// A controller for these stages, followed by the `last` one, which has no inputs. The first
    /// state, the input before it and the plan start as zeros.
    ///
    /// # Errors
    /// If the stages differ in their numbers of states or inputs, or a setting is out of range.
    pub fn new(
        mut stages: Vec<Stage<T>>,
        last: Stage<T>,
        settings: Settings,
    ) -> Result<Self, Error> {
        stages.push(last);
        let (states, inputs) = stages[0].shape();
        let (first_state, previous_input) = (vec![T::zero(); states], vec![T::zero(); inputs]);
        let horizon = Horizon { stages, first_state, previous_input };
        horizon.check()?;
        Ok(Self { qp: Assembled::new(&horizon, settings)?, horizon, stale: false })
    }

    /// The stages that have inputs, to change, replace or rotate.
    pub fn stages_mut(&mut self) -> &mut [Stage<T>] {
        self.stale = true;
        let count = self.horizon.stages.len() - 1;
        &mut self.horizon.stages[..count]
    }

    /// The last stage, to change or replace.
    pub fn last_stage_mut(&mut self) -> &mut Stage<T> {
        let count = self.stages_mut().len();
        &mut self.horizon.stages[count]
    }

    /// Sets the first state.
    ///
    /// # Errors
    /// If the length is wrong or an entry is not finite.
    pub fn set_state(&mut self, x: &[T]) -> Result<(), Error> {
        assign(&mut self.horizon.first_state, ["the state", "the length of the state"], x)
    }

    /// Sets the input from which the first stage's change is measured.
    ///
    /// # Errors
    /// If the length is wrong or an entry is not finite.
    pub fn set_previous_input(&mut self, u: &[T]) -> Result<(), Error> {
        assign(&mut self.horizon.previous_input, ["the input", "the length of the input"], u)
    }

    /// Replaces the settings.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn set_settings(&mut self, settings: Settings) -> Result<(), Error> {
        self.qp.solver.set_settings(settings)
    }

    /// The QP as it now stands. Each stage in turn has the variables x, u and two slacks for each
    /// soft row, and the rows that define x, then those of Δu, then its own. The objective leaves
    /// out the constant term that references give it.
    ///
    /// # Errors
    /// If a stage was replaced by one with another number of states or inputs, or a new cost is
    /// not convex.
    pub fn problem(&mut self) -> Result<&Problem<T>, Error> {
        let Self { horizon, stale, qp } = self;
        if *stale {
            horizon.check()?;
            if horizon.places().eq(qp.places.iter().cloned()) {
                qp.update_stages(horizon)?;
            } else {
                *qp = Assembled::new(horizon, qp.solver.settings().clone())?;
            }
            *stale = false;
        }
        qp.update_vectors(horizon)?;
        Ok(qp.solver.problem())
    }

    /// Solves the [`problem`](Self::problem). The point found becomes the plan. If the problem is
    /// infeasible or unbounded, the old plan stays, to fall back on.
    ///
    /// # Errors
    /// As for [`problem`](Self::problem) and [`Solver::solve`].
    pub fn solve(&mut self) -> Result<&Solution<T>, Error> {
        self.run(|solver| solver.solve())
    }

    /// Like [`solve`](Self::solve), with a callback as for [`Solver::solve_with`].
    ///
    /// # Errors
    /// As for [`solve`](Self::solve).
    pub fn solve_with(
        &mut self,
        callback: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<&Solution<T>, Error> {
        self.run(|solver| solver.solve_with(callback))
    }

    fn run(
        &mut self,
        solve: impl FnOnce(&mut Solver<T>) -> Result<&Solution<T>, Error>,
    ) -> Result<&Solution<T>, Error> {
        self.problem()?;
        let Assembled { solver, x, y, z, .. } = &mut self.qp;
        let solution = solve(solver)?;
        let is_finite =
            || [&solution.x, &solution.y, &solution.z].into_iter().flatten().all(|v| v.is_finite());
        if !matches!(solution.status, Status::Infeasible | Status::Unbounded) && is_finite() {
            x.copy_from_slice(&solution.x);
            y.copy_from_slice(&solution.y);
            z.copy_from_slice(&solution.z);
        }
        Ok(solution)
    }

    /// The planned states, from the first to the last.
    pub fn states(&self) -> impl ExactSizeIterator<Item = &[T]> {
        self.qp.places.iter().map(|place| &self.qp.x[place.state.clone()])
    }

    /// The planned inputs, from the first on.
    pub fn inputs(&self) -> impl ExactSizeIterator<Item = &[T]> {
        let places = &self.qp.places[..self.qp.places.len() - 1];
        places.iter().map(|place| &self.qp.x[place.input.clone()])
    }

    /// The planned input of the first stage: the one to apply now.
    pub fn first_input(&self) -> &[T] {
        &self.qp.x[self.qp.places[0].input.clone()]
    }

    /// Moves one step on in time. The first input becomes the previous one, and the plan moves
    /// forward by a stage, with its last state and input repeated. The next solve starts from that
    /// plan, with its multipliers and active set. The stages themselves stay where they are.
    pub fn shift(&mut self) {
        let Assembled { solver, places, x, y, z, .. } = &mut self.qp;
        self.horizon.previous_input.copy_from_slice(&x[places[0].input.clone()]);
        for (here, next) in places.iter().zip(&places[1..]) {
            for variables in [&mut *x, &mut *z] {
                move_back(variables, &next.state, &here.state);
                move_back(variables, &next.input, &here.input);
                move_back(variables, &next.slacks, &here.slacks);
            }
            move_back(y, &next.dynamics, &here.dynamics);
            move_back(y, &next.changes, &here.changes);
            move_back(y, &next.rows, &here.rows);
        }
        // The first state has no bounds, so the rows that fix it take over their multipliers.
        for (i, j) in places[0].dynamics.clone().zip(places[0].state.clone()) {
            y[i] += std::mem::take(&mut z[j]);
        }
        if solver.start_from_primal_dual(x, y, z).is_err() {
            solver.start_cold();
        }
    }

    /// Starts the next solve without a guess.
    pub fn start_cold(&mut self) {
        self.qp.solver.start_cold();
    }
}

/// Parts of different lengths do not correspond, so the earlier one keeps its values.
fn move_back<T: Copy>(values: &mut [T], from: &Range<usize>, to: &Range<usize>) {
    if from.len() == to.len() {
        values.copy_within(from.clone(), to.start);
    }
}

impl<T: Scalar> Assembled<T> {
    fn new(horizon: &Horizon<T>, settings: Settings) -> Result<Self, Error> {
        let places: Vec<_> = horizon.places().collect();
        let (n, m) = places.last().map_or((0, 0), |last| (last.slacks.end, last.rows.end));
        let (mut p, mut a) = (Pattern::empty(n, n), Pattern::empty(m, n));
        p.refill(|p| horizon.hessian(&places, p));
        a.refill(|a| horizon.rows(&places, a));
        let zeros = |len| vec![T::zero(); len];
        let mut vectors =
            Vectors { q: zeros(n), bounds: Limits::none(n), row_limits: Limits::none(m) };
        let Limits { lower, upper } = &vectors.row_limits;
        let problem =
            Problem::builder(p.grow(Ok)?, &vectors.q).rows(a.grow(Ok)?, lower, upper).build()?;
        horizon.write_vectors(&places, &mut vectors);
        let solver = Solver::new(problem, settings)?;
        Ok(Self { solver, places, p, a, vectors, x: zeros(n), y: zeros(m), z: zeros(n) })
    }

    fn update_stages(&mut self, horizon: &Horizon<T>) -> Result<(), Error> {
        let Self { solver, places, p, a, vectors, .. } = self;
        horizon.write_vectors(places, vectors);
        match p.refill(|p| horizon.hessian(places, p)) {
            true => solver.set_hessian_values(p.values())?,
            false => p.grow(|matrix| solver.set_hessian(matrix))?,
        }
        match a.refill(|a| horizon.rows(places, a)) {
            true => solver.set_row_values(a.values()),
            false => a.grow(|matrix| solver.set_rows(matrix)),
        }
    }

    fn update_vectors(&mut self, horizon: &Horizon<T>) -> Result<(), Error> {
        horizon.write_start(&self.places[0], &mut self.vectors);
        let Vectors { q, bounds, row_limits } = &self.vectors;
        self.solver.set_linear_cost(q)?;
        self.solver.set_bounds(&bounds.lower, &bounds.upper)?;
        self.solver.set_row_limits(&row_limits.lower, &row_limits.upper)
    }
}
