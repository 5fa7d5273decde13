//! The hand-written kernels against faer. Refinement would hide their errors in a whole solve. The
//! sizes cover every remainder of a block, and both sides of each switch of method.

use faer::{Mat, MatRef, Side};

use super::dense::{self, stride_for, view};
use super::indefinite::{Block, Bordered};
use super::matrix::Matrix;
use super::sparse::{Analysis, Pivots, SparseLdlt, Triangle};
use super::{Budget, ldlt, simd, triangle, vector};

fn sizes() -> impl Iterator<Item = usize> {
    (1..=35).chain([63, 64, 65, 127, 128, 129, 200])
}

/// Entries spread over (−1, 1).
fn random(nrows: usize, ncols: usize, seed: u64) -> Mat<f64> {
    let mut state = seed;
    Mat::from_fn(nrows, ncols, |_, _| {
        state =
            state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 11) as f64 / (1_u64 << 52) as f64 - 1.0
    })
}

/// Symmetric and diagonally dominant, with entries where `coupled` says. The last `negative` entries
/// of the diagonal are negative, which makes it quasi-definite.
fn symmetric(n: usize, negative: usize, coupled: impl Fn(usize, usize) -> bool) -> Mat<f64> {
    let entries = random(n, n, 1);
    Mat::from_fn(n, n, |i, j| match (i.max(j), i.min(j)) {
        _ if i == j => (n as f64 + entries[(i, i)]) * if i + negative < n { 1.0 } else { -1.0 },
        (i, j) if coupled(i, j) => entries[(i, j)],
        _ => 0.0,
    })
}

/// The columns of `matrix`, with NaN between them so that a stray read shows.
fn panel(matrix: MatRef<f64>) -> (Vec<f64>, usize) {
    let stride = stride_for(matrix.nrows());
    let entry = |k: usize| {
        if k % stride < matrix.nrows() { matrix[(k % stride, k / stride)] } else { f64::NAN }
    };
    ((0..stride * matrix.ncols()).map(entry).collect(), stride)
}

fn lower(matrix: MatRef<f64>) -> Mat<f64> {
    Mat::from_fn(matrix.nrows(), matrix.ncols(), |i, j| if i >= j { matrix[(i, j)] } else { 0.0 })
}

fn column(values: &[f64]) -> MatRef<'_, f64> {
    MatRef::from_column_major_slice(values, values.len(), 1)
}

#[track_caller]
fn assert_near(found: MatRef<f64>, expected: MatRef<f64>) {
    let error = (found - expected).norm_l2();
    assert!(error <= 1e-13 * (1.0 + expected.norm_l2()), "{error:e} at {:?}", found.shape());
}

#[test]
fn products_match_in_both_storages() {
    for (m, n) in sizes().flat_map(|n| [(1, n), (7, n), (n, 9)]) {
        let (full, x, y) = (random(m, n, 1), random(n, 1, 2), random(m, 1, 3));
        for period in [1, 7] {
            let a =
                Mat::from_fn(m, n, |i, j| if (i + j) % period == 0 { full[(i, j)] } else { 0.0 });
            let entries = (0..m * n).map(|k| (k / n, k % n, a[(k / n, k % n)]));
            let matrix = Matrix::from_triplets(m, n, entries.filter(|entry| entry.2 != 0.0));
            let matrix = matrix.unwrap().in_best_storage();
            let (mut rows, mut columns) = (vec![f64::NAN; m], vec![0.0; n]);
            matrix.times(x.col_as_slice(0), &mut rows);
            matrix.add_transposed_times(y.col_as_slice(0), &mut columns);
            assert_near(column(&rows), (&a * &x).as_ref());
            assert_near(column(&columns), (a.transpose() * &y).as_ref());

            let (mut high, mut low) = (vec![0.0; m], vec![0.0; m]);
            let terms = &mut high.clone();
            super::Sums::Compensated(&mut high, terms, &mut low)
                .add_times(&matrix, x.col_as_slice(0));
            assert_near((column(&high) + column(&low)).as_ref(), column(&rows));
        }
    }
}

#[test]
fn a_compensated_sum_keeps_what_rounding_drops() {
    let (mut high, mut low, small) = (0.0, 0.0, 2.0_f64.powi(-30));
    vector::add_product_exactly(1.0 + small, 1.0 - small, &mut high, &mut low);
    vector::add_product_exactly(-1.0, 1.0, &mut high, &mut low);
    assert_eq!(high + low, -small * small);
}

