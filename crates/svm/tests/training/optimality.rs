//! Models meet the KKT conditions, and equivalent problems have the same answer.

use proptest::prelude::*;
use qp::{Hessian, Matrix, Problem, Settings};
use svm::{
    Backend, ClassWeights, Dataset, Error, Features, Formulation, Kernel, Machine, Model, Row,
    Trainer,
};

use crate::{
    FORMULATIONS, GAUSSIAN, SOFT, assert_close, assert_optimal, cubes, seeded, select, uniform,
};

const KERNELS: [Kernel; 3] =
    [Kernel::Linear, Kernel::Polynomial { gamma: 0.3, coef0: 1.0, degree: 3 }, GAUSSIAN];

fn values(trainer: &Trainer, data: &Dataset, on: &Dataset) -> Vec<f64> {
    trainer.train(data).unwrap().decision_values(on.features()).unwrap()
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_machine_meets_the_kkt_conditions(
        seed: u64, rows in 30..120_usize, columns in 1..6_usize, classes in 2..4_usize,
        formulation in 0..5_usize, kernel in 0..3_usize, backend in 0..4_usize,
    ) {
        let mut noise = uniform(!seed);
        let weights = (0..rows).map(|_| 1.0 + 0.2 * noise()).collect();
        let data = cubes(seed, [rows, columns, classes], 1.2).with_weights(weights).unwrap();
        let trainer = Trainer::new(FORMULATIONS[formulation], KERNELS[kernel].clone());
        match trainer.backend(Backend::ALL[backend]).tolerance(1e-8).train(&data) {
            Err(Error::NoMargin { .. }) => prop_assume!(false),
            model => assert_optimal(&model.unwrap(), &data, 1e-6),
        }
    }

    #[test]
    fn the_dual_gives_the_answer_of_the_primal(seed: u64, rows in 4..60_usize, columns in 1..6_usize) {
        let data = cubes(seed, [rows, columns, 2], 2.1);
        let constraint = |(x, label): (Row, &f64)| {
            let y = 2.0 * label - 1.0;
            x.to_dense(columns).into_iter().chain([1.0]).map(move |x| y * x)
        };
        let a: Vec<f64> = data.features().iter().zip(data.labels()).flat_map(constraint).collect();
        let primal = Problem::builder(Hessian::diagonal(&[vec![1.0; columns], vec![0.0]].concat()), &vec![0.0; columns + 1])
            .at_least(Matrix::from_row_major(rows, columns + 1, a).unwrap(), &vec![1.0; rows]);
        let primal = primal.build().unwrap().solve(&Settings::default()).unwrap();

        let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&data).unwrap();
        let machine = &model.machines()[0];
        assert_close(&[machine.weights().unwrap().to_dense(columns), vec![machine.bias()]].concat(), &primal.x, 1e-7);
        assert_close(&[-machine.summary().unwrap().objective], &[primal.objective], 1e-7);
    }

    #[test]
    fn a_weight_is_a_number_of_copies(seed: u64, formulation in 0..5_usize, kernel in 0..3_usize) {
        let (data, copies) = (cubes(seed, [30, 3, 2], 1.5), |row: usize| row / 2 % 4);
        let repeated = select(&data, &Vec::from_iter((0..30).flat_map(|row| vec![row; copies(row)])));
        let weighted = data.clone().with_weights((0..30).map(|row| copies(row) as f64).collect()).unwrap();
        let trainer = Trainer::new(FORMULATIONS[formulation], KERNELS[kernel].clone());
        assert_close(&values(&trainer, &weighted, &data), &values(&trainer, &repeated, &data), 1e-7);
    }
}

#[test]
fn large_problems_meet_the_tolerance_in_double_precision() {
    let data = cubes(1, [1500, 4, 2], 1.0);
    for (formulation, tolerance) in FORMULATIONS.into_iter().flat_map(|f| [(f, 1e-3), (f, 1e-8)]) {
        let model = Trainer::new(formulation, GAUSSIAN).tolerance(tolerance).train(&data).unwrap();
        assert_eq!(model.machines()[0].summary().unwrap().backend, Backend::Decomposition);
        assert_optimal(&model, &data, tolerance);
    }
}

#[test]
fn a_tall_linear_machine_is_exact_and_sparse_whatever_the_scales() {
    let plain = cubes(2, [20_000, 4, 2], 1.6);
    let stretch = |x: Row| [1e3 * x.get(0) + 1e5, 1e-2 * x.get(1), 1e4 * x.get(2), x.get(3)];
    let features =
        Features::from_rows(&Vec::from_iter(plain.features().iter().map(stretch))).unwrap();
    let data = Dataset::new(features, plain.labels().to_vec()).unwrap();
    let model = Trainer::new(Formulation::CSvc { c: 100.0 }, Kernel::Linear).train(&data).unwrap();
    assert_optimal(&model, &data, 1e-7);
    assert!(model.margins(&data).unwrap()[0].kkt.free <= 5);
}

