//! Training that must not give a model, and runs that the caller ends.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use svm::{Dataset, Error, Features, Formulation, Grid, Kernel, Row, Status, Trainer};

use crate::{GAUSSIAN, SOFT, cubes, select};

#[test]
fn a_bad_parameter_is_named() {
    let data = cubes(1, [10, 2, 2], 1.0);
    for (trainer, expected) in [
        (Trainer::new(Formulation::CSvc { c: f64::NAN }, GAUSSIAN), "C"),
        (Trainer::new(Formulation::NuSvr { c: f64::INFINITY, nu: 0.5 }, GAUSSIAN), "C"),
        (Trainer::new(Formulation::OneClass { nu: 1.5 }, GAUSSIAN), "nu"),
        (Trainer::new(Formulation::EpsilonSvr { c: 1.0, epsilon: -1.0 }, GAUSSIAN), "epsilon"),
        (Trainer::new(SOFT, Kernel::gaussian_with_sigma(0.0)), "gamma"),
        (Trainer::new(SOFT, GAUSSIAN).tolerance(0.0), "the tolerance"),
    ] {
        assert!(
            matches!(trainer.train(&data), Err(Error::Parameter { name, .. }) if name == expected)
        );
    }
    let linear = Trainer::new(SOFT, Kernel::Linear);
    assert!(matches!(linear.cross_validate(&data, 1), Err(Error::Parameter { .. })));
    assert!(matches!(
        linear.tune(&data, &Grid::default().gamma([1.0]), 2),
        Err(Error::Unsupported(_))
    ));
}

#[test]
fn unusable_classes_are_refused() {
    let (data, nu) =
        (cubes(2, [20, 2, 2], 0.0), |nu| Trainer::new(Formulation::NuSvc { nu }, Kernel::Linear));
    assert!(matches!(
        nu(0.6).train(&select(&data, &[0, 1, 2, 4])),
        Err(Error::InfeasibleNu { largest: 0.5, .. })
    ));
    assert!(matches!(nu(0.05).train(&data), Err(Error::NoMargin { .. })));
    assert!(matches!(
        nu(0.5).train(&data.with_weights(vec![0.0; 20]).unwrap()),
        Err(Error::NoRows)
    ));
    assert!(matches!(
        nu(0.5).train(&cubes(3, [1001, 1, 1001], 1.0)),
        Err(Error::TooManyClasses { .. })
    ));
}

#[test]
fn an_invalid_kernel_is_an_error() {
    for rows in [20, 600] {
        let data = cubes(4, [rows, 2, 2], 1.0);
        let kernels = [
            Kernel::custom(|u: Row, v: Row| u.squared_distance(v)),
            Kernel::custom(|u: Row, v: Row| u.dot(v) + u.get(0)),
            Kernel::custom(|u: Row, v: Row| (0.5 - u.squared_distance(v)).sqrt()),
            Kernel::Polynomial { gamma: 1e100, coef0: 0.0, degree: 9 },
        ];
        for (index, kernel) in kernels.into_iter().enumerate() {
            let outcome = Trainer::new(SOFT, kernel).train(&data).map(|_| ());
            assert!(
                matches!(outcome, Err(Error::InvalidKernel(_))),
                "{index} on {rows} rows: {outcome:?}"
            );
        }
    }
}

#[test]
fn rows_without_features_train_to_a_constant() {
    for (rows, kernel) in
        [(3, Kernel::Linear), (3, GAUSSIAN), (900, Kernel::Linear), (900, GAUSSIAN)]
    {
        let labels = (0..rows).map(|row| f64::from(row % 3 > 0)).collect();
        let data =
            Dataset::new(Features::dense(rows, 2, vec![0.0; 2 * rows]).unwrap(), labels).unwrap();
        let model = Trainer::new(SOFT, kernel).train(&data).unwrap();
        crate::assert_close(
            &model.decision_values(data.features()).unwrap(),
            &vec![1.0; rows],
            1e-7,
        );
    }
}

