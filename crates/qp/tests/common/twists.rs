//! Changes that make a problem hard to scale or to judge, and that keep its answer.

use qp::Status;

use super::data::{Data, INF, add_multiple, dot, largest};
use super::random::Random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Twist {
    Plain,
    /// Entries from 1e-17 to 1e-300 stand in place of zeros.
    NoiseInRows,
    NoiseInHessian,
    NoiseInCost,
    NoiseInLimits,
    /// Limits from 1e6 to 1e19 stand in place of none.
    LooseBounds,
    /// A squared term that vanishes at the optimum has a weight of up to 1e9.
    HugeWeight,
    /// Rows are soft, at a price of up to 1e12.
    HugePenalty,
    /// A row has a coefficient of up to 1e9 on a variable between 0 and 1.
    BigM,
    /// A variable runs to a bound of up to 1e12.
    FarBound,
    /// A variable in no row has a cost of up to 1e15.
    UnrelatedCost,
    /// A column is a rounded multiple of another, so the slope along a flat ray is rounding error.
    FlatRay,
}

impl Twist {
    pub const ALL: [Self; 12] = [
        Self::Plain,
        Self::NoiseInRows,
        Self::NoiseInHessian,
        Self::NoiseInCost,
        Self::NoiseInLimits,
        Self::LooseBounds,
        Self::HugeWeight,
        Self::HugePenalty,
        Self::BigM,
        Self::FarBound,
        Self::UnrelatedCost,
        Self::FlatRay,
    ];

    pub fn is_noise(self) -> bool {
        use Twist::{NoiseInCost, NoiseInHessian, NoiseInLimits, NoiseInRows};
        matches!(self, NoiseInRows | NoiseInHessian | NoiseInCost | NoiseInLimits)
    }

    /// Whether a problem with this status keeps it.
    pub fn keeps(self, status: Status) -> bool {
        use Twist::{BigM, FarBound, HugePenalty, HugeWeight, LooseBounds, NoiseInHessian};
        match status {
            Status::Unbounded => {
                !matches!(self, LooseBounds | HugeWeight | BigM | FarBound | NoiseInHessian)
            }
            Status::Infeasible => self != HugePenalty,
            _ => true,
        }
    }

    /// Changes `data`, and extends its optimum `x` to any new variables.
    pub fn apply(self, data: &mut Data, x: &mut Vec<f64>, random: &mut Random) {
        let (n, m) = data.shape();
        let j = random.count(0, n - 1);
        match self {
            Self::Plain => {}
            Self::NoiseInRows | Self::NoiseInHessian | Self::NoiseInCost | Self::NoiseInLimits => {
                self.add_noise(data, random);
            }
            Self::LooseBounds => {
                let far = huge(6, 19, random);
                let limits = data.lower.iter_mut().chain(&mut data.upper);
                limits.for_each(|limit| *limit = limit.clamp(-far, far));
            }
            Self::HugeWeight => {
                let (root, mut column) = (random.whole(8, 15).exp2(), vec![0.0; n]);
                column[random.count(0, n - 1)] = -root;
                column[j] = root;
                add_multiple(&mut data.q, -dot(&column, x), &column);
                data.p.iter_mut().zip(&column).for_each(|(row, &c)| add_multiple(row, c, &column));
                data.factors.iter_mut().for_each(|(_, columns)| columns.push(column.clone()));
            }
            Self::HugePenalty => {
                let price = huge(4, 12, random);
                for i in random.permutation(m).into_iter().take(random.count(1, 10)) {
                    for sign in [1.0, -1.0] {
                        let slack = data.add_variable(price, [0.0, INF]);
                        data.a[i][slack] = sign;
                    }
                }
            }
            Self::BigM => {
                // The row holds, with the multiplier 1/M.
                let big = random.whole(14, 30).exp2();
                let switch = data.add_variable(1.0, [0.0, 1.0]);
                data.add_row([(j, 1.0), (switch, -big)], [-INF, x[j] - 1.0]);
                data.q[j] -= 1.0 / big;
                x.push(1.0 / big);
            }
            Self::FarBound => {
                let far = huge(6, 12, random);
                let runner = data.add_variable(-random.pick(&[1.0, 1e-3, 1e3 / far]), [0.0, far]);
                data.add_row([(j, 1.0), (runner, -1.0)], [-INF, x[j]]);
                x.push(far);
            }
            Self::UnrelatedCost => {
                let bound = random.pick(&[0.0, 0.0, 1.0]);
                data.add_variable(huge(6, 15, random), [bound, random.pick(&[2.0, INF])]);
                x.push(bound);
            }
            Self::FlatRay => {
                // Variable j becomes xⱼ + factor·twin wherever it appears, its bounds included.
                let factor = -random.real(0.1, 3.0);
                let twin = data.add_variable(factor * data.q[j], [0.0, INF]);
                data.add_row([(j, 1.0)], [data.lower[j], data.upper[j]]);
                (data.lower[j], data.upper[j], data.factors) = (-INF, INF, None);
                data.p[twin] = data.p[j].iter().map(|p| factor * p).collect();
                data.p.iter_mut().chain(&mut data.a).for_each(|row| row[twin] = factor * row[j]);
            }
        }
        x.resize(data.q.len(), 0.0);
    }