#[test]
fn cholesky_and_its_solves_match() {
    for n in sizes().chain([2001]) {
        let (matrix, b) = (symmetric(n, 0, |_, _| true), random(n, 1, 2));
        let (mut factor, stride) = panel(matrix.as_ref());
        dense::cholesky(&mut factor, n, stride, Budget::sequential()).unwrap();
        let l = lower(view(&factor, n, n, stride));
        assert_near(l.as_ref(), matrix.llt(Side::Lower).unwrap().L());

        let mut x = b.col_as_slice(0).to_vec();
        simd!(triangle::forward(&factor, stride, &mut x));
        assert_near((&l * column(&x)).as_ref(), b.as_ref());
        simd!(triangle::backward(&factor, stride, &mut x));
        assert_near((&matrix * column(&x)).as_ref(), b.as_ref());

        let mut inverse = Mat::zeros(n, n);
        dense::invert_transposed(inverse.as_mut(), l.as_ref(), Budget::sequential());
        assert_near((l.transpose() * (&inverse * &b)).as_ref(), b.as_ref());
    }
}

#[test]
fn cholesky_names_the_first_negative_pivot() {
    for n in sizes() {
        let (mut factor, stride) = panel(symmetric(n, n.div_ceil(3), |_, _| true).as_ref());
        let outcome = dense::cholesky(&mut factor, n, stride, Budget::sequential());
        assert_eq!(outcome, Err(n - n.div_ceil(3)));
    }
}

#[test]
fn dense_ldlt_matches() {
    for n in sizes() {
        let (matrix, b) = (symmetric(n, n / 3, |_, _| true), random(n, 1, 2));
        let expected = matrix.ldlt(Side::Lower).unwrap();
        let (l, d) = (expected.L(), expected.D().column_vector());
        let expected = Mat::from_fn(n, n, |i, j| if i == j { d[i] } else { l[(i, j)] });
        for width in [n.div_ceil(2), n] {
            let (mut factor, stride) = panel(matrix.as_ref());
            assert!(ldlt::factor(
                &mut factor,
                [n, width, stride],
                &mut [],
                &mut Budget::sequential()
            ));
            assert_near(
                lower(view(&factor, n, width, stride)).as_ref(),
                expected.subcols(0, width),
            );
            if width == n {
                let mut x = b.col_as_slice(0).to_vec();
                ldlt::solve(&factor, stride, &mut x);
                assert_near((&matrix * column(&x)).as_ref(), b.as_ref());
            }
        }
    }
}

#[test]
fn removing_a_column_keeps_the_product_and_orthogonality() {
    for (order, place) in (2..14).flat_map(|order| (0..order).map(move |place| (order, place))) {
        let (len, left) = (order + 5, order - 1);
        let matrix = random(len, order, 1);
        let qr = matrix.qr();
        let (mut q, q_stride) = panel(qr.compute_thin_Q().as_ref());
        let (mut r, r_stride) = panel(qr.thin_R().transpose());
        simd!(triangle::remove_column((&mut q, q_stride, len), (&mut r, r_stride, order), place));
        let (q, r) = (view(&q, len, left, q_stride), lower(view(&r, left, left, r_stride)));
        let expected = Mat::from_fn(len, left, |i, j| matrix[(i, j + usize::from(j >= place))]);
        assert_near((q * r.transpose()).as_ref(), expected.as_ref());
        assert_near((q.transpose() * q).as_ref(), Mat::identity(left, left).as_ref());
    }
}

/// Bands go to the envelope. Trees have only leaves, and blocks have supernodes too.
#[test]
fn sparse_ldlt_solves_in_every_numeric_phase() {
    let patterns: [fn(usize, usize) -> bool; 5] = [
        |i, j| i - j <= 5,
        |i, j| i - j <= 2 || j == 0,
        |i, j| j == (i - 1) / 3,
        |i, j| (i * i + 7 * j * j + i * j) % 97 == 0,
        |i, j| (i / 8 + j / 8) % 3 < 2,
    ];
    let mut phases = Vec::new();
    for (n, coupled) in
        sizes().chain([403, 1000]).flat_map(|n| patterns.map(|coupled| (n, coupled)))
    {
        let (mut matrix, b) = (symmetric(n, n / 3, coupled), random(n, 1, 2));
        let mut upper = Triangle::with_capacity(n, 0);
        for j in 0..n {
            upper.push_column((0..j).map(|i| (i, matrix[(i, j)])).filter(|entry| entry.1 != 0.0));
        }
        let analysis = Analysis::of(&upper, 0, Vec::new()).unwrap();
        let analysis = match n % 5 {
            3 => analysis.without_envelope(),
            4 => analysis.in_double_words(),
            _ => analysis,
        };
        let mut factor = SparseLdlt::new(upper, analysis).unwrap();
        phases.push(factor.phase());
        // The second factorisation may reuse what comes before the entry that changed.
        for changed in [0, n / 2] {
            matrix[(changed, changed)] *= 2.0;
            let diagonal = (0..n).map(|j| matrix[(j, j)]);
            assert!(factor.factor(diagonal, Pivots::Regularised, Budget::sequential()));
            let mut x = b.col_as_slice(0).to_vec();
            factor.solve(&mut x);
            assert_near((&matrix * column(&x)).as_ref(), b.as_ref());
            assert_eq!(factor.pivots().filter(|pivot| pivot.1 < 0.0).count(), n / 3);
        }
    }
    assert_eq!(std::collections::HashSet::<_>::from_iter(phases).len(), 3);
}

