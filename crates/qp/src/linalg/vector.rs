//! Vector kernels. They are written for the compiler to vectorise, and belong inside
//! [`simd!`](super::simd). A "panel" is a run of vectors that start `stride` entries apart.

use crate::scalar::Scalar;

/// One AVX-512 register of `f64`. A fixed width makes sums the same on every instruction set.
pub(crate) const LANES: usize = 8;

#[inline(always)]
fn total<T: Scalar>(lanes: [T; LANES]) -> T {
    let half: [T; 4] = std::array::from_fn(|i| lanes[i] + lanes[i + 4]);
    (half[0] + half[2]) + (half[1] + half[3])
}

/// Passes on a loop's partial sums. On ARM the compiler leaves the loop scalar unless an operation on
/// each sum, here adding zero, then stores them side by side.
#[inline(always)]
pub(super) fn in_memory<T: Scalar, const N: usize>(sums: [[T; N]; 4]) -> [[T; N]; 4] {
    if !cfg!(target_arch = "aarch64") {
        return sums;
    }
    std::hint::black_box(std::array::from_fn(|c| std::array::from_fn(|i| sums[c][i] + T::zero())))
}

/// Σ `term(aᵢ, bᵢ)`, where `term` adds onto its third argument.
#[inline(always)]
pub(crate) fn sum_pairs<T: Scalar>(a: &[T], b: &[T], term: impl Fn(T, T, T) -> T) -> T {
    let (a_chunks, a_rest) = a.as_chunks::<LANES>();
    let (b_chunks, b_rest) = b[..a.len()].as_chunks::<LANES>();
    let mut sum = T::zero();
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        sum = term(a, b, sum);
    }
    if a_chunks.is_empty() {
        return sum;
    }
    // Two accumulators hide half the latency of the additions.
    let (mut even, mut odd) = ([T::zero(); LANES], [T::zero(); LANES]);
    // On ARM the compiler does not unroll the second loop, whose exchange would cost twelve moves
    // for four multiply-adds. The first loop gives the same sums without it.
    let paired = if cfg!(target_arch = "aarch64") { a_chunks.len() / 2 * 2 } else { 0 };
    for (a, b) in a_chunks[..paired].as_chunks::<2>().0.iter().zip(b_chunks.as_chunks::<2>().0) {
        even = std::array::from_fn(|i| term(a[0][i], b[0][i], even[i]));
        odd = std::array::from_fn(|i| term(a[1][i], b[1][i], odd[i]));
    }
    for (a, b) in a_chunks[paired..].iter().zip(&b_chunks[paired..]) {
        (even, odd) = (odd, std::array::from_fn(|i| term(a[i], b[i], even[i])));
    }
    sum + total(std::array::from_fn(|i| even[i] + odd[i]))
}

/// Σ (aᵢ + α·daᵢ)(bᵢ + β·dbᵢ).
#[inline(always)]
pub(crate) fn dot_after_steps<T: Scalar>(vectors: [&[T]; 4], [alpha, beta]: [T; 2]) -> T {
    let len = vectors[0].len();
    let [a, da, b, db] = vectors.map(|vector| vector[..len].as_chunks::<LANES>());
    let term =
        |a: T, da: T, b: T, db: T, sum: T| alpha.mul_add(da, a).mul_add(beta.mul_add(db, b), sum);
    let mut lanes = [T::zero(); LANES];
    for (((a, da), b), db) in a.0.iter().zip(da.0).zip(b.0).zip(db.0) {
        for i in 0..LANES {
            lanes[i] = term(a[i], da[i], b[i], db[i], lanes[i]);
        }
    }
    (0..a.1.len()).fold(total(lanes), |sum, i| term(a.1[i], da.1[i], b.1[i], db.1[i], sum))
}

#[inline(always)]
pub(crate) fn dot<T: Scalar>(a: &[T], b: &[T]) -> T {
    sum_pairs(a, b, T::mul_add)
}

/// yᵢ ← `update(xᵢ, yᵢ)`.
#[inline(always)]
pub(crate) fn update_pairs<T: Scalar>(x: &[T], y: &mut [T], update: impl Fn(T, T) -> T) {
    let (x_chunks, x_rest) = x.as_chunks::<LANES>();
    let (y_chunks, y_rest) = y[..x.len()].as_chunks_mut::<LANES>();
    for (x, y) in x_chunks.iter().zip(y_chunks) {
        *y = std::array::from_fn(|i| update(x[i], y[i]));
    }
    for (&x, y) in x_rest.iter().zip(y_rest) {
        *y = update(x, *y);
    }
}

