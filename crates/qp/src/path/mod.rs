//! The exact optimum of a problem whose vectors move linearly.

mod pieces;

use std::ops::ControlFlow;
use std::sync::{Mutex, PoisonError};

use pieces::Pieces;

use crate::api::{Backend, Progress, Settings, Solution, Status};
use crate::backend::monitor::{Callback, Monitor};
use crate::driver::Mover;
use crate::error::Error;
use crate::problem::{Direction, Family, Problem};

impl Problem {
    /// Traces the optimum as t goes from `start` to `end`, where the problem at t has its own vectors plus t
    /// times `direction`. The end may be infinite, and may lie below the start.
    ///
    /// The back end of `settings` finds the first optimum, and principal pivoting follows it from there. The
    /// limits on time and iterations cover the whole path.
    ///
    /// ```
    /// use qp::{Direction, Problem, Status};
    ///
    /// // Two assets with variances 1 and 2 and returns 0 and 1, for every appetite t.
    /// let problem = Problem::builder([[1.0, 0.0], [0.0, 2.0]], &[0.0; 2])
    ///     .equalities([[1.0, 1.0]], &[1.0])
    ///     .lower_bounds(&[0.0; 2])
    ///     .build()?;
    /// let appetite = Direction::default().linear_cost(&[0.0, -1.0]);
    /// let path = problem.path(&appetite, [0.0, f64::INFINITY], &Default::default())?;
    ///
    /// assert_eq!(path.status(), Status::Optimal);
    /// assert!((path.breakpoints()[1] - 2.0).abs() < 1e-12);
    /// assert!((path.at(0.5)?.x[1] - 0.5).abs() < 1e-12);
    /// assert_eq!(path.at(100.0)?.x[0], 0.0);
    /// # Ok::<(), qp::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a length is wrong, a change or the start is not finite, or P is an operator, and otherwise as
    /// for [`solve`](Self::solve).
    pub fn path(
        &self,
        direction: &Direction,
        [start, end]: [f64; 2],
        settings: &Settings,
    ) -> Result<Path, Error> {
        Path::trace(self, direction, [start, end], settings, None)
    }

    /// Like [`path`](Self::path), and calls `callback` after each iteration. If that breaks, the path ends
    /// as [`Interrupted`](Status::Interrupted).
    ///
    /// # Errors
    /// As for [`path`](Self::path).
    pub fn path_with(
        &self,
        direction: &Direction,
        [start, end]: [f64; 2],
        settings: &Settings,
        mut callback: impl FnMut(&Progress) -> ControlFlow<()>,
    ) -> Result<Path, Error> {
        Path::trace(self, direction, [start, end], settings, Some(&mut callback))
    }
}

/// The optimum for every t of a range, as made by [`Problem::path`].
///
/// x is linear in t between two breakpoints. The multipliers are too, unless they are not unique, and may then
/// bend within. The verifier has checked both ends of each segment, and that the same limits hold at both, which
/// proves every point between. Where the optimum at a breakpoint is not unique, the path may jump there,
/// and [`at`](Self::at) gives the start of the next segment.
pub struct Path {
    mover: Mutex<Mover>,
    /// The pieces are in terms of s = `sign`·t, which grows along the path.
    pieces: Pieces,
    sign: f64,
    range: [f64; 2],
    breakpoints: Vec<f64>,
    status: Status,
    certificate: Option<(f64, Solution)>,
}

impl Path {
    fn trace(
        problem: &Problem,
        direction: &Direction,
        [start, end]: [f64; 2],
        settings: &Settings,
        callback: Callback,
    ) -> Result<Self, Error> {
        settings.validate()?;
        for (name, requirement, is_met) in [
            ("the start of a path", "finite", start.is_finite()),
            ("the end of a path", "a number", !end.is_nan()),
            ("P", "a matrix or low-rank for a path", !problem.hessian.is_operator()),
        ] {
            is_met.then_some(()).ok_or(Error::InvalidSetting { name, requirement })?;
        }
        problem.claim_working_memory(Backend::ActiveSet)?;
        let sign = if end < start { -1.0 } else { 1.0 };
        let (range, family) =
            ([sign * start, sign * end], Family::new(problem, direction.rates(problem, sign)?));
        let mut mover = Mover::new(problem.clone(), family, settings.clone());
        let mut pieces = Pieces::new(problem, settings.clone());
        let (status, certificate) =
            mover.trace(range, &mut Monitor::start(settings, callback), &mut pieces)?;
        let to_t = |s: f64| sign * s + 0.0;
        let breakpoints = pieces.breakpoints().map(to_t).collect();
        let certificate = certificate.map(|(s, proof)| (to_t(s), proof));
        Ok(Self { mover: Mutex::new(mover), pieces, sign, range, breakpoints, status, certificate })
    }

    /// [`Optimal`](Status::Optimal) if it is proved up to its end. Any other status says why it stops at its
    /// last breakpoint.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The t at which x bends or jumps, in the order of the path. They include the start, and the end if that is
    /// finite and was reached. There are none if the start has no optimum.
    pub fn breakpoints(&self) -> &[f64] {
        &self.breakpoints
    }

    /// If it is infeasible or unbounded after its last breakpoint, some such t and the proof there.
    pub fn certificate(&self) -> Option<(f64, &Solution)> {
        self.certificate.as_ref().map(|(t, proof)| (*t, proof))
    }

    /// The solution at `t`, checked as any other is. Beyond the last segment, or if rounding fails the segment's
    /// point, it solves that problem, and may then find another optimum if there are several.
    ///
    /// # Errors
    /// If `t` is not finite, or is not between the start and the end.
    pub fn at(&self, t: f64) -> Result<Solution, Error> {
        let s = self.sign * t;
        if !(t.is_finite() && (self.range[0]..=self.range[1]).contains(&s)) {
            let requirement = "finite, and between the start of the path and its end";
            return Err(Error::InvalidSetting { name: "t", requirement });
        }
        let mut mover = self.mover.lock().unwrap_or_else(PoisonError::into_inner);
        mover.solve_from(s, |point| self.pieces.write(s, point))
    }
}

impl std::fmt::Debug for Path {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Path")
            .field("status", &self.status)
            .field("breakpoints", &self.breakpoints)
            .finish_non_exhaustive()
    }
}
