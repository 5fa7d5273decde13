//! The kernel matrix of a data set, and the Hessian of each dual on it.

use std::sync::{Arc, OnceLock};

use qp::{Backend, Hessian, Matrix, Operator, Problem, Settings};

use super::accuracy::is_exact;
use super::factor::{Factor, Frame};
use super::statement::Dual;
use crate::data::{Dataset, Features, largest};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::kernel::bulk::{Gram, Stored, Table, try_cached};
use crate::model::Machine;
use crate::train::{Formulation, Trainer};

/// The most rows whose kernel matrix is formed: 2 GB of it.
const MAX_DENSE: usize = 16_000;
/// The rows of a block that stays in a core's own cache. A dual that is no larger has its matrix stored.
const BLOCK: usize = 512;
/// The relative error that six printed digits leave in a precomputed kernel.
const PRINTED_ERROR: f64 = 1e-5;
/// The relative asymmetry that computing one in double precision leaves.
const ROUNDING: f64 = 1e-14;

/// Refuses a kernel matrix of `n` rows if it is too large to form.
pub(super) fn check_formable(n: usize, backend: Backend) -> Result<(), qp::Error> {
    let [needed, limit] = [n, MAX_DENSE].map(|n| (n as u64).saturating_pow(2).saturating_mul(8));
    if n > MAX_DENSE { Err(qp::Error::TooLarge { backend, needed, limit }) } else { Ok(()) }
}

/// The kernel matrix of rows whose features are kept elsewhere.
pub(crate) trait Remote: Sync {
    /// The Hessian of a dual whose variables stand for `rows`, and that has this `diagonal`.
    fn operator(
        &self,
        rows: &[usize],
        diagonal: Vec<f64>,
        cache_bytes: usize,
    ) -> Arc<dyn Operator<f64>>;

    /// Σⱼ K(xᵢ, xⱼ)·xⱼ over `columns`, for each of `rows`.
    fn multiply(&self, rows: &[usize], columns: &[usize], x: &[f64]) -> Result<Vec<f64>, Error>;

    /// The features of `rows`.
    fn select(&self, rows: &[usize]) -> Result<Features, Error>;

    /// K(x, x) for each of `rows`.
    fn diagonal(&self, rows: &[usize]) -> Result<Vec<f64>, Error>;
}

/// What all the machines of one kernel on one data set share.
pub(super) struct KernelMatrix<'a> {
    pub kernel: &'a Kernel,
    pub data: &'a Dataset,
    /// If there is one, `data` has no features.
    pub remote: Option<&'a dyn Remote>,
    pub factor: Option<Factor>,
    /// Made on first use for a linear machine, which seldom needs it.
    gram: OnceLock<Arc<Gram>>,
    /// False if the matrix need not be symmetric and positive semidefinite.
    pub convex: bool,
    /// What is left of the budget for stored values.
    pub cache_bytes: usize,
}

impl<'a> KernelMatrix<'a> {
    /// If values will be `reused` by many fits, the whole matrix may be stored.
    pub fn new(
        kernel: &'a Kernel,
        data: &'a Dataset,
        trainer: &Trainer,
        reused: bool,
    ) -> Result<Self, Error> {
        let (cache_bytes, c) = (trainer.cache_bytes, trainer.formulation.c().unwrap_or(1.0));
        data.features().require_finite()?;
        let factor = Factor::of(kernel, data.features(), c)?;
        let mut matrix = Self { factor, ..Self::unprepared(kernel, data, None, cache_bytes) };
        let rows = || Vec::from_iter(data.weighted_rows().map(|row| row.0));
        let gram = match kernel {
            Kernel::Linear => return Ok(matrix),
            Kernel::Precomputed => matrix.precomputed(&rows())?,
            _ => {
                let mut gram = Gram::computed(kernel, data.features())?;
                if reused && matrix.factor.is_none() {
                    (gram, matrix.cache_bytes) = gram.stored_within(cache_bytes)?;
                }
                if let Kernel::Custom(_) = kernel {
                    matrix.examine(&gram, &rows())?;
                }
                gram
            }
        };
        matrix.gram = Arc::new(gram).into();
        Ok(matrix)
    }

