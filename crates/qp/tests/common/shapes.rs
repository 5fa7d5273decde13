//! Problems with the structure and the entries that applications give them.
//!
//! A shape is first a sketch: P, A, and limits that say only of what kind each constraint is.
//! [`plant`] then chooses an optimum, and derives q and the limits from it.

use std::f64::consts::PI;

use super::data::{Data, INF, Rows, dot};
use super::extended::Sum;
use super::random::Random;

/// The kinds of constraint in a sketch.
const FREE: [f64; 2] = [-INF, INF];
const EQUAL: [f64; 2] = [0.0, 0.0];
const RANGE: [f64; 2] = [-1.0, 1.0];
const AT_LEAST: [f64; 2] = [0.0, INF];
const AT_MOST: [f64; 2] = [-INF, 0.0];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    /// No structure: a [`Recipe`](super::generate::Recipe) of any family.
    General,
    /// Time-varying control, with stage rows, rate limits, soft rows and a global variable.
    Stages,
    /// Control of a heated rod or a chain of masses, discretised by a matrix exponential.
    Exponential,
    /// The dual of a support vector machine with a Gaussian kernel.
    Kernel,
    /// Filter design: rows of cosines, whose zeros are 6e-17.
    Cosines,
    /// A portfolio whose singular covariance was stored in single precision.
    Covariance,
    /// A regression with a residual variable, or two, for each observation.
    Regression,
    /// Full of what presolve removes.
    Reducible,
    /// Some hundreds of variables, with a few entries to a row.
    Sparse,
}

impl Shape {
    pub const ALL: [Self; 9] = [
        Self::General,
        Self::Stages,
        Self::Exponential,
        Self::Kernel,
        Self::Cosines,
        Self::Covariance,
        Self::Regression,
        Self::Reducible,
        Self::Sparse,
    ];

    /// A sketch with its variables and rows in a random order.
    pub fn sketch(self, random: &mut Random) -> Data {
        let data = match self {
            Self::Stages => stages(None, random),
            Self::Exponential => stages(Some(dynamics(random)), random),
            Self::Kernel => kernel(random),
            Self::Cosines => cosines(random),
            Self::Covariance => covariance(random),
            Self::Regression => regression(random),
            Self::Reducible => reducible(random),
            Self::General => sparse(random.count(2, 30), random),
            Self::Sparse => sparse(random.count(100, 300), random),
        };
        let (n, m) = data.shape();
        data.permuted(&random.permutation(n), &random.permutation(m))
    }
}

/// A problem with the P, the A and the kinds of constraint of `sketch`, and its optimum.
pub fn plant(sketch: &Data, random: &mut Random) -> (Data, Vec<f64>) {
    let (mut data, n) = (sketch.clone(), sketch.q.len());
    let entry = |_| if random.chance(0.25) { 0.0 } else { random.whole(-16, 16) / 4.0 };
    let x: Vec<f64> = (0..n).map(entry).collect();
    let (holding, idle) = (random.pick(&[0.1, 0.3, 0.6]), random.pick(&[0.0, 0.0, 0.3]));
    let mut gradient: Vec<Sum> =
        data.p.iter().map(|row| Sum::default().plus_dot(row, &x)).collect();
    for (k, normal) in sketch.normals().iter().enumerate() {
        let (value, is_equality) = (dot(normal, &x), sketch.lower[k] == sketch.upper[k]);
        let mut slack =
            |limit: f64| if limit.is_finite() { random.whole(1, 40) / 4.0 } else { INF };
        let mut slacks = [slack(sketch.lower[k]), slack(sketch.upper[k])];
        let multiplier = random.nonzero(12) / 4.0;
        let side = usize::from(multiplier > 0.0);
        if is_equality || (slacks[side] < INF && random.chance(holding)) {
            slacks[side] = 0.0;
            if !random.chance(idle) {
                gradient.iter_mut().zip(normal).for_each(|(g, &a)| *g = g.plus(multiplier, a));
            }
        }
        let [below, above] = if is_equality { [0.0; 2] } else { slacks };
        (data.lower[k], data.upper[k]) = (value - below, value + above);
    }
    data.q = gradient.iter().map(|sum| -sum.value()).collect();
    (data, x)
}

fn variables(data: &mut Data, count: usize, kind: [f64; 2], weight: f64) -> Vec<usize> {
    let add = |_| {
        let j = data.add_variable(0.0, kind);
        data.p[j][j] = weight;
        j
    };
    (0..count).map(add).collect()
}

