//! Decides whether P is convex, or so nearly that the difference cannot matter.
//!
//! If P + diag(s) has a Cholesky factor, no feasible step d from a KKT point lowers the objective by
//! more than ½Σsⱼdⱼ². P is accepted if it has one for
//!
//! ```text
//! sⱼ = roundingⱼ + min(printingⱼ, 2·tolerance/widthⱼ²),
//! ```
//!
//! where widthⱼ is the range that the limits leave xⱼ. Beyond rounding, a step then gains at most
//! tolerance·Σ(dⱼ/widthⱼ)²: the tolerance for each variable that crosses its whole range, and twice
//! the tolerance on a simplex. If there is no factor, either the curvature is no error of printing, or
//! some step no longer than the widths is worth more than the tolerance.
//!
//! Where a width is infinite, any negative curvature could cost any amount. The last term is then the
//! error of storing P in single precision, and the solution claims only a KKT point.
//!
//! [`Convexity::examine`] applies the part that depends on P alone, so that P and the limits can be
//! updated in either order. [`Convexity::require_within_limits`] applies the rest at each solve.

mod factor;
mod ranges;

pub(crate) use factor::is_dense;
use factor::{ALWAYS_DENSE, Factor};

use super::monitor::Monitor;
use crate::api::{Backend, Settings};
use crate::error::Error;
use crate::linalg::matrix::Matrix;
use crate::linalg::{ask_system, bytes_of, largest, zeroed};
use crate::problem::Problem;
use crate::problem::hessian::Hessian;
use crate::scalar::Scalar;
use crate::tolerance::{by_precision, definite_pivot};

// Independent errors in rows of k entries move an eigenvalue by about √k times the largest error. The
// next three are such errors, relative to the diagonal.

/// The error of forming and factoring P: that of a sum of 65,536 products, or of 1,024 in `f32`.
fn rounding<T: Scalar>() -> T {
    by_precision::<T>(256.0, 32.0) * T::epsilon()
}

/// Twice the spacing of `f32`, which also covers eight significant digits.
const STORAGE: f64 = 2.0 * f32::EPSILON as f64;

/// Eight decimals leave four digits of a daily variance. A fixed number of decimals gives every entry
/// the same error, so this is relative to the largest diagonal entry that a row is coupled to.
const PRINTING: f64 = 1e-4;

