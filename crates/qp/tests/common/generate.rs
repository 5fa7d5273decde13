//! Builds a problem around its answer.
//!
//! Every entry is a small whole number times a power of two, so all the arithmetic here is exact
//! and the answer is the true one.
//!
//! - An **optimum**: choose x, the limits that hold and their multipliers, and let q close
//!   Px + q + Aᵀy + z = 0.
//! - A **ray** d: make V orthogonal to d, drop the limits that d runs into, and tilt q along it.
//! - A **conflict**: add up some limits, and append a row that demands the opposite of their sum.

use qp::Status;

use super::data::{Data, Form, INF, Rows, add_multiple, dot};
use super::random::Random;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Family {
    /// P is definite, and the limits that hold are few and have nonzero multipliers.
    Definite,
    /// P is definite, with eigenvalues down to 2⁻³⁰.
    IllConditioned,
    /// More limits hold than there are variables, many with no multiplier, and rows repeat.
    Degenerate,
    /// P is singular, and some rows are sums of others.
    RankDeficient,
    /// P is zero.
    Linear,
    Infeasible,
    Unbounded,
    /// Infeasible, and with a descent ray too.
    Both,
}

impl Family {
    pub const ALL: [Self; 8] = [
        Self::Definite,
        Self::IllConditioned,
        Self::Degenerate,
        Self::RankDeficient,
        Self::Linear,
        Self::Infeasible,
        Self::Unbounded,
        Self::Both,
    ];

    pub fn status(self) -> Status {
        match self {
            Self::Infeasible | Self::Both => Status::Infeasible,
            Self::Unbounded => Status::Unbounded,
            _ => Status::Optimal,
        }
    }
}

/// What kind of problem to build.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub family: Family,
    pub form: Form,
    /// Whether the rows are equalities that share no variable, as decomposition needs.
    pub grouped: bool,
    /// The variables: at least one.
    pub n: usize,
    /// The rows: at least one, for an infeasible problem.
    pub m: usize,
}

impl Recipe {
    pub fn draw(random: &mut Random) -> Self {
        let family = random.pick(&Family::ALL);
        let form = random.pick(&[Form::Dense, Form::Sparse, Form::LowRank]);
        let grouped = random.chance(0.15);
        let most = if random.chance(0.03) { 150 } else { random.pick(&[5, 12, 25, 60]) };
        let n = random.count(1, most);
        let fewest = usize::from(family.status() == Status::Infeasible);
        let m = random.count(fewest, if grouped { n.div_ceil(4) } else { 2 * n });
        Self { family, form, grouped, n, m }
    }

    /// The problem, and an optimum if there is one.
    pub fn build(self, random: &mut Random) -> (Data, Vec<f64>) {
        let Self { family, n, m, .. } = self;
        let conflict = family.status() == Status::Infeasible;
        let x: Vec<f64> = (0..n).map(|_| random.whole(-16, 16) / 4.0).collect();
        let ray = matches!(family, Family::Unbounded | Family::Both).then(|| ray(n, random));
        let (mut diagonal, mut factor) = self.curvature(random);
        let mut a = self.rows(m - usize::from(conflict), random);
        if let Some(d) = &ray {
            diagonal.iter_mut().zip(d).for_each(|(entry, &d)| *entry *= f64::from(d == 0.0));
            factor.iter_mut().for_each(|column| make_orthogonal(column, d));
            for row in &mut a {
                if self.grouped || random.chance(0.5) {
                    make_orthogonal(row, d);
                }
            }
        }

        let mut data = Data { a, q: vec![0.0; n], ..Data::default() };
        data.set_factors(diagonal, factor);
        data.q = data.p.iter().map(|row| -dot(row, &x)).collect();
        self.add_limits(&mut data, &x, random);
        if let Some(d) = &ray {
            open_ray(&mut data, d, random);
        }
        if conflict {
            self.add_conflict(&mut data, ray.as_deref(), random);
        }
        let variables: Vec<usize> = (0..n).collect();
        (data.permuted(&variables, &random.permutation(m)), x)
    }

    fn vector(self, random: &mut Random) -> Vec<f64> {
        let density = if self.form == Form::Sparse { 2.5 / self.n as f64 } else { 0.9 };
        (0..self.n).map(|_| if random.chance(density) { random.nonzero(4) } else { 0.0 }).collect()
    }

    /// D, and the columns of V.
    fn curvature(self, random: &mut Random) -> (Vec<f64>, Rows) {
        use Family::{Definite, IllConditioned, Linear, RankDeficient};
        let like = match self.family {
            Definite | IllConditioned | RankDeficient | Linear => self.family,
            _ => random.pick(&[Definite, RankDeficient, Linear]),
        };
        let filled = random.pick(&[0.0, 0.0, 0.3]);
        let entry = |_| match like {
            Definite => random.whole(1, 8) / 2.0,
            IllConditioned => random.whole(-30, 0).exp2(),
            RankDeficient if random.chance(filled) => 1.0,
            _ => 0.0,
        };
        let diagonal = (0..self.n).map(entry).collect();
        let rank = match (like, self.form) {
            (Linear, _) => 0,
            (_, Form::Dense) => random.count(self.n / 4, self.n - 1),
            _ => random.count(0, self.n / 2),
        };
        (diagonal, (0..rank).map(|_| self.vector(random)).collect())
    }

