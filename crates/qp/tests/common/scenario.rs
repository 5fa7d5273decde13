//! A [`Shape`] with a [`Twist`] in some units, and the judgement of an answer to it.

use qp::{Problem, Scalar, Status};

use super::audit::{Claim, within};
use super::data::{Data, Form, INF, Units, largest, size};
use super::generate::{Family, Recipe};
use super::instance::{Instance, Scaling};
use super::random::Random;
use super::shapes::{Shape, add_implied_limits, plant};
use super::twists::{Twist, enclose};

#[derive(Clone, Debug)]
pub struct Scenario {
    pub shape: Shape,
    pub twist: Twist,
    pub form: Form,
    pub scaling: Scaling,
    pub units: Units,
    pub status: Status,
    /// The problem before scaling.
    pub data: Data,
    /// An optimum of `data`, if it has one.
    pub x: Vec<f64>,
    /// The size of the objective's terms at `x` before the twist.
    pub plain_size: f64,
}

impl Scenario {
    pub fn of_seed(seed: u64) -> Self {
        let random = &mut Random(!seed);
        let shape = if random.chance(0.4) { Shape::General } else { random.pick(&Shape::ALL) };
        let twist = if random.chance(0.15) { Twist::Plain } else { random.pick(&Twist::ALL) };
        Self::new(shape, twist, random)
    }

    pub fn new(shape: Shape, twist: Twist, random: &mut Random) -> Self {
        let (mut data, mut x, status, form) = loop {
            let drawn = draw(shape, random);
            if twist.keeps(drawn.2) {
                break drawn;
            }
        };
        if twist.is_noise() && status != Status::Unbounded {
            enclose(&mut data, &x, random.pick(&[16.0, 1024.0]));
        }
        let plain_size = data.objective_size(&x);
        twist.apply(&mut data, &mut x, random);
        let scaling = match twist {
            Twist::Plain => random.pick(&[Scaling::Unscaled, Scaling::Binary, Scaling::Rounded]),
            _ if !twist.is_noise() && random.chance(0.15) => Scaling::Rounded,
            _ => Scaling::Unscaled,
        };
        // Beside entries of 1e-17, a change of units would make the real ones look like noise.
        let has_specks = matches!(shape, Shape::Exponential | Shape::Cosines | Shape::Kernel);
        // It would also take the largest limits past 1e20, where they mean none.
        let limits =
            data.lower.iter().chain(&data.upper).copied().filter(|limit| limit.is_finite());
        let scaling =
            if has_specks || largest(limits) > 1e15 { Scaling::Unscaled } else { scaling };
        let units = scaling.units(data.shape(), random);
        Self { shape, twist, form, scaling, units, status, data, x, plain_size }
    }

    /// The next problem of a sequence: new vectors, at times new values in A, and at times a conflict.
    pub fn successor(&self, random: &mut Random) -> Self {
        let (mut sketch, (n, m)) = (self.data.clone(), self.data.shape());
        if random.chance(0.3) {
            sketch.a.iter_mut().flatten().for_each(|a| *a *= random.pick(&[1.0, 1.0, 1.0, -1.0]));
        }
        let (mut data, x) = plant(&sketch, random);
        let mut status = Status::Optimal;
        if m > 0 && random.chance(0.2) {
            enclose(&mut data, &x, 4.0);
            let i = random.count(0, m - 1);
            let ends =
                (0..n).map(|j| (data.a[i][j] * data.lower[j]).max(data.a[i][j] * data.upper[j]));
            let beyond = ends.sum::<f64>() + 0.5;
            (data.lower[n + i], data.upper[n + i], status) = (beyond, INF, Status::Infeasible);
        }
        Self { status, plain_size: data.objective_size(&x), data, x, ..self.clone() }
    }

    pub fn problem<T: Scalar>(&self) -> Problem<T> {
        self.data.in_units(&self.units).problem(self.form)
    }

    /// The covariance is indefinite by its rounding to `f32`. Over these ranges that can be worth more
    /// than the tolerance, and a refusal would then be right and would test nothing.
    pub fn assumes_convexity(&self) -> bool {
        self.shape == Shape::Covariance
    }

    /// Whether rounding to `f32` keeps the answer: it moves no entry by a hundredth of the narrowest
    /// conflict or the gentlest ray, which are 2⁻¹⁰.
    pub fn survives_single(&self) -> bool {
        let Data { p, q, a, lower, upper, .. } = &self.data;
        let entries =
            p.iter().chain(a).chain([q, lower, upper]).flatten().filter(|v| v.is_finite());
        let moved = largest(entries.map(|&entry| entry - f64::from(entry as f32)));
        self.scaling != Scaling::Rounded && moved < 1e-5
    }

    /// Fails with the reason unless `claim`, in the units of `data`, is the answer and proves it.
    pub fn judge(&self, claim: &Claim, tolerance: f64) -> Result<(), String> {
        if claim.status != self.status {
            return Err(format!("{}, but the problem is {}", claim.status, self.status));
        }
        claim.audit_near(&self.data, &self.x, tolerance)?;
        if claim.status != Status::Optimal {
            return Ok(());
        }
        // A twist's huge terms may cost only their rounding. A penalty prices that of its rows.
        let rows = self.data.a.iter().map(|row| size(row, &self.x));
        let priced = largest(rows.filter(|_| self.twist == Twist::HugePenalty))
            * largest(self.data.q.iter().copied());
        let huge = self.data.objective_size(&self.x) + priced;
        let allowed = tolerance * (1.0 + self.plain_size) + claim.rounding * huge;
        let [found, least] = [&claim.x, &self.x].map(|x| self.data.extended_objective(x));
        within("the objective's error", found.plus_multiple(-1.0, least).value(), allowed)
    }
}

impl From<Instance> for Scenario {
    fn from(Instance { recipe, scaling, units, data, x }: Instance) -> Self {
        let (shape, twist, status) = (Shape::General, Twist::Plain, recipe.family.status());
        let plain_size = data.objective_size(&x);
        Self { shape, twist, form: recipe.form, scaling, units, status, data, x, plain_size }
    }
}

impl std::fmt::Display for Scenario {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self { shape, twist, form, scaling, status, .. }, (n, m)) = (self, self.data.shape());
        write!(f, "{shape:?} {twist:?} {form:?} {scaling:?} {status}, n {n}, m {m}")
    }
}

fn draw(shape: Shape, random: &mut Random) -> (Data, Vec<f64>, Status, Form) {
    if shape == Shape::General {
        let recipe = Recipe::draw(random);
        let (data, x) = recipe.build(random);
        return (data, x, recipe.family.status(), recipe.form);
    }
    let (mut data, x) = plant(&shape.sketch(random), random);
    if shape == Shape::Reducible {
        add_implied_limits(&mut data, &x, random);
    }
    let is_dense = matches!(shape, Shape::Kernel | Shape::Cosines | Shape::Covariance);
    let form = if is_dense && random.chance(0.7) { Form::Dense } else { Form::Sparse };
    if random.chance(0.8) {
        return (data, x, Status::Optimal, form);
    }
    let (n, m) = data.shape();
    Recipe { family: Family::Infeasible, form, grouped: false, n, m }
        .add_conflict(&mut data, None, random);
    (data, x, Status::Infeasible, form)
}