    /// One that has neither a factor nor values of its own.
    pub fn unprepared(
        kernel: &'a Kernel,
        data: &'a Dataset,
        remote: Option<&'a dyn Remote>,
        cache_bytes: usize,
    ) -> Self {
        let (gram, convex) = (OnceLock::new(), kernel.may_be_valid());
        Self { kernel, data, remote, factor: None, gram, convex, cache_bytes }
    }

    /// The caller's matrix in place, or its symmetric part. Printing a singular matrix is enough to make it
    /// indefinite, and LIBSVM takes any, so one that is not valid on `rows` is only noted.
    fn precomputed(&mut self, rows: &[usize]) -> Result<Gram, Error> {
        let (values, columns) = (self.data.features().clone(), self.data.kernel_columns()?);
        let table = Table { values, columns, is_symmetric: false };
        let diagonal = table.diagonal();
        let scale = largest(rows.iter().map(|&row| &diagonal[row]));
        // Cauchy and Schwarz's inequality bounds each entry by these.
        let roots =
            Vec::from_iter(diagonal.iter().map(|k| (k.abs() + PRINTED_ERROR * scale).sqrt()));
        let (asymmetry, is_bounded) = table.compare_pairs(rows, &roots);
        // Only the rows that are trained on have been compared.
        let is_symmetric = asymmetry <= ROUNDING * scale && rows.len() == diagonal.len();
        let gram = Gram::table(Table { is_symmetric, ..table });
        let is_printed = asymmetry <= PRINTED_ERROR * scale;
        self.convex = is_printed && is_bounded && self.examine(&gram, rows).is_ok();
        if is_printed { Ok(gram) } else { gram.symmetric_part() }
    }

    /// SMO does not test convexity, so the solver first examines a block that is spread over `rows`.
    fn examine(&self, gram: &Gram, rows: &[usize]) -> Result<(), Error> {
        let size = rows.len().min(BLOCK);
        let sample = Vec::from_iter((0..size).map(|k| rows[k * rows.len() / size]));
        require_valid(self.dense(gram, &sample)?, &sample)
    }

    /// The largest |K(x, x)| among `rows`.
    pub fn scale(&self, rows: &[usize]) -> Result<f64, Error> {
        Ok(match self.remote {
            Some(remote) => largest(&remote.diagonal(rows)?),
            None => self.gram()?.scale(rows),
        })
    }

    /// The features of `rows`.
    pub fn select(&self, rows: &[usize]) -> Result<Features, Error> {
        self.remote
            .map_or_else(|| Ok(self.data.features().select(rows)), |remote| remote.select(rows))
    }

    /// Σ cᵢxᵢ over the given rows and coefficients.
    pub fn combination(&self, rows: &[usize], coefficients: &[f64]) -> Result<Features, Error> {
        match self.remote {
            Some(remote) => {
                remote.select(rows)?.combination(&Vec::from_iter(0..rows.len()), coefficients)
            }
            None => self.data.features().combination(rows, coefficients),
        }
    }

    fn gram(&self) -> Result<&Arc<Gram>, Error> {
        try_cached(&self.gram, || Gram::computed(self.kernel, self.data.features()).map(Arc::new))
    }