/// y += αx.
#[inline(always)]
pub(crate) fn axpy<T: Scalar>(alpha: T, x: &[T], y: &mut [T]) {
    update_pairs(x, y, |x, y| alpha.mul_add(x, y));
}

/// outᵢ = (vector i of the panel) · x.
#[inline(always)]
pub(crate) fn panel_dots<T: Scalar>(panel: &[T], stride: usize, x: &[T], out: &mut [T]) {
    store_dots(panel, stride, x, out, |_, dot| dot);
}

/// outᵢ += (vector i of the panel) · x.
#[inline(always)]
pub(super) fn add_panel_dots<T: Scalar>(panel: &[T], stride: usize, x: &[T], out: &mut [T]) {
    store_dots(panel, stride, x, out, |old, dot| old + dot);
}

#[inline(always)]
fn store_dots<T: Scalar>(
    panel: &[T],
    stride: usize,
    x: &[T],
    out: &mut [T],
    store: impl Fn(T, T) -> T,
) {
    let len = x.len();
    let (chunks, rest) = x.as_chunks::<4>();
    // Four vectors at a time share the loads of x, and their sums do not wait for each other.
    let (quads, last) = out.as_chunks_mut::<4>();
    for (first, out) in (0..).step_by(4).zip(&mut *quads) {
        let vector = |c: usize| &panel[(first + c) * stride..][..len];
        let vectors = [vector(0), vector(1), vector(2), vector(3)];
        let mut sums = [[T::zero(); 4]; 4];
        for k in 0..chunks.len() {
            for c in 0..4 {
                let a = vectors[c].as_chunks::<4>().0[k];
                sums[c] = std::array::from_fn(|i| a[i].mul_add(chunks[k][i], sums[c][i]));
            }
        }
        *out = std::array::from_fn(|c| {
            store(out[c], (sums[c][0] + sums[c][2]) + (sums[c][1] + sums[c][3]))
        });
        for (k, &x) in (len - rest.len()..).zip(rest) {
            *out = std::array::from_fn(|c| vectors[c][k].mul_add(x, out[c]));
        }
    }
    for (i, out) in (4 * quads.len()..).zip(last) {
        *out = store(*out, dot(&panel[i * stride..][..len], x));
    }
}

/// Adds each vector's product with x to its sum, and the magnitude of the terms to `terms`.
#[inline(always)]
pub(super) fn add_measured_dots<T: Scalar>(
    vectors: [&[T]; 2],
    x: &[T],
    [sums, terms]: [&mut [T; 2]; 2],
) {
    let (chunks, rest) = x.as_chunks::<4>();
    let [a, b] = [vectors[0][..x.len()].as_chunks::<4>(), vectors[1][..x.len()].as_chunks::<4>()];
    let mut lanes = [[T::zero(); 4]; 4];
    for ((a, b), x) in a.0.iter().zip(b.0).zip(chunks) {
        lanes[0] = std::array::from_fn(|i| a[i].mul_add(x[i], lanes[0][i]));
        lanes[1] = std::array::from_fn(|i| b[i].mul_add(x[i], lanes[1][i]));
        lanes[2] = std::array::from_fn(|i| a[i].abs().mul_add(x[i].abs(), lanes[2][i]));
        lanes[3] = std::array::from_fn(|i| b[i].abs().mul_add(x[i].abs(), lanes[3][i]));
    }
    let lanes = in_memory(lanes);
    let mut totals: [T; 4] =
        std::array::from_fn(|c| (lanes[c][0] + lanes[c][2]) + (lanes[c][1] + lanes[c][3]));
    for ((&a, &b), &x) in a.1.iter().zip(b.1).zip(rest) {
        let (entries, factors) = ([a, b, a.abs(), b.abs()], [x, x, x.abs(), x.abs()]);
        totals = std::array::from_fn(|c| entries[c].mul_add(factors[c], totals[c]));
    }
    (*sums, *terms) =
        ([sums[0] + totals[0], sums[1] + totals[1]], [terms[0] + totals[2], terms[1] + totals[3]]);
}

/// out += Σ weightᵢ · (vector i of the panel). Vectors of zero weight are not read.
#[inline(always)]
pub(crate) fn panel_combine<T: Scalar>(panel: &[T], stride: usize, weights: &[T], out: &mut [T]) {
    combine::<T, false>(panel, stride, weights, out);
}

/// The same with the magnitude of each term.
#[inline(always)]
pub(super) fn panel_combine_magnitudes<T: Scalar>(
    panel: &[T],
    stride: usize,
    weights: &[T],
    out: &mut [T],
) {
    combine::<T, true>(panel, stride, weights, out);
}

