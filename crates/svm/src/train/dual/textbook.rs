//! The dual as the textbooks write it, for a caller who wants to solve it.
//!
//! Training works in the signed multipliers β of [`statement`](super::statement). Here the variables
//! are α = |β|, so each sign moves into the Hessian, the cost and the equalities.

use qp::{Backend, Hessian, Matrix, Problem, Solution, Status};

use super::accuracy::tolerance_unit;
use super::factor::Frame;
use super::fit::Fitter;
use super::recovery;
use super::statement::Dual;
use crate::data::{Dataset, largest};
use crate::error::Error;
use crate::kernel::Kernel;
use crate::kernel::bulk::{Gram, Table};
use crate::model::{Kind, Machine, Model, Regulariser};
use crate::train::{Plan, Trainer};

/// The relative error allowed in a given α, at its active bounds and in its equalities.
const NEAR: f64 = 1e-3;
/// A share of a sum's terms that covers its rounding.
const ROUNDING: f64 = 1e-12;

/// The dual quadratic programs of a model's machines, to be solved by any means. A C-SVC's is
///
/// ```text
/// minimise ½ ΣᵢΣⱼ αᵢαⱼ yᵢyⱼK(xᵢ, xⱼ) − Σαᵢ    subject to Σyᵢαᵢ = 0 and 0 ≤ αᵢ ≤ C.
/// ```
///
/// ```
/// use svm::{Dataset, Features, Formulation, Kernel, Trainer, qp::Settings};
///
/// let points = Features::from_rows(&[[3.0, 3.0], [4.0, 3.0], [1.0, 1.0]])?;
/// let data = Dataset::new(points, vec![1.0, 1.0, -1.0])?;
///
/// let duals = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).duals(&data)?;
/// let solution = duals.problem(0)?.solve(&Settings::default())?;
/// let model = duals.model(&[solution.x])?;
/// assert!((model.machines()[0].bias() + 2.0).abs() < 1e-9);
/// # Ok::<(), svm::Error>(())
/// ```
pub struct Duals<'a> {
    trainer: Trainer,
    data: &'a Dataset,
    plan: Plan,
    gram: Gram,
}

impl Trainer {
    /// States the problems that [`train`](Self::train) would solve, without solving them.
    ///
    /// # Errors
    /// For parameters, labels or kernels that cannot be used, and if probabilities are asked for.
    pub fn duals<'a>(&self, data: &'a Dataset) -> Result<Duals<'a>, Error> {
        self.check()?;
        data.features().require_finite()?;
        if self.regulariser != Regulariser::L2 {
            return Err(Error::Unsupported(
                "a machine with the L1 penalty has no such dual".into(),
            ));
        }
        if self.probabilities {
            return Err(Error::Unsupported("probabilities are no part of the dual".into()));
        }
        if !self.bias {
            return Err(Error::Unsupported(
                "the dual is offered only for a machine with a bias".into(),
            ));
        }
        let gram = match self.kernel {
            Kernel::Precomputed => Gram::table(Table {
                values: data.features().clone(),
                columns: data.kernel_columns()?,
                is_symmetric: false,
            }),
            _ => Gram::computed(&self.kernel, data.features())?,
        };
        Ok(Duals { trainer: self.clone(), data, plan: Plan::new(self, data)?, gram })
    }
}