/// The absolute tolerance on the objective that is usual in the field. A larger `eps_abs` replaces it.
fn tolerance<T: Scalar>(settings: &Settings) -> T {
    by_precision::<T>(1e-6, 1e-3).max(T::of(settings.eps_abs.unwrap_or(0.0)))
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Shape {
    #[default]
    Unknown,
    /// Positive definite, with room to spare for rounding.
    Definite,
    /// Singular, or within the error of printing of that.
    Semidefinite,
    NotConvex {
        variable: usize,
    },
}

/// The terms of one variable's shift, and its range.
#[derive(Clone, Copy, Default)]
struct Shifts<T> {
    /// Pⱼⱼ, or zero if that is rounding beside the largest.
    scale: T,
    rounding: T,
    storage: T,
    printing: T,
    /// Added to `rounding` in every variable, this is known to give P a factor.
    sufficient: T,
    range: [T; 2],
}

impl<T: Scalar> Shifts<T> {
    fn width(&self) -> T {
        (self.range[1] - self.range[0]).max(T::zero())
    }
}

#[derive(Clone, Default)]
pub(crate) struct Convexity<T> {
    pub shape: Shape,
    /// An estimate of the rank of P, if it has been factored.
    rank: Option<usize>,
    /// The share of its diagonal that P needs to be convex, if that is more than rounding.
    pub shift: T,
    examined: bool,
    /// Whether P needs more than rounding, so that the limits decide.
    depends_on_limits: bool,
    factor: Factor<T>,
    /// Whether `factor` is that of P itself.
    has_factor: bool,
    shifts: Vec<Shifts<T>>,
    /// Room for a low-rank P, multiplied out.
    formed: Vec<T>,
}

impl<T: Scalar> Convexity<T> {
    pub fn forget(&mut self) {
        (self.shape, self.shift) = (Shape::Unknown, T::zero());
        (self.examined, self.depends_on_limits, self.has_factor) = (false, false, false);
    }

    /// Makes room to examine another P like the one that `other` has seen.
    pub fn reserve_like(&mut self, other: &Self) {
        self.factor.reserve_like(&other.factor);
        self.shifts.reserve(other.shifts.capacity());
        self.formed.reserve(other.formed.len());
    }

    /// What is known of a principal submatrix. A dense one that is smaller is examined anew, since
    /// the active set needs its factor.
    pub fn of_part(&self, whole: &Hessian<T>, part: &Hessian<T>) -> Self {
        let (same, &Self { shape, rank, shift, examined, .. }) = (whole.dim() == part.dim(), self);
        if !same && part.as_matrix().is_some_and(is_dense) {
            return Self::default();
        }
        let has_factor = same && self.has_factor;
        let factor = if has_factor { self.factor.clone() } else { Factor::default() };
        Self { shape, rank, shift, examined, has_factor, factor, ..Self::default() }
    }

    /// Finds the shape of a P whose first `order` variables `known` has examined, if that is quick: the others have
    /// no curvature, or extend a dense factor.
    pub fn extend(
        &mut self,
        hessian: &Hessian<T>,
        known: &Self,
        order: usize,
        settings: &Settings,
    ) -> Result<(), Error> {
        let Some(p) = hessian.as_matrix().filter(|_| !known.depends_on_limits) else {
            return Ok(());
        };
        let is_flat =
            order < p.nrows() && (order..p.nrows()).all(|j| p.row(j).entries().next().is_none());
        if is_flat && matches!(known.shape, Shape::Definite | Shape::Semidefinite) {
            let rank = if known.shape == Shape::Definite { Some(order) } else { known.rank };
            (self.shape, self.rank, self.examined) = (Shape::Semidefinite, rank, true);
        } else if let Some(l) = known.factor().filter(|_| is_dense(p))
            && self.factor.prepare(p, settings)?
            && self.factor.border(p, l, order)
        {
            (self.shape, self.has_factor, self.examined) = (Shape::Definite, true, true);
        }
        Ok(())
    }

    /// An estimate of the rank of P.
    pub fn rank(&self, hessian: &Hessian<T>) -> usize {
        match (self.shape, self.rank) {
            (Shape::Definite, _) => hessian.dim(),
            (Shape::Semidefinite, Some(rank)) => rank.min(hessian.dim()),
            _ => hessian.most_rank(),
        }
    }

    /// The Cholesky factor of a definite P, if the check made a dense one.
    pub fn factor(&self) -> Option<&[T]> {
        self.has_factor.then_some(&self.factor.dense)
    }

    /// Fails if no limits could make P acceptable, and the caller did not waive the check.
    pub fn require(&self, settings: &Settings) -> Result<(), Error> {
        match self.shape {
            Shape::NotConvex { variable } if !settings.assume_convex => {
                Err(Error::NotConvex { variable })
            }
            _ => Ok(()),
        }
    }

    /// Fails if P is not acceptable within the limits of `problem`, and the caller did not waive the
    /// check. Returns whether a KKT point is known to be a global minimum.
    pub fn require_within_limits(
        &mut self,
        problem: &Problem<T>,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> Result<bool, Error> {
        self.require(settings)?;
        let checked = !settings.assume_convex && self.shape != Shape::Unknown;
        let Some(p) = problem.hessian.as_matrix().filter(|_| checked && self.depends_on_limits)
        else {
            return Ok(checked);
        };
        let Self { factor, shifts, .. } = self;
        ranges::write(problem, shifts);
        let budget = T::of(2.0) * tolerance::<T>(settings);
        let allowed = |own: &Shifts<T>| match own.width() {
            width if width.is_finite() => own.printing.min(budget / width / width),
            _ => own.storage,
        };
        if shifts.iter().any(|own| allowed(own) < own.sufficient) {
            match factor.of(p, |j| shifts[j].rounding + allowed(&shifts[j]), settings, monitor) {
                _ if monitor.stopped().is_some() => return Ok(false),
                Err(variable) => return Err(Error::NotConvex { variable }),
                Ok(_) => shifts.iter_mut().for_each(|own| own.sufficient = allowed(own)),
            }
        }
        Ok(shifts.iter().all(|own| own.width().is_finite() || own.storage == T::zero()))
    }

    /// Finds the shape, unless that was done. It stays unknown if one of the caller's limits is reached.
    pub fn examine(
        &mut self,
        hessian: &Hessian<T>,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> Result<(), Error> {
        if self.examined {
            return Ok(());
        }
        self.rank = None;
        self.shape = match (hessian.as_matrix(), hessian.as_low_rank()) {
            (Some(p), _) => self.of_matrix(p, settings, monitor)?,
            (_, Some((diagonal, v))) => match of_diagonal(diagonal) {
                shape @ Shape::NotConvex { .. } => shape,
                _ if self.factors_formed(hessian, v, settings, monitor)? => Shape::Definite,
                shape => shape,
            },
            _ => Shape::Unknown,
        };
        self.examined = true;
        if monitor.stopped().is_some() {
            self.forget();
        }
        Ok(())
    }

    /// Multiplies out a low-rank P that is small, or no larger than V, and returns whether it has a safe
    /// factor. The active set takes its steps with that, and refines them against V.
    fn factors_formed(
        &mut self,
        hessian: &Hessian<T>,
        v: &Matrix<T>,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> Result<bool, Error> {
        let (n, formed) = (v.nrows(), &mut self.formed);
        let is_small = n <= ALWAYS_DENSE || (v.as_dense().is_some() && n <= v.ncols());
        if !(is_small
            && hessian.most_rank() == n
            && matches!(settings.backend, Backend::Auto | Backend::ActiveSet))
        {
            return Ok(false);
        }
        ask_system(bytes_of::<T>((n * n) as f64))?;
        zeroed(formed, n * n);
        hessian.write_dense(formed, settings.parallelism((n * n * v.ncols()) as f64));
        let p = Matrix::dense(n, n, std::mem::take(formed));
        self.factor.prepare(&p, settings)?;
        let shares = self.factor.of(&p, |_| T::zero(), settings, monitor);
        self.has_factor = shares.is_ok_and(|shares| shares.least > definite_pivot::<T>());
        self.formed = p.into_values();
        Ok(self.has_factor)
    }

    fn of_matrix(
        &mut self,
        p: &Matrix<T>,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> Result<Shape, Error> {
        /// These find `shift` to within a factor of seven.
        const BISECTIONS: usize = 4;
        if !is_dense(p)
            && let Some(shape) = by_gershgorin(p)
        {
            return Ok(shape);
        }
        let Self { factor, shifts, .. } = self;
        if !factor.prepare(p, settings)? {
            return Ok(Shape::Unknown);
        }
        // A later P may need this room even if this one does not.
        shifts.clear();
        shifts.reserve(p.nrows());
        if is_dense(p)
            && let Ok(shares) = factor.of(p, |_| T::zero(), settings, monitor)
        {
            self.has_factor = shares.least > definite_pivot::<T>();
            self.rank = Some(shares.clear);
            return Ok(if self.has_factor { Shape::Definite } else { Shape::Semidefinite });
        }
        let (spread, most) = write_rounding(p, shifts);
        if let Ok(shares) = factor.of(p, |j| shifts[j].rounding, settings, monitor) {
            self.rank = Some(shares.clear);
            let definite = shares.clear == p.nrows() && !is_dense(p);
            return Ok(if definite { Shape::Definite } else { Shape::Semidefinite });
        }

        add_printing(p, spread, most, shifts);
        let at_share = |share: T, own: &Shifts<T>| match own.scale > T::zero() {
            true => own.printing.min(share * own.scale),
            false => own.printing,
        };
        let mut factor_at = |share: T| {
            factor.of(p, |j| shifts[j].rounding + at_share(share, &shifts[j]), settings, monitor)
        };
        if let Err(variable) = factor_at(T::one()) {
            return Ok(Shape::NotConvex { variable });
        }
        let range = [spread * rounding::<T>(), T::one()];
        let [_, share] = bisect(range, BISECTIONS, |share| factor_at(share).is_ok());
        shifts.iter_mut().for_each(|own| own.sufficient = at_share(share, own));
        (self.shift, self.depends_on_limits) = (share, true);
        Ok(Shape::Semidefinite)
    }

    /// The least eigenvalue of P to within a few per cent, or zero if it is not negative beyond
    /// rounding. It bisects on the shift that lets P be factored.
    pub fn least_eigenvalue(p: &Matrix<T>, settings: &Settings) -> Result<T, Error> {
        /// These narrow the whole range of `f64` to about two per cent.
        const BISECTIONS: usize = 16;
        let (n, mut factor) = (p.nrows(), Factor::default());
        // A shifted diagonal entry is at most 2n + 1 times the largest entry, and must not overflow.
        let divisor = T::of((4 * n + 4).next_power_of_two() as f64);
        if largest(p.values().iter().copied()) > T::max_value() / divisor {
            ask_system(bytes_of::<(T, u32)>(p.values().len() as f64))?;
            let mut scaled = p.clone();
            scaled.values_mut().iter_mut().for_each(|entry| *entry /= divisor);
            return Ok((Self::least_eigenvalue(&scaled, settings)? * divisor).max(-T::max_value()));
        }
        let settings =
            &Settings { backend: Backend::InteriorPoint, time_limit: None, ..settings.clone() };
        factor.prepare(p, settings)?;
        let monitor = &mut Monitor::start(settings, None);
        let mut factors = |shift: T| factor.of(p, |_| shift, settings, monitor).is_ok();
        let norm = largest((0..n).map(|j| p.row(j).values().iter().map(|p| p.abs()).sum::<T>()));
        // With variables in different units, the eigenvalue can be any fraction of the norm.
        let range = [T::min_positive_value() / T::epsilon(), T::of(2.0) * norm];
        if norm == T::zero() || factors(range[0]) {
            return Ok(T::zero());
        }
        let [low, high] = bisect(range, BISECTIONS, factors);
        Ok(-(low.sqrt() * high.sqrt()))
    }
}

/// Narrows a range whose upper end suffices, on a logarithmic scale.
fn bisect<T: Scalar>(
    mut range: [T; 2],
    steps: usize,
    mut suffices: impl FnMut(T) -> bool,
) -> [T; 2] {
    for _ in 0..steps {
        let middle = range[0].sqrt() * range[1].sqrt();
        range[usize::from(suffices(middle))] = middle;
    }
    range
}

/// The largest diagonal entry among the variables that `j` is coupled to.
fn coupled_scale<T: Scalar>(p: &Matrix<T>, j: usize, shifts: &[Shifts<T>]) -> T {
    largest(p.row(j).entries().filter(|&(i, _)| i != j).map(|(i, _)| shifts[i].scale))
}

/// Rounding is relative to Pⱼⱼ, so that units do not matter. A row of zeros has no scale of its own,
/// and a projection leaves in it the rounding of the rows that it is coupled to. Returns √k and the
/// largest diagonal entry.
fn write_rounding<T: Scalar>(p: &Matrix<T>, shifts: &mut Vec<Shifts<T>>) -> (T, T) {
    let n = p.nrows();
    let longest = (0..n).map(|j| p.row(j).entries().count()).max().unwrap_or(0);
    let spread = T::of(longest as f64).sqrt();
    let of = |j: usize| Shifts { scale: p.row(j).get(j).max(T::zero()), ..Shifts::default() };
    shifts.extend((0..n).map(of));
    let (share, most) = (spread * rounding::<T>(), largest(shifts.iter().map(|own| own.scale)));
    for j in 0..n {
        let mut error = share * shifts[j].scale;
        if shifts[j].scale <= share * most {
            let of_zeros = share * coupled_scale(p, j, shifts);
            if largest(p.row(j).values().iter().copied()) <= of_zeros {
                error = of_zeros;
            }
        }
        // An exact zero needs a pivot too.
        shifts[j].rounding = if error.is_normal() { error } else { T::min_positive_value().sqrt() };
    }
    (spread, most)
}

/// Printing and storage keep signs, so they explain no curvature in a variable that is coupled to
/// none. Rounding beside the largest entry may, but so may small units, so its cost is counted too.
fn add_printing<T: Scalar>(p: &Matrix<T>, spread: T, most: T, shifts: &mut [Shifts<T>]) {
    let noise = spread * rounding::<T>() * most;
    for j in 0..shifts.len() {
        let (coupled, own) = (coupled_scale(p, j, shifts), &mut shifts[j]);
        let scale = if coupled > T::zero() { own.scale } else { T::zero() };
        own.storage = spread * T::of(STORAGE) * scale;
        own.printing = spread * T::of(PRINTING) * coupled.max(scale) + noise;
    }
    shifts.iter_mut().filter(|own| own.scale <= noise).for_each(|own| own.scale = T::zero());
    // An entry that is printed as positive keeps at least half of its value.
    for own in shifts.iter_mut().filter(|own| own.scale > T::zero()) {
        own.printing = own.printing.min(own.scale);
    }
}

fn of_diagonal<T: Scalar>(diagonal: &[T]) -> Shape {
    match diagonal.iter().position(|&d| d < T::zero()) {
        Some(variable) => Shape::NotConvex { variable },
        None if diagonal.contains(&T::zero()) => Shape::Semidefinite,
        None => Shape::Definite,
    }
}

/// Gershgorin's theorem settles a diagonally dominant P without a factorisation.
fn by_gershgorin<T: Scalar>(p: &Matrix<T>) -> Option<Shape> {
    let mut strictly = true;
    for j in 0..p.nrows() {
        let own = p.row(j).get(j);
        let others = p.row(j).values().iter().map(|entry| entry.abs()).sum::<T>() - own.abs();
        (others <= own + rounding::<T>() * own).then_some(())?;
        strictly &= others < own - definite_pivot::<T>() * own;
    }
    Some(if strictly { Shape::Definite } else { Shape::Semidefinite })
}
