//! A generated problem in the units that the solver sees, and the judgement of an answer to it.

use qp::{Backend, Problem, Settings, Solution, Status};

use super::GENERAL;
use super::audit::{Claim, within};
use super::data::{Data, Units, distance};
use super::generate::{Family, Recipe};
use super::random::Random;

/// The relative error allowed in an answer, measured in the units the problem was built in.
pub const TOLERANCE: f64 = 1e-6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scaling {
    Unscaled,
    /// The cost and each row and column get a power of two from 2⁻²⁰ to 2²⁰, which is exact.
    Binary,
    /// They get any factor from 10⁻³ to 10³, so every entry is rounded, as real data is.
    Rounded,
}

impl Scaling {
    pub fn units(self, (n, m): (usize, usize), random: &mut Random) -> Units {
        let mut factor = |_| match self {
            Self::Unscaled => 1.0,
            // Even powers, because V takes the root of the cost.
            Self::Binary => (2.0 * random.whole(-10, 10)).exp2(),
            Self::Rounded => 10f64.powf(random.real(-3.0, 3.0)),
        };
        let cost = factor(0);
        Units {
            cost,
            columns: (0..n).map(&mut factor).collect(),
            rows: (0..m).map(factor).collect(),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Instance {
    pub recipe: Recipe,
    pub scaling: Scaling,
    pub units: Units,
    /// The problem before scaling.
    pub data: Data,
    /// An optimum of `data`, if it has one.
    pub x: Vec<f64>,
}

impl Instance {
    pub fn of_seed(seed: u64) -> Self {
        let random = &mut Random(seed);
        let recipe = Recipe::draw(random);
        let scaling = random.pick(&[Scaling::Unscaled, Scaling::Binary, Scaling::Rounded]);
        Self::new(recipe, scaling, random)
    }

    pub fn new(recipe: Recipe, scaling: Scaling, random: &mut Random) -> Self {
        let (data, x) = recipe.build(random);
        Self { recipe, scaling, units: scaling.units(data.shape(), random), data, x }
    }

    pub fn problem(&self) -> Problem {
        self.data.in_units(&self.units).problem(self.recipe.form)
    }

    /// The back ends that can be asked for this answer. Decomposition has one absolute tolerance
    /// for all variables, which cannot pin down an optimum whose variables differ widely in units.
    pub fn backends(&self) -> impl Iterator<Item = Backend> + use<> {
        let decomposable = self.recipe.grouped
            && (self.scaling == Scaling::Unscaled
                || self.recipe.family.status() != Status::Optimal);
        GENERAL.into_iter().chain(decomposable.then_some(Backend::Decomposition))
    }

    /// The defaults, except for decomposition, whose tolerance is loose and has units.
    pub fn settings(&self, backend: Backend) -> Settings {
        let settings = Settings::default().backend(backend);
        if backend != Backend::Decomposition {
            return settings;
        }
        let Units { cost, columns, rows } = &self.units;
        let in_no_row = |&j: &usize| self.data.a.iter().all(|row| row[j] == 0.0);
        let alone = (0..columns.len()).filter(in_no_row).map(|j| columns[j]);
        let least = alone.chain(rows.iter().map(|row| 1.0 / row)).fold(f64::MAX, f64::min);
        settings.violation_tolerance(1e-9 * cost * least).max_iterations(100_000)
    }

    /// Fails with the reason unless `solution` is the known answer, and proves it.
    pub fn judge(&self, solution: &Solution) -> Result<(), String> {
        let (claim, data) = (Claim::of(solution).undo(&self.units), &self.data);
        let expected = self.recipe.family.status();
        if claim.status != expected {
            return Err(format!("{}, but the problem is {expected}", claim.status));
        }
        claim.audit_near(data, &self.x, TOLERANCE)?;
        if expected == Status::Optimal {
            let allowed = TOLERANCE * (1.0 + data.objective_size(&self.x));
            within("the objective's error", claim.objective - data.objective(&self.x), allowed)?;
        }
        if self.recipe.family == Family::Definite {
            within("the error in x", distance(&claim.x, &self.x), TOLERANCE.sqrt())?;
        }
        Ok(())
    }
}

pub fn is_verdict(status: Status) -> bool {
    matches!(status, Status::Optimal | Status::Infeasible | Status::Unbounded)
}
