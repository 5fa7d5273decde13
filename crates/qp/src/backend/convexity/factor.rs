//! The Cholesky factor of P with a shifted diagonal, dense or sparse.

use crate::api::{Backend, Settings};
use crate::backend::monitor::Monitor;
use crate::error::{Error, beyond_indices};
use crate::linalg::dense::{cholesky, stride_for};
use crate::linalg::matrix::Matrix;
use crate::linalg::sparse::{Analysis, Pivots, SparseLdlt, Triangle};
use crate::linalg::triangle::forward;
use crate::linalg::{Budget, ask_system, bytes_of, dot, make_room, simd};
use crate::scalar::Scalar;
use crate::tolerance::{AFFORDABLE_FLOPS, by_precision, definite_pivot};

/// Up to this size a dense factorisation takes less time than a sparse analysis.
pub(super) const ALWAYS_DENSE: usize = 100;

pub(crate) fn is_dense<T: Scalar>(p: &Matrix<T>) -> bool {
    p.as_dense().is_some() || p.nrows() <= ALWAYS_DENSE
}

#[derive(Clone, Default)]
pub(super) struct Factor<T> {
    pub dense: Vec<T>,
    /// The analysis of a sparse P, which new values in the same pattern reuse.
    sparse: Option<SparseLdlt<T>>,
}

impl<T: Scalar> Factor<T> {
    /// Does nothing if the system refuses, since `prepare` asks again.
    pub fn reserve_like(&mut self, other: &Self) {
        let sparse = other.sparse.as_ref().map_or(0.0, SparseLdlt::footprint);
        if ask_system(bytes_of::<T>(other.dense.len() as f64) + sparse).is_ok() {
            make_room(&mut self.dense, other.dense.len());
            self.sparse.clone_from(&other.sparse);
        }
    }

    /// Makes room for a factor. Returns false if a back end that needs none could not afford it.
    pub fn prepare(&mut self, p: &Matrix<T>, settings: &Settings) -> Result<bool, Error> {
        let (n, backend) = (p.nrows(), settings.backend);
        if is_dense(p) {
            if self.dense.len() < stride_for(n) * n {
                // P is as large, so only the system's refusal counts, and not the caller's limit.
                ask_system(bytes_of::<T>((n * n) as f64))?;
                make_room(&mut self.dense, stride_for(n) * n);
            }
            return Ok(true);
        }
        let write = |triangle: &mut Triangle<T>| {
            (0..n)
                .for_each(|j| triangle.push_column(p.row(j).pattern().take_while(|&(i, _)| i < j)));
        };
        self.sparse.take_if(|ldlt| !ldlt.reload(write));
        if self.sparse.is_none() {
            let entries = p.values().len() / 2 + n;
            ask_system(Analysis::scratch(entries))?;
            let mut triangle = Triangle::with_capacity(n, entries);
            write(&mut triangle);
            let analysis = Analysis::of(&triangle, 0, Vec::new()).ok_or(beyond_indices(backend))?;
            let granted = settings.check_memory::<T>(backend, analysis.storage());
            let granted = granted.and_then(|()| ask_system(analysis.footprint(&triangle)));
            let optional = matches!(backend, Backend::Auto | Backend::ConjugateGradient);
            if optional && (granted.is_err() || analysis.flops > AFFORDABLE_FLOPS) {
                return Ok(false);
            }
            granted?;
            self.sparse = Some(SparseLdlt::new(triangle, analysis).ok_or(beyond_indices(backend))?);
        }
        Ok(true)
    }

    /// Extends the dense factor `known`, which is that of the first `order` variables of P, by one row at a time.
    /// Returns whether every new pivot is safely positive.
    pub fn border(&mut self, p: &Matrix<T>, known: &[T], order: usize) -> bool {
        let (n, stride, l) = (p.nrows(), stride_for(p.nrows()), &mut self.dense);
        (0..order).for_each(|j| {
            l[j * stride..][j..order].copy_from_slice(&known[j * stride_for(order)..][j..order])
        });
        let mut row = vec![T::zero(); n];
        (order..n).all(|i| {
            p.row(i).write_to(&mut row);
            simd!(forward(l, stride, &mut row[..i]));
            let own = row[i];
            row[i] = (own - dot(&row[..i], &row[..i])).sqrt();
            (0..=i).for_each(|j| l[j * stride + i] = row[j]);
            row[i] * row[i] > definite_pivot::<T>() * own
        })
    }

    /// Factors P + diag(shift), or returns the variable whose pivot is not positive.
    pub fn of(
        &mut self,
        p: &Matrix<T>,
        shift: impl Fn(usize) -> T,
        settings: &Settings,
        monitor: &mut Monitor,
    ) -> Result<Shares<T>, usize> {
        let n = p.nrows();
        let raised = |j: usize| (p.row(j).get(j) + shift(j)).min(T::max_value());
        let share = |j: usize, pivot: T| match p.row(j).get(j) {
            entry if entry > T::zero() => (pivot - shift(j)) / entry,
            _ => T::zero(),
        };
        let Some(ldlt) = self.sparse.as_mut().filter(|_| !is_dense(p)) else {
            let (stride, par) = (stride_for(n), settings.parallelism((n as f64).powi(3) / 3.0));
            for j in 0..n {
                p.row(j).write_to(&mut self.dense[j * stride..][..n]);
                self.dense[j * stride + j] = raised(j);
            }
            cholesky(&mut self.dense, n, stride, Budget::new(par, monitor))?;
            let shares = (0..n).map(|j| share(j, self.dense[j * stride + j].powi(2)));
            return Ok(shares.fold(Shares::none(), Shares::with));
        };
        let budget = Budget::new(settings.parallelism(ldlt.flops), monitor);
        let is_whole = ldlt.factor((0..n).map(raised), Pivots::AsFound, budget);
        let shares = ldlt.pivots().try_fold(Shares::none(), |shares, (j, pivot)| {
            let is_usable = pivot > T::zero() && pivot.recip().is_normal();
            if is_usable { Ok(shares.with(share(j, pivot))) } else { Err(j) }
        })?;
        // If it was stopped, the later pivots were never computed.
        if is_whole { Ok(shares) } else { Err(0) }
    }
}

/// The pivots of a factorisation, each without its shift and as a share of its diagonal entry.
pub(super) struct Shares<T> {
    pub least: T,
    /// How many are clearly not zero, which is about the rank.
    pub clear: usize,
}

impl<T: Scalar> Shares<T> {
    fn none() -> Self {
        Self { least: T::one(), clear: 0 }
    }

    fn with(self, share: T) -> Self {
        // A singular P leaves a large multiple of the shift.
        let is_clear = share > by_precision(1e-5, 7e-3);
        Self { least: self.least.min(share), clear: self.clear + usize::from(is_clear) }
    }
}