impl Duals<'_> {
    /// The number of problems: one for each of the model's [machines](Model::machines), in their order.
    pub fn machines(&self) -> usize {
        self.plan.machines()
    }

    /// The row of the data that each variable of a machine's problem stands for. A regression has
    /// two for each row: for a target above the tube, with y = 1, and then below it, with y = −1.
    ///
    /// # Errors
    /// If there is no such machine.
    pub fn rows(&self, machine: usize) -> Result<Vec<usize>, Error> {
        Ok(self.dual(machine)?.rows)
    }

    /// A machine's problem in α, with a dense Hessian. The ν forms have an equality for each sign of y.
    ///
    /// # Errors
    /// If there is no such machine, or it has over 16,000 variables, or a kernel value is not finite.
    pub fn problem(&self, machine: usize) -> Result<Problem, Error> {
        let dual = self.dual(machine)?;
        let (n, y) = (dual.rows.len(), signs(&dual));
        super::kernel_matrix::check_formable(n, Backend::Auto)?;
        let mut hessian = self.gram.block(&dual.rows);
        for i in 0..n {
            hessian[i * n + i] += dual.diagonal[i];
            for j in 0..i {
                // A precomputed kernel may be symmetric only to its printed digits.
                let entry = y[i] * y[j] * hessian[i * n + j].midpoint(hessian[j * n + i]);
                (hessian[i * n + j], hessian[j * n + i]) = (entry, entry);
            }
        }
        let totals = &dual.totals;
        let mut sums = vec![0.0; totals.len() * n];
        (0..n).for_each(|k| sums[dual.group(k) * n + k] = y[k]);
        let cost: Vec<f64> = dual.linear.iter().zip(&y).map(|(q, y)| q * y).collect();
        let upper: Vec<f64> = dual.bounds.iter().map(|bound| bound.abs()).collect();
        Ok(Problem::builder(Hessian::new(Matrix::from_row_major(n, n, hessian)?), &cost)
            .equalities(Matrix::from_row_major(totals.len(), n, sums)?, totals)
            .bounds(&vec![0.0; n], &upper)
            .build()?)
    }

    /// The model that follows from each machine's α by the KKT conditions: w = Σαᵢyᵢxᵢ, and b puts
    /// the free support vectors on the margin. An α that an interior-point solver leaves just off
    /// its bound is put on it.
    ///
    /// # Errors
    /// If the sizes are wrong or an α is not feasible, and [`Error::Stopped`] if it violates the
    /// KKT conditions by more than the trainer's [tolerance](Trainer::tolerance).
    pub fn model(&self, alphas: &[impl AsRef<[f64]>]) -> Result<Model, Error> {
        if alphas.len() != self.machines() {
            let (found, needed) = (alphas.len(), self.machines());
            return Err(Error::Shape(format!("there are {found} solutions for {needed} machines")));
        }
        let machines =
            alphas.iter().enumerate().map(|(at, alpha)| self.machine(at, alpha.as_ref()));
        self.plan.assemble(&self.fitter(), machines.collect::<Result<_, _>>()?)
    }

    fn fitter(&self) -> Fitter<'_> {
        Fitter::unprepared(&self.trainer, self.data, None)
    }

    fn dual(&self, machine: usize) -> Result<Dual, Error> {
        if machine >= self.machines() {
            return Err(Error::Shape(format!(
                "there is no machine {machine} among {}",
                self.machines()
            )));
        }
        let sample = self.plan.sample(self.data, machine);
        Ok(Dual::new(self.trainer.formulation, &sample).with_loss(self.trainer.loss))
    }

    fn machine(&self, index: usize, alpha: &[f64]) -> Result<Machine, Error> {
        let dual = self.dual(index)?;
        if alpha.len() != dual.rows.len() {
            let (found, needed) = (alpha.len(), dual.rows.len());
            return Err(Error::Shape(format!(
                "machine {index} has {needed} variables, not {found}"
            )));
        }
        let frame = Frame::of_diagonal(self.gram.diagonal_of(&dual.rows));
        let beta = alpha.iter().zip(signs(&dual)).map(|(alpha, y)| alpha * y).collect();
        let given = self.with_multipliers(&dual, beta);
        let beta = on_active_set(&dual, &given, frame.scale).ok_or_else(|| {
            Error::Unsupported(format!("the solution for machine {index} is not feasible"))
        })?;
        let solution = self.with_multipliers(&dual, beta);
        if recovery::lacks_margin(&dual, &solution, &frame) {
            return Err(Error::NoMargin { labels: self.plan.pair_labels(index) });
        }

        let recovered = recovery::machine(&dual, &solution, &frame, &self.fitter().matrix)?;
        let unit = tolerance_unit(recovery::scale_of_f(&dual, Some(&solution), &frame));
        let violation = violation(&dual, &solution);
        if !(violation <= self.trainer.tolerance_or_default() * unit) {
            let is_divided = dual.formulation.kind() == Kind::NuSvc;
            return Err(Error::Stopped {
                status: Status::Inaccurate,
                violation: violation / if is_divided { recovered.divisor } else { unit },
            });
        }
        let mut machine = recovered.machine;
        if dual.formulation.kind() == Kind::OneClass {
            // Free support vectors have f = 0 but for the violation, and must not count as outliers.
            machine.bias += violation + ROUNDING * frame.terms_of_f(&solution.x);
        }
        if self.trainer.weights_only {
            (machine.support, machine.coefficients) = (Vec::new(), Vec::new());
        }
        Ok(machine)
    }

    /// β with multipliers for which Kβ + q + λ + z = 0. A free variable has z = 0, so each sum's λ is
    /// the mean of −(Kβ + q), weighted by the distance from the nearest bound.
    fn with_multipliers(&self, dual: &Dual, beta: Vec<f64>) -> Solution {
        let (n, product) = (beta.len(), self.gram.multiply(&dual.rows, &dual.rows, &beta));
        let gradient = |k: usize| product[k] + dual.diagonal[k] * beta[k] + dual.linear[k];
        let mut sums = vec![[0.0; 2]; dual.totals.len()];
        for k in 0..n {
            let (weight, sum) =
                ((beta[k] - nearest_bound(dual, &beta, k)).abs(), &mut sums[dual.group(k)]);
            *sum = [sum[0] + weight * gradient(k), sum[1] + weight];
        }
        let mut solution = Solution::default();
        solution.y =
            sums.iter().map(|&[sum, total]| if total > 0.0 { -sum / total } else { 0.0 }).collect();
        solution.z = (0..n).map(|k| -gradient(k) - solution.y[dual.group(k)]).collect();
        solution.objective = (0..n).map(|k| 0.5 * beta[k] * (gradient(k) + dual.linear[k])).sum();
        solution.x = beta;
        solution
    }
}

