//! The three libraries, each timed on data that is already in its own types.

use std::time::{Duration, Instant};

use linfa::prelude::*;
use ndarray::{Array1, Array2};
use smartcore::linalg::basic::matrix::DenseMatrix;
use smartcore::svm::Kernels;
use smartcore::svm::svc::{SVC, SVCParameters};
use smartcore::svm::svr::{SVR, SVRParameters};

use crate::Result;
use crate::workloads::{Data, Workload};

/// smartcore's default, and LIBSVM's.
const TOLERANCE: f64 = 1e-3;

pub struct Entrant {
    pub name: &'static str,
    pub run: fn(&Workload, &Data, &Array2<f64>) -> Result<Outcome>,
}

pub struct Outcome {
    pub training: Duration,
    pub prediction: Duration,
    pub predicted: Array1<f64>,
}

/// One program for both crates, which differ only in the path of `Svm`.
macro_rules! linfa_program {
    ($library:ident, $tolerance:expr) => {
        |workload, train, test| {
            fn params<T>(workload: &Workload) -> $library::SvmParams<f64, T> {
                let params = $library::Svm::params().eps($tolerance);
                match workload.gamma {
                    Some(gamma) => params.gaussian_kernel(1.0 / gamma),
                    None => params.linear_kernel(),
                }
            }
            if workload.epsilon.is_some() {
                let params = params::<f64>(workload).c_svr(workload.c, workload.epsilon);
                return time(|| Ok(params.fit(train)?), |model| Ok(model.predict(test)));
            }
            let labels = train.targets.mapv(|y| y > 0.0);
            let train = DatasetBase::new(train.records.view(), labels.view());
            let params = params::<bool>(workload).pos_neg_weights(workload.c, workload.c);
            let sign = |class| if class { 1.0 } else { -1.0 };
            time(|| Ok(params.fit(&train)?), |model| Ok(model.predict(test).mapv(sign)))
        }
    };
}

pub const ENTRANTS: [Entrant; 4] = [
    Entrant { name: "Karush", run: linfa_program!(karush_linfa, TOLERANCE) },
    Entrant { name: "Karush at 1e-7", run: linfa_program!(karush_linfa, 1e-7) },
    Entrant { name: "linfa-svm", run: linfa_program!(linfa_svm, TOLERANCE) },
    Entrant { name: "smartcore", run: smartcore },
];

fn smartcore(workload: &Workload, train: &Data, test: &Array2<f64>) -> Result<Outcome> {
    let matrix = |x: &Array2<f64>| {
        DenseMatrix::new(x.nrows(), x.ncols(), x.iter().copied().collect(), false)
    };
    let (x, test) = (matrix(&train.records)?, matrix(test)?);
    let kernel = workload.gamma.map_or(Kernels::linear(), |gamma| Kernels::rbf().with_gamma(gamma));
    if let Some(epsilon) = workload.epsilon {
        let y = train.targets.to_vec();
        let params = SVRParameters::default().with_eps(epsilon).with_c(workload.c);
        let params = params.with_tol(TOLERANCE).with_kernel(kernel);
        return time(|| Ok(SVR::fit(&x, &y, &params)?), |model| Ok(model.predict(&test)?.into()));
    }
    let y = Vec::from_iter(train.targets.iter().map(|&y| y as i32));
    let params = SVCParameters::default().with_seed(Some(0)).with_c(workload.c);
    let params = params.with_tol(TOLERANCE).with_kernel(kernel);
    time(|| Ok(SVC::fit(&x, &y, &params)?), |model| Ok(model.predict(&test)?.into()))
}

/// The least times of up to 20 rounds, of which none starts after a second. Each predicts from a new model.
fn time<M>(
    fit: impl Fn() -> Result<M>,
    predict: impl Fn(&M) -> Result<Array1<f64>>,
) -> Result<Outcome> {
    let (mut training, mut prediction) = (Duration::MAX, Duration::MAX);
    let (first, mut rounds) = (Instant::now(), 0);
    loop {
        let start = Instant::now();
        let model = fit()?;
        let trained = Instant::now();
        let predicted = predict(&model)?;
        prediction = prediction.min(trained.elapsed());
        training = training.min(trained - start);
        rounds += 1;
        if rounds == 20 || first.elapsed() > Duration::from_secs(1) {
            return Ok(Outcome { training, prediction, predicted });
        }
    }
}
