//! The polynomial kernel's feature map, for data with few columns.
//!
//! With z = (√r, √γ·u) and z′ likewise from v, the multinomial theorem gives
//!
//! ```text
//! (γu·v + r)ᵈ = (z·z′)ᵈ = Σₖ φₖ(u)φₖ(v),    φₖ = √(d!/(k₀!k₁!…)) · z₀^k₀ z₁^k₁ …,    Σkᵢ = d.
//! ```
//!
//! The machine is then a linear one in φ. That keeps the digits which the kernel's matrix would lose
//! on unscaled data.

use crate::data::{Columns, Features};
use crate::kernel::Kernel;

/// Above this degree the monomials are too unequal in size to be a better basis than the kernel.
const MAX_DEGREE: u32 = 10;

/// φ of each row, if `kernel` is a polynomial with at most `most` monomials.
pub(crate) fn feature_map(kernel: &Kernel, features: &Features, most: usize) -> Option<Features> {
    let &Kernel::Polynomial { gamma, coef0, degree: degree @ 1..=MAX_DEGREE } = kernel else {
        return None;
    };
    let columns = Columns::of(features.iter(), features.columns());
    let constant = (coef0 != 0.0).then(|| coef0.sqrt());
    let monomials = monomials(columns.len() + usize::from(constant.is_some()), degree, most)?;
    let mut values = Vec::with_capacity(features.rows() * monomials.len());
    for row in features.iter() {
        let scaled = columns.iter().map(|column| gamma.sqrt() * row.get(column));
        let z: Vec<f64> = constant.into_iter().chain(scaled).collect();
        values.extend(
            monomials.iter().map(|(factors, count)| {
                count.sqrt() * factors.iter().map(|&k| z[k]).product::<f64>()
            }),
        );
    }
    // A negative r has no real map, and its NaN is refused here.
    Features::dense(features.rows(), monomials.len(), values).ok()
}

/// Each ascending list of `degree` factors, with the number of ways to order it.
fn monomials(variables: usize, degree: u32, most: usize) -> Option<Vec<(Vec<usize>, f64)>> {
    let mut lists = vec![(Vec::new(), 1.0)];
    for length in 1..=degree {
        let longer = lists.iter().flat_map(|(list, count): &(Vec<usize>, f64)| {
            (list.last().copied().unwrap_or(0)..variables).map(move |k| {
                let repeats = 1 + list.iter().filter(|&&other| other == k).count();
                ([&list[..], &[k]].concat(), count * f64::from(length) / repeats as f64)
            })
        });
        lists = longer.take(most + 1).collect();
    }
    (1..=most).contains(&lists.len()).then_some(lists)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dot_products_of_the_map_are_the_kernel() {
        let rows = Features::from_rows(&[[1.0, 0.0, -2.0, 0.5], [0.25, 0.0, 3.0, -1.0]]).unwrap();
        for (coef0, degree, width) in [(0.0, 1, 3), (0.0, 3, 10), (1.5, 2, 10), (1.5, 4, 35)] {
            let kernel = Kernel::Polynomial { gamma: 0.7, coef0, degree };
            let map = feature_map(&kernel, &rows, width).unwrap();
            let error = map.row(0).dot(map.row(1)) / kernel.value(rows.row(0), rows.row(1)) - 1.0;
            assert!(map.columns() == width && error.abs() < 1e-13);
            assert!(feature_map(&kernel, &rows, width - 1).is_none());
        }
        let indefinite = Kernel::Polynomial { gamma: 1.0, coef0: -1.0, degree: 2 };
        assert!(feature_map(&indefinite, &rows, 100).is_none());
    }
}