/// Small coefficients on `columns`, none of them zero.
fn terms(columns: &[usize], random: &mut Random) -> Vec<(usize, f64)> {
    columns.iter().map(|&j| (j, random.nonzero(4) / 4.0)).collect()
}

fn any_kind(random: &mut Random) -> [f64; 2] {
    random.pick(&[FREE, RANGE, RANGE, AT_LEAST, AT_MOST])
}

fn stages(dynamics: Option<Rows>, random: &mut Random) -> Data {
    let states = dynamics.as_ref().map_or(random.count(1, 6), Vec::len);
    let (inputs, horizon) = (random.count(1, 3), random.count(2, (120 / states).min(24)));
    let [stage_rows, rates, soft, global] = [0; 4].map(|_| random.chance(0.4));
    let (state_kind, weight) = (any_kind(random), random.pick(&[0.0, 1.0, 1.0, 16.0]));
    let data = &mut Data::default();
    let shared = variables(data, usize::from(global), RANGE, 1.0);
    let (mut state, mut last_input) = (variables(data, states, EQUAL, weight), Vec::new());
    for _ in 0..horizon {
        let input = variables(data, inputs, RANGE, 0.125);
        let next = variables(data, states, state_kind, weight);
        for i in 0..states {
            let own: Vec<_> = match &dynamics {
                Some(matrix) => state.iter().copied().zip(matrix[i].iter().copied()).collect(),
                None => terms(&state, random).iter().map(|&(j, a)| (j, a / 2.0)).collect(),
            };
            data.add_row([own, terms(&input, random), vec![(next[i], -1.0)]].concat(), EQUAL);
        }
        if stage_rows || soft || global {
            let slack = variables(data, usize::from(soft), AT_LEAST, weight);
            data.add_row(terms(&[&state[..], &input, &slack, &shared].concat(), random), RANGE);
        }
        for (&now, &before) in input.iter().zip(&last_input).filter(|_| rates) {
            data.add_row([(now, 1.0), (before, -1.0)], RANGE);
        }
        (state, last_input) = (next, input);
    }
    data.clone()
}

/// exp(hF) by its Taylor series, whose entries fall towards underflow away from the diagonal.
fn dynamics(random: &mut Random) -> Rows {
    let (n, masses, step) =
        (2 * random.count(2, 10), random.chance(0.5), random.pick(&[1e-3, 0.02, 0.3]));
    let laplacian = |i: usize, j: usize| [-2.0, 1.0, 0.0][i.abs_diff(j).min(2)];
    let f = |i: usize, j: usize| match (masses, i % 2, j % 2) {
        (false, ..) => laplacian(i, j),
        (true, 1, 0) => laplacian(i / 2, j / 2),
        (true, ..) => f64::from(i.is_multiple_of(2) && j == i + 1),
    };
    let row = |i: usize| {
        let mut term: Vec<f64> = (0..n).map(|j| f64::from(i == j)).collect();
        let mut sum = term.clone();
        for order in 1..30 {
            let entry =
                |j| (0..n).map(|k| term[k] * f(k, j)).sum::<f64>() * step / f64::from(order);
            term = (0..n).map(entry).collect();
            sum.iter_mut().zip(&term).for_each(|(sum, term)| *sum += term);
        }
        sum
    };
    (0..n).map(row).collect()
}

fn kernel(random: &mut Random) -> Data {
    let (n, gamma, data) =
        (random.count(3, 70), random.pick(&[0.05, 1.0, 30.0]), &mut Data::default());
    let all = variables(data, n, RANGE, 0.0);
    let points: Rows = (0..n).map(|_| random.reals(2, -2.0, 2.0)).collect();
    let entry = |a: &[f64], b: &[f64]| (-gamma * (a[0] - b[0]).hypot(a[1] - b[1]).powi(2)).exp();
    data.p = points.iter().map(|a| points.iter().map(|b| entry(a, b)).collect()).collect();
    data.add_row(all.iter().map(|&j| (j, random.nonzero(1))), EQUAL);
    data.clone()
}

fn cosines(random: &mut Random) -> Data {
    let (n, data) = (random.count(2, 20), &mut Data::default());
    let taps = variables(data, n, RANGE, random.pick(&[0.0, 1.0]));
    let frequencies = 2 * random.count(1, n);
    for i in 0..=frequencies {
        let angle = PI * i as f64 / frequencies as f64;
        let kind = if random.chance(0.1) { EQUAL } else { any_kind(random) };
        data.add_row(taps.iter().map(|&j| (j, (angle * j as f64).cos())), kind);
    }
    data.clone()
}

