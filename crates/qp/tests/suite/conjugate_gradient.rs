//! The back end that never factors, on every form of P and with general rows.

use std::sync::Arc;

use qp::{Backend, Hessian, Operator, Problem};

use crate::common::audit::Claim;
use crate::common::data::{Form, Rows};
use crate::common::generate::Family;
use crate::common::instance::{Instance, TOLERANCE};
use crate::support::{assert_near, instance, on, optimum};

struct Entries(Rows);

impl Operator<f64> for Entries {
    fn dim(&self) -> usize {
        self.0.len()
    }

    fn block(&self, rows: &[usize], columns: &[usize], block: &mut [f64]) {
        let entries = rows.iter().flat_map(|&i| columns.iter().map(move |&j| self.0[i][j]));
        block.iter_mut().zip(entries).for_each(|(entry, value)| *entry = value);
    }
}

fn assert_solves(form: Form, pose: impl Fn(&Instance) -> Problem) {
    for seed in 0..8 {
        let instance = instance(Family::Definite, form, (60, 25), seed);
        let solution = optimum(&pose(&instance), &on(Backend::ConjugateGradient));
        assert_eq!(solution.backend, Backend::ConjugateGradient);
        assert_eq!(Claim::of(&solution).audit(&instance.data, TOLERANCE), Ok(()), "seed {seed}");
        assert_near(&solution.x, &instance.x, 1e-4);
    }
}

#[test]
fn a_sparse_hessian_is_solved() {
    assert_solves(Form::Sparse, Instance::problem);
}

#[test]
fn a_low_rank_hessian_is_solved() {
    assert_solves(Form::LowRank, Instance::problem);
}

#[test]
fn an_operator_is_solved() {
    assert_solves(Form::Sparse, |instance| {
        let (explicit, p) = (instance.problem(), Arc::new(Entries(instance.data.p.clone())));
        let ((lb, ub), (l, u)) = (explicit.bounds(), explicit.row_limits());
        let builder = Problem::builder(Hessian::operator(p), explicit.linear_cost());
        builder.rows(explicit.rows(), l, u).bounds(lb, ub).build().unwrap()
    });
}
