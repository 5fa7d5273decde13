//! A Newton step on the free variables of a working set: subspace minimisation.
//!
//! SMO finds out early which variables are free, and then converges only linearly. With the others
//! fixed, the minimiser solves a linear system. Each group's sum is kept by letting its first free
//! variable r balance the rest, which is the null-space method:
//!
//! ```text
//! Hd = −h,    Hᵢⱼ = Pᵢⱼ − Pᵢᵣ − Pᵣⱼ + Pᵣᵣ,    hᵢ = gᵢ − gᵣ.
//! ```

use crate::linalg::Budget;
use crate::linalg::dense::{cholesky, stride_for};
use crate::linalg::simd;
use crate::linalg::triangle::{backward, forward};
use crate::scalar::Scalar;

/// H's diagonal is raised by this many roundings of P's. If H is singular, the step then runs along
/// its null space to a bound.
const SHIFT: f64 = 100.0;

/// The time of a step on this many `free` variables of a set, counted in steps of SMO.
pub(super) fn cost(free: usize, set: usize) -> usize {
    (free * free * (free / 30 + 2) + free * set / 4 + 400) / (set + 50)
}

/// The step of each variable of `free`, which lists them group by group. `None` if H is indefinite.
pub(super) fn direction<S: Scalar>(
    block: &[S],
    gradient: &[S],
    free: &[Vec<usize>],
) -> Option<Vec<(usize, f64)>> {
    let p = |i: usize, j: usize| block[i * gradient.len() + j].as_f64();
    let pairs: Vec<[usize; 2]> =
        free.iter().flat_map(|group| group.iter().skip(1).map(|&i| [i, group[0]])).collect();
    let (n, stride) = (pairs.len(), stride_for(pairs.len()));
    let mut panel = vec![0.0; n * stride];
    for (a, &[i, r]) in pairs.iter().enumerate() {
        for (b, &[j, s]) in pairs.iter().enumerate().skip(a) {
            panel[a * stride + b] = (p(i, j) - p(i, s)) - (p(r, j) - p(r, s));
        }
        panel[a * stride + a] += SHIFT * S::epsilon().as_f64() * (p(i, i) + p(r, r));
    }
    if n == 0 || cholesky(&mut panel, n, stride, Budget::sequential()).is_err() {
        return None;
    }
    let mut d: Vec<f64> =
        pairs.iter().map(|&[i, r]| (gradient[r] - gradient[i]).as_f64()).collect();
    simd! {
        forward(&panel, stride, &mut d);
        backward(&panel, stride, &mut d);
    }
    let mut steps = Vec::with_capacity(n + free.len());
    let mut rest = &d[..];
    for group in free.iter().filter(|group| !group.is_empty()) {
        let own;
        (own, rest) = rest.split_at(group.len() - 1);
        steps.push((group[0], -own.iter().sum::<f64>()));
        steps.extend(group[1..].iter().copied().zip(own.iter().copied()));
    }
    Some(steps)
}