fn covariance(random: &mut Random) -> Data {
    let (n, data) = (random.count(3, 60), &mut Data::default());
    let assets = variables(data, n, RANGE, 0.0);
    let returns = (0..random.count(1, n - 1)).map(|_| random.reals(n, -0.3, 0.3)).collect();
    data.set_factors(vec![0.0; n], returns);
    data.p.iter_mut().flatten().for_each(|entry| *entry = f64::from(*entry as f32));
    data.factors = None;
    data.add_row(assets.iter().map(|&j| (j, 1.0)), EQUAL);
    for sector in assets.chunks(7).take(random.count(0, 3)) {
        data.add_row(sector.iter().map(|&j| (j, 1.0)), RANGE);
    }
    data.clone()
}

/// Squared, absolute, Huber's or hinge loss.
fn regression(random: &mut Random) -> Data {
    let (features, loss, data) = (random.count(1, 10), random.count(0, 3), &mut Data::default());
    let weights = variables(data, features, any_kind(random), random.pick(&[0.0, 1.0]));
    for _ in 0..random.count(features, 70) {
        let mut row = terms(&weights, random);
        let squared = variables(data, usize::from(loss == 0 || loss == 2), FREE, 1.0);
        let signed = variables(data, [0, 2, 2, 1][loss], AT_LEAST, 0.0);
        row.extend(squared.into_iter().chain(signed).zip([1.0, -1.0, 1.0]));
        data.add_row(row, if loss == 3 { AT_LEAST } else { EQUAL });
    }
    data.clone()
}

fn sparse(n: usize, random: &mut Random) -> Data {
    let (data, curved) = (&mut Data::default(), random.pick(&[0.0, 0.5, 1.0]));
    for _ in 0..n {
        variables(data, 1, any_kind(random), f64::from(random.chance(curved)));
    }
    for _ in 0..(curved * n as f64) as usize {
        let (i, j) = (random.count(0, n - 1), random.count(0, n - 1));
        for (i, j, value) in [(i, i, 1.0), (j, j, 1.0), (i, j, -1.0), (j, i, -1.0)] {
            data.p[i][j] += value;
        }
    }
    for _ in 0..random.count(n / 4, n) {
        let columns: Vec<usize> = (0..random.count(2, 5)).map(|_| random.count(0, n - 1)).collect();
        let kind = if random.chance(0.4) { EQUAL } else { any_kind(random) };
        data.add_row(terms(&columns, random), kind);
    }
    data.clone()
}

/// Fixed variables, and singleton, doubleton, parallel and empty rows and columns. The reductions
/// that depend on values come from [`add_implied_limits`].
fn reducible(random: &mut Random) -> Data {
    let most = random.pick(&[8, 40, 120]);
    let data = &mut sparse(random.count(4, most), random);
    for _ in 0..data.q.len() {
        let (n, m) = data.shape();
        let (i, j, k) = (random.count(0, m - 1), random.count(0, n - 1), random.count(0, n - 1));
        let kind = if random.chance(0.3) { EQUAL } else { any_kind(random) };
        match random.count(0, 5) {
            0 => [data.lower[j], data.upper[j]] = EQUAL,
            1 => data.add_row(terms(&[j], random), kind),
            2 => data.add_row(terms(&[j, k], random), kind),
            3 => {
                let factor = random.nonzero(3);
                data.add_row(data.a[i].clone().iter().map(|a| factor * a).enumerate(), kind);
            }
            4 => {
                let j = data.add_variable(0.0, kind);
                data.a[i][j] = random.whole(-2, 2);
            }
            _ => data.add_row([], kind),
        }
    }
    data.clone()
}

/// Appends forcing rows, which only the bounds that hold at `x` can meet, and redundant ones.
pub fn add_implied_limits(data: &mut Data, x: &[f64], random: &mut Random) {
    for _ in 0..x.len() / 4 {
        let (forcing, mut row, mut least) = (random.chance(0.5), Vec::new(), 0.0);
        for j in random.permutation(x.len()) {
            let a = random.nonzero(3);
            let bound = if a > 0.0 { data.lower[j] } else { data.upper[j] };
            if row.len() < 3 && bound.is_finite() && (bound == x[j] || !forcing) {
                row.push((j, a));
                least += a * bound;
            }
        }
        data.add_row(row, if forcing { [-INF, least] } else { [least, INF] });
    }
}