#[test]
fn a_run_can_be_stopped_limited_and_watched() {
    let (data, trainer) = (cubes(5, [3000, 3, 3], 1.0), Trainer::new(SOFT, GAUSSIAN));
    let interrupted = trainer.clone().on_progress(|_| ControlFlow::Break(())).train(&data);
    assert!(matches!(interrupted, Err(Error::Stopped { status: Status::Interrupted, .. })));
    let late = trainer.clone().time_limit(Duration::ZERO).train(&data);
    assert!(matches!(late, Err(Error::Stopped { status: Status::TimeLimit, .. })));
    let summary =
        *trainer.clone().max_iterations(1).train(&data).unwrap().machines()[0].summary().unwrap();
    assert!(!summary.converged && summary.iterations == 1 && summary.violation > 1e-3);

    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let watched = trainer.on_progress(move |progress| {
        log.lock().unwrap().push((progress.fraction, progress.solved));
        ControlFlow::Continue(())
    });
    watched.train(&data).unwrap();
    let seen = seen.lock().unwrap();
    assert!(seen.is_sorted() && seen.last() == Some(&(1.0, 3)), "{seen:?}");
}

#[test]
fn a_polynomial_that_rounding_would_swamp_is_not_returned() {
    let train = |offset: f64| {
        let points: Vec<[f64; 1]> = (0..40).map(|i| [offset + f64::from(i) / 10.0]).collect();
        let labels = (0..40).map(|i| f64::from((10..30).contains(&i))).collect();
        let data = Dataset::new(Features::from_rows(&points).unwrap(), labels).unwrap();
        let kernel = Kernel::Polynomial { gamma: 1.0, coef0: 1.0, degree: 4 };
        let model = Trainer::new(Formulation::HARD_MARGIN, kernel).train(&data)?;
        Ok(model.predict(data.features())? == data.labels())
    };
    assert!(matches!(train(3.0), Ok(true)));
    let Err(Error::Rounding { violation, kernel_value, .. }) = train(300.0) else {
        panic!("{:?}", train(300.0));
    };
    assert!(violation > Trainer::DEFAULT_TOLERANCE);
    crate::assert_close(&[kernel_value], &[(303.9_f64.powi(2) + 1.0).powi(4)], 1e-12);
}

#[test]
fn a_missing_hard_margin_has_its_true_cause() {
    let overlap = |points: &[[f64; 1]], kernel| {
        let labels = (0..points.len()).map(|row| (row % 2) as f64).collect();
        let data = Dataset::new(Features::from_rows(points).unwrap(), labels).unwrap();
        match Trainer::new(Formulation::HARD_MARGIN, kernel).train(&data) {
            Err(Error::NotSeparable(overlap)) => overlap,
            outcome => panic!("{outcome:?}"),
        }
    };
    let (flat, mut points) =
        (Kernel::Gaussian { gamma: 1e-6 }, Vec::from_iter((0..12).map(|x| [f64::from(x)])));
    let (line, curve) = (overlap(&points, Kernel::Linear), overlap(&points, flat.clone()));
    assert_eq!([line.equal_rows, line.only_to_rounding, curve.equal_rows], [false; 3]);
    assert!(curve.only_to_rounding && curve.to_string().contains("use a larger gamma"));
    // The solver's ray is never exact, so no message may say that it is.
    assert!(line.to_string().contains("to within rounding"), "{line}");
    assert!(overlap(&[[1.7e9], [1.7e9 + 1.0]], Kernel::Tanimoto).only_to_rounding);

    // Equal rows are named even where other rows give a ray too.
    points.extend([[4.0], [-0.0]]);
    for kernel in [Kernel::Linear, flat, GAUSSIAN] {
        let equal = overlap(&points, kernel);
        assert_eq!((&equal.rows[..], &equal.weights[..]), (&[0, 13][..], &[1.0; 2][..]));
        assert!(equal.equal_rows && !equal.only_to_rounding);
        assert!(equal.to_string().contains("no kernel can separate"));
    }
}

#[test]
fn a_nu_svc_reports_its_violation_in_units_of_its_margin() {
    // The margin is under 1e-6, so rounding that is not divided by it would be far under 1e-12.
    let (data, kernel) = (cubes(6, [60, 2, 2], 1.0), Kernel::Gaussian { gamma: 1e-8 });
    let trainer = Trainer::new(Formulation::NuSvc { nu: 0.71 }, kernel).tolerance(1e-14);
    let outcome = trainer.backend(svm::Backend::Decomposition).train(&data).map(drop);
    assert!(
        matches!(outcome, Err(Error::Stopped { violation, .. } | Error::Rounding { violation, .. }) if violation > 1e-12),
        "{outcome:?}"
    );
}