    /// A row, a column or a cost that is all noise could be in small units, so those stay zero.
    fn add_noise(self, data: &mut Data, random: &mut Random) {
        let (n, m) = data.shape();
        let share = random.pick(&[0.05, 0.3, 1.0]);
        let share = if n > 60 && self != Self::NoiseInLimits { share / 20.0 } else { share };
        let smallest = random.pick(&[17.0, 20.0, 40.0, 300.0]);
        let mut speck = |entry: f64| match entry == 0.0 && random.chance(share) {
            true => random.nonzero(1) * 10f64.powf(-random.real(17.0, smallest)),
            false => entry,
        };
        let is_real = |row: &[f64]| largest(row.iter().copied()) >= 0.25;
        // A speck beside a variable that a ray moves would make the problem bounded, if only just.
        let is_boxed = |j: usize| (data.upper[j] - data.lower[j]).is_finite();
        let in_a_row: Vec<bool> =
            (0..n).map(|j| is_boxed(j) && data.a.iter().any(|row| row[j].abs() >= 0.25)).collect();
        match self {
            Self::NoiseInRows => {
                for row in data.a.iter_mut().filter(|row| is_real(row)) {
                    (0..n).filter(|&j| in_a_row[j]).for_each(|j| row[j] = speck(row[j]));
                }
            }
            Self::NoiseInHessian if data.p.iter().any(|row| is_real(row)) => {
                for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                    data.p[i][j] = speck(data.p[i][j]);
                    data.p[j][i] = data.p[i][j];
                }
                // A block of specks that is coupled to nothing larger could be in small units.
                let most = (0..n).max_by(|&i, &j| data.p[i][i].total_cmp(&data.p[j][j])).unwrap();
                for j in 0..n {
                    if data.p[j][j] != 0.0 && data.p[j][most].abs() < 1e-30 && !is_real(&data.p[j])
                    {
                        (data.p[j][most], data.p[most][j]) = (1e-18, 1e-18);
                    }
                }
                data.factors = None;
            }
            Self::NoiseInCost if is_real(&data.q) => data.q.iter_mut().for_each(|q| *q = speck(*q)),
            Self::NoiseInLimits => {
                for k in (0..n + m).filter(|&k| k < n || is_real(&data.a[k - n])) {
                    let noise = speck(0.0);
                    (data.lower[k], data.upper[k]) = (data.lower[k] + noise, data.upper[k] + noise);
                }
            }
            _ => {}
        }
    }
}

/// A power of ten, rounded so that `f32` holds it too.
fn huge(least: i32, most: i32, random: &mut Random) -> f64 {
    f64::from(10f64.powf(random.whole(least, most)) as f32)
}

/// Bounds every variable at some distance from `x`, so that noise cannot open a ray or close a conflict.
pub fn enclose(data: &mut Data, x: &[f64], distance: f64) {
    for (j, x) in x.iter().enumerate() {
        data.lower[j] = data.lower[j].max(x - distance);
        data.upper[j] = data.upper[j].min(x + distance);
    }
}
