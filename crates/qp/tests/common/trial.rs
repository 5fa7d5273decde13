//! Every way to solve a [`Scenario`], and what came of each.

use std::panic::{AssertUnwindSafe, catch_unwind};

use qp::{Backend, Error, Scalar, Settings, Solution, Solver};

use super::audit::Claim;
use super::instance::{TOLERANCE, is_verdict};
use super::random::Random;
use super::scenario::Scenario;
use super::shapes::Shape;
use super::twists::Twist;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Outcome {
    Right,
    /// No verdict: inaccurate, or out of iterations.
    Inaccurate,
    False,
    Error,
    Panic,
}

pub type Finding = (Outcome, String);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Trial {
    Once(Backend),
    WithoutPresolve,
    /// `auto` in `f32`.
    Single,
    /// A [`Solver`] that is led through five more problems, each from the last one's answer.
    Sequence(Backend),
}

impl Trial {
    pub fn all() -> impl Iterator<Item = Self> {
        let named = [Backend::InteriorPoint, Backend::ActiveSet];
        let special = [Backend::Decomposition, Backend::ConjugateGradient];
        let general = [Backend::Auto].into_iter().chain(named);
        let once = general.clone().chain(special).map(Self::Once);
        once.chain([Self::WithoutPresolve, Self::Single]).chain(general.map(Self::Sequence))
    }

    pub fn name(self) -> String {
        match self {
            Self::Once(backend) => backend.to_string(),
            Self::WithoutPresolve => "no-presolve".into(),
            Self::Single => "f32".into(),
            Self::Sequence(backend) => format!("warm-{backend}"),
        }
    }

    pub fn settings(self) -> Settings {
        let settings = Settings::default().threads(1);
        match self {
            Self::Once(Backend::Decomposition) => {
                settings.backend(Backend::Decomposition).max_iterations(20_000)
            }
            Self::Once(backend) | Self::Sequence(backend) => settings.backend(backend),
            Self::WithoutPresolve => settings.presolve(false),
            Self::Single => settings,
        }
    }

    /// Nothing if this trial does not apply to the scenario.
    pub fn run(self, scenario: &Scenario) -> Option<Finding> {
        let settings = self.settings().assume_convex(scenario.assumes_convexity());
        let Scenario { shape, twist, .. } = *scenario;
        let run = || match self {
            Self::Single if !scenario.survives_single() => None,
            Self::Single => Some(judge(scenario, scenario.problem::<f32>().solve(&settings), 1e-2)),
            Self::Sequence(_) if twist != Twist::Plain || shape == Shape::Sparse => None,
            Self::Sequence(_) => {
                Some(follow(scenario, settings).unwrap_or_else(|e| (Outcome::Error, e.to_string())))
            }
            _ => match scenario.problem::<f64>().solve(&settings) {
                Err(Error::Unsupported { backend: Backend::Decomposition, .. }) => None,
                solved => Some(judge(scenario, solved, TOLERANCE)),
            },
        };
        catch_unwind(AssertUnwindSafe(run)).unwrap_or(Some((Outcome::Panic, String::new())))
    }
}

fn judge<T: Scalar>(
    scenario: &Scenario,
    solved: Result<Solution<T>, Error>,
    tolerance: f64,
) -> Finding {
    let solution = match solved {
        Ok(solution) => solution,
        Err(error) => return (Outcome::Error, error.to_string()),
    };
    let Solution { status, backend, iterations, .. } = solution;
    let (claim, story) = (
        Claim::of(&solution).undo(&scenario.units),
        format!("{status} by {backend} after {iterations}"),
    );
    if !is_verdict(status) {
        (Outcome::Inaccurate, story)
    } else if let Err(reason) = scenario.judge(&claim, tolerance) {
        (Outcome::False, format!("{story}: {reason}"))
    } else {
        (Outcome::Right, story)
    }
}

/// The worst finding in a sequence.
fn follow(first: &Scenario, settings: Settings) -> Result<Finding, Error> {
    let mut solver = Solver::new(first.problem::<f64>(), settings)?;
    let mut worst = judge(first, solver.solve().cloned(), TOLERANCE);
    let random = &mut Random(first.plain_size.to_bits());
    for step in 1..6 {
        let next = first.successor(random);
        let problem = next.problem();
        solver.set_row_values(problem.rows().values())?;
        solver.set_linear_cost(problem.linear_cost())?;
        solver.set_bounds(problem.bounds().0, problem.bounds().1)?;
        solver.set_row_limits(problem.row_limits().0, problem.row_limits().1)?;
        let (outcome, story) = judge(&next, solver.solve().cloned(), TOLERANCE);
        if outcome > worst.0 {
            worst = (outcome, format!("step {step}, {story}"));
        }
    }
    Ok(worst)
}
