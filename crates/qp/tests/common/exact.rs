//! The answer to a small problem in rational arithmetic, by Lemke's method.
//!
//! With x = x⁺ − x⁻ and the limits written as Gx ≥ h, the KKT conditions are the complementarity
//! problem w = Mv + r, w ≥ 0, v ≥ 0, wᵀv = 0 in v = (x⁺, x⁻, λ). M is positive semidefinite, so the
//! method ends on a ray only if there is no solution.

use num_rational::BigRational as Rational;
use num_traits::{Signed, ToPrimitive, Zero};
use qp::Status;

use super::audit::{Claim, within};
use super::data::{Data, dot, size};

pub struct Exact {
    /// The status, and an optimum with its multipliers if there is one, each rounded once.
    pub answer: Claim,
    data: Data,
}

impl Exact {
    /// P must be positive semidefinite exactly.
    pub fn of(data: &Data) -> Self {
        let n = data.q.len();
        let answer = kkt_point(data).unwrap_or_else(|| {
            let aimless = Data { p: vec![vec![0.0; n]; n], q: vec![0.0; n], ..data.clone() };
            match kkt_point(&aimless) {
                Some(feasible) => Claim { status: Status::Unbounded, ..feasible },
                None => Claim::bare(Status::Infeasible, vec![0.0; n]),
            }
        });
        Self { answer, data: data.clone() }
    }

    /// Fails with the reason unless the status is right and an optimal `x` is optimal to `allowed`.
    ///
    /// Given one optimum x* with its multipliers, the optima are the feasible points with
    /// P(x − x*) = 0 at which every limit with a multiplier holds. So x* need not be unique.
    pub fn judge(&self, status: Status, x: &[f64], allowed: f64) -> Result<(), String> {
        let Self { answer, data } = self;
        if status != answer.status {
            return Err(format!("{status}, but the problem is {}", answer.status));
        }
        if status != Status::Optimal {
            return Ok(());
        }
        for (k, normal) in data.normals().iter().enumerate() {
            within("a limit's violation", data.violation(k, normal, x), allowed)?;
            if let Some(limit) = answer.limit(data, k) {
                within("the slack of a limit that must hold", dot(normal, x) - limit, allowed)?;
            }
        }
        let error: Vec<f64> = x.iter().zip(&answer.x).map(|(x, exact)| x - exact).collect();
        let allowed = vec![allowed; x.len()];
        data.p.iter().try_for_each(|row| within("P(x − x*)", dot(row, &error), size(row, &allowed)))
    }
}

fn rational(value: f64) -> Rational {
    Rational::from_float(value).expect("the value is finite")
}

fn exact_dot(a: &[f64], b: &[Rational]) -> Rational {
    a.iter().zip(b).filter(|(a, _)| **a != 0.0).map(|(&a, b)| rational(a) * b).sum()
}

fn kkt_point(data: &Data) -> Option<Claim> {
    let (n, normals) = (data.q.len(), data.normals());
    let sides =
        (0..normals.len()).flat_map(|k| [(k, 1.0, data.lower[k]), (k, -1.0, data.upper[k])]);
    let sides: Vec<_> = sides.filter(|side| side.2.is_finite()).collect();
    let parts: Vec<_> = (0..n).flat_map(|j| [(j, 1.0), (j, -1.0)]).collect();

    let (mut m, mut r) = (Vec::<Vec<f64>>::new(), Vec::new());
    for &(i, s) in &parts {
        let curvature = parts.iter().map(|&(j, t)| s * t * data.p[i][j]);
        m.push(curvature.chain(sides.iter().map(|&(k, t, _)| -s * t * normals[k][i])).collect());
        r.push(s * data.q[i]);
    }
    for &(k, s, limit) in &sides {
        let normal = parts.iter().map(|&(j, t)| s * t * normals[k][j]);
        m.push(normal.chain(sides.iter().map(|_| 0.0)).collect());
        r.push(-s * limit);
    }
    let v = lemke(&m, &r)?;
    for (i, row) in m.iter().enumerate() {
        let w = exact_dot(row, &v) + rational(r[i]);
        assert!(!w.is_negative() && !v[i].is_negative() && (w * &v[i]).is_zero());
    }

    let x: Vec<Rational> = (0..n).map(|j| &v[2 * j] - &v[2 * j + 1]).collect();
    let mut multipliers = vec![Rational::zero(); normals.len()];
    sides.iter().zip(&v[2 * n..]).for_each(|(&(k, s, _), v)| multipliers[k] -= rational(s) * v);
    let term = |j: usize| (exact_dot(&data.p[j], &x) / rational(2.0) + rational(data.q[j])) * &x[j];
    let rounded = |value: &Rational| value.to_f64().expect("the value is a number");
    Some(Claim {
        multipliers: multipliers.iter().map(rounded).collect(),
        objective: rounded(&(0..n).map(term).sum()),
        ..Claim::bare(Status::Optimal, x.iter().map(rounded).collect())
    })
}

/// Solves the complementarity problem. The lexicographic ratio test rules out cycles.
fn lemke(m: &[Vec<f64>], r: &[f64]) -> Option<Vec<Rational>> {
    let n = r.len();
    let mut v = vec![Rational::zero(); n];
    if r.iter().all(|&r| r >= 0.0) {
        return Some(v);
    }
    // The columns are r, then w, then v, then the artificial variable.
    let row = |i: usize| -> Vec<Rational> {
        let (unit, negated) = ((0..n).map(|j| f64::from(i == j)), m[i].iter().map(|m| -m));
        [r[i]].into_iter().chain(unit).chain(negated).chain([-1.0]).map(rational).collect()
    };
    let mut tableau: Vec<_> = (0..n).map(row).collect();
    let (mut basis, artificial) = (Vec::from_iter(1..=n), 2 * n + 1);
    let mut entering = artificial;
    loop {
        let ratios = |i: usize| {
            let pivot = tableau[i][entering].abs();
            tableau[i][..=n].iter().map(move |entry| entry / &pivot)
        };
        let rows = (0..n).filter(|&i| entering == artificial || tableau[i][entering].is_positive());
        let i = rows.min_by(|&i, &k| ratios(i).cmp(ratios(k)))?;
        let pivots: Vec<_> = tableau[i].iter().map(|entry| entry / &tableau[i][entering]).collect();
        for row in tableau.iter_mut().filter(|row| !row[entering].is_zero()) {
            let factor = row[entering].clone();
            let changed = row.iter_mut().zip(&pivots).filter(|(_, pivot)| !pivot.is_zero());
            changed.for_each(|(entry, pivot)| *entry -= &factor * pivot);
        }
        tableau[i] = pivots;
        entering = match std::mem::replace(&mut basis[i], entering) {
            left if left == artificial => break,
            left if left <= n => left + n,
            left => left - n,
        };
    }
    for (row, column) in tableau.iter().zip(basis).filter(|&(_, column)| column > n) {
        v[column - n - 1] = row[0].clone();
    }
    Some(v)
}