#[test]
fn a_large_hard_margin_is_found_or_refuted() {
    for kernel in KERNELS {
        let (trainer, apart) =
            (Trainer::new(Formulation::HARD_MARGIN, kernel.clone()), cubes(3, [3000, 3, 2], 2.01));
        assert_optimal(&trainer.train(&apart).unwrap(), &apart, 1e-3);

        // The last row is the first again, with the other label.
        let features = apart.features().select(&Vec::from_iter((0..3000).map(|row| row % 2999)));
        let data = Dataset::new(features, apart.labels().to_vec()).unwrap();
        let Err(Error::NotSeparable(overlap)) = trainer.train(&data) else {
            panic!("{kernel:?} separates")
        };
        let terms =
            || {
                overlap.rows.iter().zip(&overlap.weights).map(|(&row, w)| {
                    (data.features().row(row), w * (2.0 * data.labels()[row] - 1.0))
                })
            };
        let squared_distance: f64 = terms()
            .map(|(u, a)| terms().map(|(v, b)| a * b * kernel.value(u, v)).sum::<f64>())
            .sum();
        assert_close(
            &[squared_distance, terms().map(|term| term.1).sum(), overlap.weights.iter().sum()],
            &[0.0, 0.0, 2.0],
            1e-9,
        );
    }
}

#[test]
fn a_thin_margin_among_many_rows_is_not_mistaken_for_none() {
    // The first feature alone separates, and the closest rows on it are 2·gap apart.
    for gap in [1e-2, 1e-4, 1e-6] {
        let mut noise = uniform(8);
        let labels = Vec::from_iter((0..1000).map(|row| f64::from(1 - 2 * (row % 2))));
        let mut values =
            Vec::from_iter(labels.iter().flat_map(|y| [y * (gap + noise().abs()), noise()]));
        values[..8].copy_from_slice(&[gap, 1.0, -gap, 1.0, gap, -1.0, -gap, -1.0]);
        let data = Dataset::new(Features::dense(1000, 2, values).unwrap(), labels).unwrap();
        let model = Trainer::new(Formulation::HARD_MARGIN, Kernel::Linear).train(&data).unwrap();
        let on_axis = Features::dense(2, 2, vec![gap, 0.0, -gap, 0.5]).unwrap();
        let f = model.decision_values(&on_axis).unwrap();
        assert_close(&[f[0].abs(), f[0] + f[1]], &[1.0, 0.0], 1e-6);
    }
}

#[test]
fn a_sigmoid_kernel_reaches_a_stationary_point_and_says_so() {
    for rows in [100, 900] {
        let data = cubes(4, [rows, 3, 2], 1.0);
        let model =
            Trainer::new(SOFT, Kernel::Sigmoid { gamma: 0.5, coef0: -1.0 }).train(&data).unwrap();
        assert!(!model.machines()[0].summary().unwrap().convex);
        assert!(model.margins(&data).unwrap()[0].kkt.violation <= 1e-3);
    }
}

#[test]
fn precomputed_and_custom_kernels_give_the_model_of_the_kernel_that_they_copy() {
    for rows in [60, 1000] {
        let data = cubes(5, [rows, 2, 3], 1.5);
        let trainer = |kernel| Trainer::new(SOFT, kernel).tolerance(1e-9);
        let expected = values(&trainer(GAUSSIAN), &data, &data);
        let custom = Kernel::custom(|u: Row, v: Row| GAUSSIAN.value(u, v));
        assert_close(&values(&trainer(custom), &data, &data), &expected, 1e-6);

        let points = data.features();
        let matrix =
            points.iter().flat_map(|u| points.iter().map(move |v| GAUSSIAN.value(u, v))).collect();
        let table =
            Dataset::new(Features::dense(rows, rows, matrix).unwrap(), data.labels().to_vec())
                .unwrap();
        let model = trainer(Kernel::Precomputed).train(&table).unwrap();
        assert_close(&model.decision_values(table.features()).unwrap(), &expected, 1e-6);
        assert_optimal(&model, &table, 1e-7);
    }
}

#[test]
fn class_weights_are_row_weights() {
    // Twenty rows of class 0 and ten of class 1.
    let data =
        select(&cubes(6, [40, 2, 2], 1.0), &Vec::from_iter((0..40).filter(|row| row % 4 != 1)));
    let weighted = data
        .clone()
        .with_weights(data.labels().iter().map(|label| 0.75 + 0.75 * label).collect())
        .unwrap();
    let trainer = Trainer::new(SOFT, GAUSSIAN);
    for weights in
        [ClassWeights::Balanced, ClassWeights::Given(vec![(0.0, 0.75), (1.0, 1.5), (7.0, 3.0)])]
    {
        let model = trainer.clone().class_weights(weights).train(&data).unwrap();
        assert_close(
            &model.decision_values(data.features()).unwrap(),
            &values(&trainer, &weighted, &data),
            1e-8,
        );
        assert_optimal(&model, &data, 1e-8);
    }
}

