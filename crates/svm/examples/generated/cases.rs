//! Seeded training problems, on data as applications make it.

use std::fmt;
use std::time::Duration;

use svm::{Dataset, Error, Features, Formulation, Kernel, Loss, Model, Trainer};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Standardised,
    /// Each column has its own unit and offset.
    Unscaled,
    /// One column is a price or a timestamp.
    HugeFeature,
    /// Rows repeat, not always with the same label.
    Duplicates,
    /// A third of the entries are what is left of a zero after rounding or underflow.
    Negligible,
    TinyNu,
    /// C is so small that every multiplier is at a bound.
    NoFreeVector,
    /// Sparse rows of unit length, with more columns than rows.
    WideLinear,
}

pub struct Case {
    pub family: Family,
    pub formulation: Formulation,
    pub kernel: Kernel,
    pub loss: Loss,
    pub rows: Vec<Vec<f64>>,
    /// A classifier's are ±1.
    pub labels: Vec<f64>,
    pub weights: Vec<f64>,
}

/// The SplitMix64 generator.
struct Random(u64);

impl Random {
    fn uniform(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((z ^ (z >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.uniform()).ln()).sqrt() * (std::f64::consts::TAU * self.uniform()).cos()
    }

    fn below(&mut self, count: usize) -> usize {
        (self.uniform() * count as f64) as usize
    }

    /// Ten to a power between these.
    fn decades(&mut self, least: f64, most: f64) -> f64 {
        10_f64.powf(least + (most - least) * self.uniform())
    }
}

pub fn generate(seed: u64) -> Case {
    use Family::*;
    let families = [
        Standardised,
        Unscaled,
        HugeFeature,
        Duplicates,
        Negligible,
        TinyNu,
        NoFreeVector,
        WideLinear,
    ];
    let (family, random) = (families[seed as usize % families.len()], &mut Random(seed));
    // One in eight is past the size up to which the whole kernel matrix is stored.
    let n =
        if random.below(8) == 0 { 402 + 2 * random.below(150) } else { 4 + 2 * random.below(50) };
    let width = if family == WideLinear { n + random.below(2 * n) } else { 1 + random.below(8) };
    let mut rows: Vec<Vec<f64>> = (0..n).map(|_| row(family, width, random)).collect();

    let (direction, noise) = (Vec::from_iter((0..width).map(|_| random.normal())), random.below(3));
    let score = |row: &Vec<f64>| {
        row.iter().zip(&direction).map(|(x, w)| x * w).sum::<f64>()
            + 0.4 * noise as f64 * random.normal()
    };
    let mut labels: Vec<f64> = rows.iter().map(score).collect();
    let weighted = family != NoFreeVector && random.below(4) == 0;
    let weights = (0..n).map(|_| if weighted { random.decades(-0.1, 0.1) } else { 1.0 }).collect();
    distort(family, &mut rows, random);

    let formulation = formulation(family, random);
    if formulation.kind().is_classification() {
        let mut sorted = labels.clone();
        sorted.sort_by(f64::total_cmp);
        labels.iter_mut().for_each(|y| *y = if *y < sorted[n / 2] { -1.0 } else { 1.0 });
        (labels[0], labels[1]) = (1.0, -1.0);
    } else if family == Unscaled {
        let unit = random.decades(-4.0, 4.0);
        labels.iter_mut().for_each(|y| *y = unit * (*y + 5.0));
    }
    // As users choose it: about one over the mean squared length of a row.
    let gamma =
        random.decades(-1.0, 1.0) * n as f64 / rows.concat().iter().map(|x| x * x).sum::<f64>();
    let kernel = match random.below(5) {
        _ if family == WideLinear => Kernel::Linear,
        0 | 1 => Kernel::Linear,
        2 => Kernel::Polynomial { gamma, coef0: 1.0, degree: 2 + random.below(2) as u32 },
        _ => Kernel::Gaussian { gamma },
    };
    let has_loss = matches!(kernel, Kernel::Linear)
        && matches!(formulation, Formulation::CSvc { .. } | Formulation::EpsilonSvr { .. });
    let loss = if has_loss && random.below(4) == 0 { Loss::SquaredHinge } else { Loss::Hinge };
    Case { family, formulation, kernel, loss, rows, labels, weights }
}

fn row(family: Family, width: usize, random: &mut Random) -> Vec<f64> {
    if family != Family::WideLinear {
        return (0..width).map(|_| random.normal()).collect();
    }
    let mut counts = vec![0.0; width];
    (0..12).for_each(|_| counts[(width as f64).powf(random.uniform()) as usize - 1] += 1.0);
    let length = counts.iter().map(|x| x * x).sum::<f64>().sqrt();
    counts.iter().map(|x| x / length).collect()
}

fn distort(family: Family, rows: &mut [Vec<f64>], random: &mut Random) {
    let (n, width) = (rows.len(), rows[0].len());
    match family {
        Family::Unscaled | Family::HugeFeature => {
            for column in 0..if family == Family::Unscaled { width } else { 1 } {
                let (least, most) =
                    if family == Family::Unscaled { (-2.0, 3.0) } else { (4.0, 7.0) };
                let unit = random.decades(least, most);
                let offset = [0.0, 3.0, 100.0][random.below(3)];
                rows.iter_mut().for_each(|row| row[column] = unit * (row[column] + offset));
            }
        }
        Family::Duplicates => {
            (0..n / 2).for_each(|_| rows[random.below(n)] = rows[random.below(n)].clone());
        }
        Family::Negligible => {
            for x in rows.iter_mut().flatten() {
                *x *= [1e-17, 1e-40, 1e-310].get(random.below(9)).unwrap_or(&1.0);
            }
        }
        _ => {}
    }
}

fn formulation(family: Family, random: &mut Random) -> Formulation {
    let (mut c, mut nu) = (random.decades(-2.0, 3.0), 0.2 + 0.5 * random.uniform());
    let (mut kind, epsilon) = (random.below(11) / 2, [0.0, 0.1, 0.5][random.below(3)]);
    match family {
        Family::TinyNu => (nu, kind) = (random.decades(-7.0, -2.0), [1, 2, 2, 4][random.below(4)]),
        Family::NoFreeVector => (c, nu) = (random.decades(-6.0, -3.0), 0.5),
        _ => {}
    }
    match kind {
        0 => Formulation::CSvc { c },
        1 => Formulation::NuSvc { nu },
        2 => Formulation::OneClass { nu },
        3 => Formulation::EpsilonSvr { c, epsilon },
        4 => Formulation::NuSvr { c, nu },
        _ => Formulation::HARD_MARGIN,
    }
}

impl Case {
    pub fn train(&self, time_limit: Duration) -> Result<Model, Error> {
        let data = Dataset::new(Features::from_rows(&self.rows)?, self.labels.clone())?;
        let trainer = Trainer::new(self.formulation, self.kernel.clone()).loss(self.loss);
        let trainer = trainer.time_limit(time_limit);
        trainer.train(&data.with_weights(self.weights.clone())?)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { family, formulation, kernel, loss, rows, .. } = self;
        write!(
            f,
            "{family:?} {}×{} {formulation:.3?} {kernel:.2?} {loss:?}",
            rows.len(),
            rows[0].len()
        )
    }
}