/// β with each variable that is nearer to a bound than its multiplier is to zero put on that bound,
/// and the free ones moved to restore the sums. None if β was not nearly feasible.
fn on_active_set(dual: &Dual, given: &Solution, kernel_scale: f64) -> Option<Vec<f64>> {
    let (mut beta, n) = (given.x.clone(), given.x.len());
    let size: f64 = beta.iter().map(|beta| beta.abs()).sum();
    let most = largest(&beta);
    let (mut room, least_z) = (vec![0.0; n], ROUNDING * largest(&dual.linear));
    for k in 0..n {
        let (bound, share) = (nearest_bound(dual, &beta, k), beta[k] * dual.bounds[k].signum());
        let (distance, inside) =
            ((beta[k] - bound).abs(), (0.0..=dual.bounds[k].abs()).contains(&share));
        // If the optimum is α = 0, its size is only noise, so the distance is also measured in units of f.
        let z = given.z[k].abs().max(least_z);
        let is_near = distance <= (NEAR * most).max((NEAR * NEAR * z).max(least_z) / kernel_scale);
        match (inside, is_near) {
            (false, false) => return None,
            (_, true) if !inside || distance * kernel_scale <= z => beta[k] = bound,
            _ => room[k] = distance,
        }
    }
    for (group, total) in dual.totals.iter().enumerate() {
        let members = || (0..n).filter(|&k| dual.group(k) == group);
        let lacking = total - members().map(|k| beta[k]).sum::<f64>();
        let all_room: f64 = members().map(|k| room[k]).sum();
        if !(lacking.abs() <= (NEAR * size).min(all_room) + ROUNDING * size) {
            return None;
        }
        let share = (lacking / all_room).clamp(-1.0, 1.0);
        members().filter(|&k| room[k] > 0.0).for_each(|k| beta[k] += share * room[k]);
    }
    Some(beta)
}

/// The steepest descent that a pair of variables in one sum offers, which is LIBSVM's measure.
fn violation(dual: &Dual, Solution { x: beta, z, .. }: &Solution) -> f64 {
    let (mut rising, mut falling) = ([f64::NEG_INFINITY; 2], [f64::INFINITY; 2]);
    for k in 0..beta.len() {
        let group = dual.group(k);
        if beta[k] < dual.bounds[k].max(0.0) {
            rising[group] = rising[group].max(z[k]);
        }
        if beta[k] > dual.bounds[k].min(0.0) {
            falling[group] = falling[group].min(z[k]);
        }
    }
    let violation = (rising[0] - falling[0]).max(rising[1] - falling[1]).max(0.0);
    if z.iter().all(|z| z.is_finite()) { violation } else { f64::INFINITY }
}

fn nearest_bound(dual: &Dual, beta: &[f64], k: usize) -> f64 {
    if beta[k] / dual.bounds[k] > 0.5 { dual.bounds[k] } else { 0.0 }
}

fn signs(dual: &Dual) -> Vec<f64> {
    dual.bounds.iter().map(|bound| bound.signum()).collect()
}