    /// The Hessian of `dual` for the caller's `backend`. It may spend `cache_bytes` on a cache.
    pub fn hessian(
        &self,
        dual: &Dual,
        backend: Backend,
        cache_bytes: usize,
    ) -> Result<(Hessian, Frame), Error> {
        if let Some(remote) = self.remote {
            let diagonal = remote.diagonal(&dual.rows)?;
            let frame = Frame::of_diagonal(diagonal.clone());
            return Ok((
                Hessian::operator(remote.operator(&dual.rows, diagonal, cache_bytes)),
                frame,
            ));
        }
        let values = || -> Result<Arc<dyn Operator<f64>>, Error> {
            let (gram, is_small) =
                (self.gram()?, backend == Backend::Auto && dual.rows.len() <= BLOCK);
            Ok(if is_small {
                Arc::new(Stored::new(gram, &dual.rows))
            } else {
                gram.operator(&dual.rows, cache_bytes)
            })
        };
        // Kernel values lack the diagonal that the squared hinge adds, so only a factor can carry that.
        let is_plain = dual.diagonal.iter().all(|&d| d == 0.0);
        if let Some(factor) =
            self.factor.as_ref().filter(|_| !(is_plain && backend == Backend::Decomposition))
        {
            // A small dual or a hard margin is likely to go to SMO, which reads values faster than rows.
            let suits_smo =
                dual.rows.len() <= BLOCK || dual.formulation == Formulation::HARD_MARGIN;
            let values =
                (is_plain && backend == Backend::Auto && suits_smo).then(values).transpose()?;
            let (selection, frame) = factor.select(
                dual.rows.clone(),
                dual.diagonal.clone(),
                dual.is_balanced(),
                values,
            )?;
            return Ok((Hessian::operator(selection), frame));
        }
        let (gram, rows) = (self.gram()?, &dual.rows);
        let hessian = if is_exact(backend) {
            check_formable(rows.len(), backend)?;
            let block = self.dense(gram, rows)?;
            // Of more rows than this, only a sample has been examined.
            if matches!(self.kernel, Kernel::Custom(_)) && self.data.rows() > BLOCK {
                require_valid(block.clone(), rows)?;
            }
            block
        } else {
            Hessian::operator(values()?)
        };
        Ok((hessian, Frame::of_diagonal(gram.diagonal_of(rows))))
    }

    fn dense(&self, gram: &Gram, rows: &[usize]) -> Result<Hessian, Error> {
        let (n, mut block) = (rows.len(), gram.block(rows));
        if matches!(self.kernel, Kernel::Precomputed) {
            let slack = PRINTED_ERROR * gram.scale(rows);
            for (below, above) in (0..n).flat_map(|i| (0..i).map(move |j| (i * n + j, j * n + i))) {
                if (block[below] - block[above]).abs() <= slack {
                    block[above] = block[below];
                }
            }
        }
        Ok(Hessian::new(Matrix::from_row_major(n, n, block)?))
    }

    /// f on rows of the data, as prediction computes it. The machine's `support` lists such rows.
    pub fn decision_values(&self, machine: &Machine, rows: &[usize]) -> Result<Vec<f64>, Error> {
        let Machine { support, coefficients, .. } = machine;
        let mut sums = match (self.remote, machine.weights(), &self.factor) {
            (Some(remote), ..) => remote.multiply(rows, support, coefficients)?,
            (_, Some(w), Some(factor)) => factor.multiply(rows, w),
            _ => self.gram()?.multiply(rows, support, coefficients),
        };
        sums.iter_mut().for_each(|sum| *sum += machine.bias);
        Ok(sums)
    }
}

/// Refuses the kernel's `block` on `rows` unless it is positive semidefinite to single precision.
///
/// The solver weighs negative curvature by the variables' ranges, so the dual's own bounds would make
/// a kernel's validity depend on C. Without bounds it judges the matrix alone.
fn require_valid(block: Hessian, rows: &[usize]) -> Result<(), Error> {
    let flat = Problem::builder(block, &vec![0.0; rows.len()]).build();
    let outcome = flat.and_then(|flat| flat.solve(&Settings::default().max_iterations(0)));
    outcome.map(drop).map_err(|error| kernel_fault(error, rows))
}

/// Restates a fault in the Hessian over `rows` as one in the kernel.
pub(super) fn kernel_fault(error: qp::Error, rows: &[usize]) -> Error {
    Error::InvalidKernel(match error {
        qp::Error::NotSymmetric { row, column, .. } => {
            format!("it is not symmetric in rows {} and {}", rows[row], rows[column])
        }
        // Of the dual's matrices, only the kernel's can have a bad entry.
        qp::Error::InvalidEntry { index, value, .. } if index.len() == 2 => {
            format!("its value for rows {} and {} is {value}", rows[index[0]], rows[index[1]])
        }
        qp::Error::NotConvex { variable, .. } => {
            format!("its matrix is not positive semidefinite, as row {} shows", rows[variable])
        }
        other => return other.into(),
    })
}