    fn rows(self, m: usize, random: &mut Random) -> Rows {
        let mut rows = vec![vec![0.0; self.n]; m];
        if self.grouped {
            for j in 0..self.n {
                if let Some(row) = rows.get_mut(random.count(0, m)) {
                    row[j] = random.nonzero(2);
                }
            }
            return rows;
        }
        let parents = match self.family {
            Family::Degenerate => 1,
            Family::RankDeficient => 2,
            Family::Definite | Family::IllConditioned => 0,
            _ => random.count(0, 2),
        };
        let first_copy = if parents == 0 { m } else { m - m / 4 };
        for i in 0..m {
            if i < first_copy {
                rows[i] = self.vector(random);
                continue;
            }
            for _ in 0..parents {
                let parent = rows[random.count(0, first_copy - 1)].clone();
                add_multiple(&mut rows[i], random.nonzero(2), &parent);
            }
        }
        rows
    }

    /// Sets limits that `x` satisfies, and takes the force of those that hold off q.
    fn add_limits(self, data: &mut Data, x: &[f64], random: &mut Random) {
        let share = self.n as f64 / (self.n + self.m) as f64;
        let (holding, idle) = match self.family {
            Family::Definite | Family::IllConditioned => (random.real(0.0, 0.8) * share, 0.0),
            Family::Degenerate => (random.real(share, 1.0), 0.5),
            _ => (random.real(0.2, 1.3) * share, random.pick(&[0.0, 0.3])),
        };
        let (finite, equal) = (random.pick(&[0.0, 0.5, 1.0]), random.pick(&[0.0, 0.2, 0.7]));
        for (k, normal) in data.normals().iter().enumerate() {
            let mut slack = || if random.chance(finite) { random.whole(1, 40) / 4.0 } else { INF };
            let (mut below, mut above) = (slack(), slack());
            let is_row = k >= self.n;
            if (is_row && self.grouped) || random.chance(holding) {
                let multiplier = random.nonzero(12) / 4.0;
                *(if multiplier < 0.0 { &mut below } else { &mut above }) = 0.0;
                if (is_row && self.grouped) || random.chance(if is_row { equal } else { 0.05 }) {
                    (below, above) = (0.0, 0.0);
                }
                if !random.chance(idle) {
                    add_multiple(&mut data.q, -multiplier, normal);
                }
            }
            data.lower.push(dot(normal, x) - below);
            data.upper.push(dot(normal, x) + above);
        }
    }

    /// Appends a row that contradicts some of the limits, and that leaves `ray` open.
    pub fn add_conflict(self, data: &mut Data, ray: Option<&[f64]>, random: &mut Random) {
        let (normals, mut wanted) = (data.normals(), random.count(1, self.n + 1));
        let (mut sum, mut most) = (vec![0.0; self.n], 0.0);
        for k in random.permutation(normals.len()) {
            let weight = random.nonzero(3);
            let limit = if weight > 0.0 { data.upper[k] } else { data.lower[k] };
            let in_no_group = k < self.n && data.a.iter().all(|row| row[k] == 0.0);
            if wanted > 0
                && limit.is_finite()
                && ray.is_none_or(|d| dot(&normals[k], d) == 0.0)
                && (in_no_group || !self.grouped)
            {
                add_multiple(&mut sum, weight, &normals[k]);
                (most, wanted) = (most + weight * limit, wanted - 1);
            }
        }
        let demand = most + random.whole(-10, 2).exp2();
        let width = if self.grouped { 0.0 } else { random.pick(&[0.0, 1.0, INF]) };
        data.a.push(sum);
        data.lower.push(demand);
        data.upper.push(demand + width);
    }
}

/// A direction whose entries are zero or powers of two.
fn ray(n: usize, random: &mut Random) -> Vec<f64> {
    let mut d = vec![0.0; n];
    for j in random.permutation(n).into_iter().take(random.count(1, n)) {
        d[j] = random.pick(&[-2.0, -1.0, -0.5, 0.5, 1.0, 2.0]);
    }
    d
}

/// Changes one nonzero entry, which keeps the vector sparse.
fn make_orthogonal(vector: &mut [f64], d: &[f64]) {
    if let Some(j) = (0..d.len()).find(|&j| vector[j] * d[j] != 0.0) {
        vector[j] -= dot(vector, d) / d[j];
    }
}

/// Drops the limits that `d` runs into, and makes the objective fall along it.
fn open_ray(data: &mut Data, d: &[f64], random: &mut Random) {
    for (k, normal) in data.normals().iter().enumerate() {
        match dot(normal, d) {
            change if change > 0.0 => data.upper[k] = INF,
            change if change < 0.0 => data.lower[k] = -INF,
            _ => {}
        }
    }
    let j = d.iter().position(|&d| d != 0.0).expect("a ray is not zero");
    data.q[j] -= (dot(&data.q, d) + random.whole(-6, 2).exp2()) / d[j];
}