#[inline(always)]
fn combine<T: Scalar, const MAGNITUDES: bool>(
    panel: &[T],
    stride: usize,
    weights: &[T],
    out: &mut [T],
) {
    let of = |value: T| if MAGNITUDES { value.abs() } else { value };
    let len = out.len();
    let mut batch = [(T::zero(), &panel[..0]); 4];
    let mut filled = 0;
    for (i, &weight) in weights.iter().enumerate() {
        if weight != T::zero() {
            batch[filled] = (of(weight), &panel[i * stride..][..len]);
            filled += 1;
        }
        // Four at a time, `out` is loaded and stored a quarter as often.
        if filled == 4 {
            let [(wa, a), (wb, b), (wc, c), (wd, d)] = batch;
            let sum = |a: T, b: T, c: T, d: T, out: T| {
                wd.mul_add(of(d), wc.mul_add(of(c), wb.mul_add(of(b), wa.mul_add(of(a), out))))
            };
            let (chunks, rest) = out.as_chunks_mut::<LANES>();
            let [ac, bc, cc, dc] = [a, b, c, d].map(|v| &v.as_chunks::<LANES>().0[..chunks.len()]);
            for (k, out) in chunks.iter_mut().enumerate() {
                *out = std::array::from_fn(|i| sum(ac[k][i], bc[k][i], cc[k][i], dc[k][i], out[i]));
            }
            for (k, out) in (len - len % LANES..).zip(rest) {
                *out = sum(a[k], b[k], c[k], d[k], *out);
            }
            filled = 0;
        }
    }
    for &(weight, vector) in &batch[..filled] {
        update_pairs(vector, out, |x, out| weight.mul_add(of(x), out));
    }
}

/// A plane rotation.
#[derive(Clone, Copy)]
pub(crate) struct Rotation<T> {
    cos: T,
    sin: T,
}

impl<T: Scalar> Rotation<T> {
    /// The rotation that takes (a, b) to (r, 0).
    #[inline(always)]
    pub fn zeroing(a: T, b: T) -> Self {
        let mut r = a.mul_add(a, b * b).sqrt();
        if !(r > T::min_positive_value().sqrt() && r < T::infinity()) {
            r = num_traits::Float::hypot(a, b);
        }
        if r == T::zero() {
            Self { cos: T::one(), sin: r }
        } else {
            Self { cos: a / r, sin: b / r }
        }
    }

    #[inline(always)]
    pub fn of(self, a: T, b: T) -> (T, T) {
        (self.cos.mul_add(a, self.sin * b), self.cos.mul_add(b, -(self.sin * a)))
    }

    #[inline(always)]
    pub fn apply(self, a: &mut [T], b: &mut [T]) {
        let (b_chunks, b_rest) = b[..a.len()].as_chunks_mut::<LANES>();
        let (a_chunks, a_rest) = a.as_chunks_mut::<LANES>();
        for (a, b) in a_chunks.iter_mut().zip(b_chunks) {
            let (old_a, old_b) = (*a, *b);
            *a = std::array::from_fn(|i| self.of(old_a[i], old_b[i]).0);
            *b = std::array::from_fn(|i| self.of(old_a[i], old_b[i]).1);
        }
        for (a, b) in a_rest.iter_mut().zip(b_rest) {
            (*a, *b) = self.of(*a, *b);
        }
    }
}

/// Adds a·b to the unevaluated sum `high + low`, keeping the rounding errors of both operations
/// in `low`. A sum built this way is as accurate as one in twice the precision.
#[inline(always)]
pub(crate) fn add_product_exactly<T: Scalar>(a: T, b: T, high: &mut T, low: &mut T) {
    let product = a * b;
    let sum = *high + product;
    let absorbed = sum - *high;
    let sum_error = (*high - (sum - absorbed)) + (product - absorbed);
    *low += sum_error + a.mul_add(b, -product);
    *high = sum;
}

/// The same for aᵀb.
#[inline(always)]
pub(super) fn add_dot_exactly<T: Scalar>(a: &[T], b: &[T], high: &mut T, low: &mut T) {
    let ((a_chunks, a_rest), (b_chunks, b_rest)) =
        (a.as_chunks::<4>(), b[..a.len()].as_chunks::<4>());
    let (mut highs, mut lows) = ([T::zero(); 4], [T::zero(); 4]);
    for (a, b) in a_chunks.iter().zip(b_chunks) {
        for i in 0..4 {
            add_product_exactly(a[i], b[i], &mut highs[i], &mut lows[i]);
        }
    }
    // The compiler vectorises the loop only if the lanes end up side by side in memory.
    let [highs, lows] = std::hint::black_box([highs, lows]);
    for i in 0..4 {
        add_product_exactly(highs[i], T::one(), high, low);
        *low += lows[i];
    }
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        add_product_exactly(a, b, high, low);
    }
}