#[test]
fn nu_lies_between_the_shares_of_bounded_and_of_all_support_vectors() {
    let data = cubes(7, [200, 3, 2], 1.0);
    for (formulation, nu) in
        [(FORMULATIONS[1], 0.7), (FORMULATIONS[2], 0.3), (FORMULATIONS[4], 0.4)]
    {
        let kkt = Trainer::new(formulation, GAUSSIAN).train(&data).unwrap().margins(&data).unwrap()
            [0]
        .kkt;
        assert!(
            kkt.at_bound as f64 <= 200.0 * nu && 200.0 * nu <= (kkt.at_bound + kkt.free) as f64,
            "{kkt:?}"
        );
    }
}

#[test]
fn the_report_needs_only_coefficients_and_exposes_a_wrong_model() {
    let once = cubes(8, [50, 2, 2], 1.0);
    let data = select(&once, &Vec::from_iter((0..70).map(|row| row % 50)));
    for formulation in FORMULATIONS {
        let trained = Trainer::new(formulation, GAUSSIAN).train(&data).unwrap();
        let bare = |shift: f64| {
            let old = &trained.machines()[0];
            let machine = Machine::new(
                old.support().to_vec(),
                old.coefficients().to_vec(),
                old.bias() + shift,
            );
            let machine = old
                .classes()
                .into_iter()
                .fold(machine, |machine, [a, b]| machine.with_classes(a, b));
            let builder =
                Model::builder(trained.kind(), GAUSSIAN, trained.support_vectors().clone());
            builder.classes(trained.classes().to_vec()).machine(machine).build().unwrap()
        };
        assert_optimal(&bare(0.0), &data, 1e-7);
        assert_close(&bare(0.0).margin(), &trained.margin(), 1e-7);
        assert!(bare(0.05).margins(&data).unwrap()[0].kkt.violation > 0.04);
        assert_eq!(
            trained.margins(&cubes(9, [50, 2, 2], 1.0)).unwrap()[0].kkt.unmatched,
            trained.support_vectors().rows()
        );
    }
}

/// Two classes that the first feature tells apart, beside a timestamp and columns of noise.
fn with_timestamps(rows: usize, columns: usize) -> Dataset {
    let mut noise = uniform(5);
    let labels = Vec::from_iter((0..rows).map(|row| [1.0, -1.0][row % 2]));
    let cell = |at: usize| match at % columns {
        0 => labels[at / columns],
        1 => 1.7e9 + 1.5e7 * noise(),
        _ => 0.1 * noise(),
    };
    let values = (0..rows * columns).map(cell).collect();
    Dataset::new(Features::dense(rows, columns, values).unwrap(), labels).unwrap()
}

#[test]
fn a_timestamp_hides_no_linear_margin() {
    let kinds =
        [Formulation::HARD_MARGIN, Formulation::CSvc { c: 1.0 }, Formulation::NuSvc { nu: 0.5 }];
    for (columns, formulation) in [(2, 0), (2, 1), (2, 2), (140, 0), (140, 1)] {
        let data = with_timestamps(300, columns);
        let f = values(&Trainer::new(kinds[formulation], Kernel::Linear), &data, &data);
        assert_close(&f, data.labels(), 1e-5);
    }
}

#[test]
fn without_a_free_support_vector_b_is_the_middle_of_its_interval() {
    for seed in 0..200 {
        let data = cubes(seed, [2 * (2 + seed as usize % 30), 4, 2], 0.5);
        let trainer = Trainer::new(Formulation::CSvc { c: 0.01 }, Kernel::Gaussian { gamma: 0.03 });
        for backend in [Backend::ActiveSet, Backend::InteriorPoint] {
            // Every α is C, so b may rise until a positive row has f = 1, and fall likewise.
            let f = values(&trainer.clone().backend(backend), &data, &data);
            let most = f.iter().skip(1).step_by(2).fold(f64::MIN, |most, &f| most.max(f));
            let least = f.iter().step_by(2).fold(f64::MAX, |least, &f| least.min(f));
            assert_close(&[most + least], &[0.0], 1e-7);
        }
    }
}

#[test]
fn a_polynomial_one_class_machine_takes_large_values() {
    let rows = cubes(2, [500, 2, 1], 0.0)
        .features()
        .iter()
        .map(|x| [200.0 + 90.0 * x.get(0), 100.0 + 50.0 * x.get(1)])
        .collect::<Vec<_>>();
    let data = Dataset::unlabelled(Features::from_rows(&rows).unwrap());
    let kernel = Kernel::Polynomial { gamma: 0.5, coef0: 0.0, degree: 4 };
    let f = values(&Trainer::new(Formulation::OneClass { nu: 0.3 }, kernel), &data, &data);
    assert!((145..=150).contains(&f.iter().filter(|&&f| f < 0.0).count()));
}