/// [H Aᵀ; A 0], with `n` variables of which every third has curvature, and a few entries in each row.
fn saddle(n: usize, m: usize, spacing: usize) -> Mat<f64> {
    let entries = random(n + m, n + m, 2);
    Mat::from_fn(n + m, n + m, |i, j| match (i.max(j), i.min(j)) {
        (i, j) if i == j && i < n && i % 3 == 0 => 1.0,
        (i, j) if i >= n && j < n && ((i - n) % n == j || (i * 31 + j * j * 7) % spacing == 0) => {
            entries[(i, j)]
        }
        _ => 0.0,
    })
}

fn bordered(matrix: &Mat<f64>, members: &[usize]) -> Bordered<f64> {
    let mut inverse = Bordered::default();
    inverse.begin(matrix.nrows(), members.iter().copied());
    for &i in members {
        (i..matrix.nrows())
            .filter(|&j| matrix[(i, j)] != 0.0)
            .for_each(|j| inverse.enter(i, j, matrix[(i, j)]));
    }
    assert_eq!(inverse.factor(1e-10, &|_| Ok(()), Budget::sequential()), Ok(true));
    inverse
}

/// The solution on the indices that `inverse` contains agrees with faer's. Returns their number.
#[track_caller]
fn assert_solves(inverse: &mut Bordered<f64>, matrix: &Mat<f64>) -> usize {
    let members = Vec::from_iter((0..matrix.nrows()).filter(|&k| inverse.contains(k)));
    let part = Mat::from_fn(members.len(), members.len(), |i, j| matrix[(members[i], members[j])]);
    let right_side = random(members.len(), 1, 3);
    let expected = faer::linalg::solvers::Solve::solve(&part.partial_piv_lu(), &right_side);
    members.iter().enumerate().for_each(|(place, &k)| inverse.set(k, right_side[(place, 0)]));
    let (mut entries, mut error) = (Vec::new(), expected.clone());
    inverse.solve(&mut entries);
    entries.iter().for_each(|&(k, value)| error[(members.binary_search(&k).unwrap(), 0)] -= value);
    assert!(error.norm_max() <= 1e-8 * expected.norm_max(), "off by {:e}", error.norm_max());
    members.len()
}

#[test]
fn the_indefinite_factor_keeps_as_many_indices_as_the_rank() {
    for (n, m, spacing) in
        [(1, 1, 1), (30, 30, 1), (90, 70, 41), (120, 120, 53), (150, 40, 29), (40, 90, 13)]
    {
        let matrix = saddle(n, m, spacing);
        let triangle = matrix.col_piv_qr();
        let rank = (0..n + m).filter(|&k| triangle.R()[(k, k)].abs() > 1e-10).count();
        assert_eq!(assert_solves(&mut bordered(&matrix, &Vec::from_iter(0..n + m)), &matrix), rank);
    }
}

#[test]
fn a_border_adds_and_removes_indices() {
    let matrix = symmetric(40, 15, |i, j| (i * j) % 7 == 1);
    let mut inverse = bordered(&matrix, &Vec::from_iter((0..40).step_by(2)));
    for k in [1, 4, 39, 1, 4, 30, 7] {
        let (joins, mut y) = (!inverse.contains(k), Vec::new());
        let border = |i: usize| if joins { matrix[(i, k)] } else { f64::from(i == k) };
        (0..40).for_each(|i| inverse.set(i, -border(i)));
        inverse.solve(&mut y);
        let schur =
            f64::from(joins) * matrix[(k, k)] + y.iter().map(|&(i, y)| border(i) * y).sum::<f64>();
        inverse.update(&[(k, &y)], Block::single(schur.recip()));
        assert_eq!(inverse.contains(k), joins);
        assert_solves(&mut inverse, &matrix);
    }
}
