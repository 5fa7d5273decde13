//! The range of each variable that its bounds and single rows imply.

use super::Shifts;
use crate::problem::Problem;
use crate::scalar::Scalar;

/// The first pass finds the bounds that are written as rows, and the second what they imply.
const PASSES: usize = 2;

pub(super) fn write<T: Scalar>(problem: &Problem<T>, shifts: &mut [Shifts<T>]) {
    let (n, m) = problem.shape();
    (0..n).for_each(|j| shifts[j].range = [problem.lower[j], problem.upper[j]]);
    for i in (0..PASSES).flat_map(|_| 0..m) {
        for (sign, limit) in [(T::one(), problem.upper[n + i]), (-T::one(), -problem.lower[n + i])]
        {
            if limit.is_finite() {
                tighten(
                    || problem.a.row(i).entries().map(move |(j, a)| (j, sign * a)),
                    limit,
                    shifts,
                );
            }
        }
    }
}

/// Applies Σaⱼxⱼ ≤ `limit`.
fn tighten<T: Scalar, Entries: Iterator<Item = (usize, T)>>(
    row: impl Fn() -> Entries,
    limit: T,
    shifts: &mut [Shifts<T>],
) {
    let least = |a: T, range: [T; 2]| a * range[usize::from(a < T::zero())];
    // The lowest term is kept out of the sum, since it may be infinite or cancel all the others.
    let (mut lowest, mut place, mut rest) = (T::zero(), None, T::zero());
    for (j, a) in row() {
        let mut term = least(a, shifts[j].range);
        if term < lowest {
            (term, lowest, place) = (lowest, term, Some(j));
        }
        rest += term;
    }
    for (j, a) in row() {
        let others =
            if place == Some(j) { rest } else { rest - least(a, shifts[j].range) + lowest };
        let (end, [low, high]) = ((limit - others) / a, &mut shifts[j].range);
        match a > T::zero() {
            _ if !end.is_finite() => {}
            true => *high = high.min(end),
            false => *low = low.max(end),
        }
    }
}
