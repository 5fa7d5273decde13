//! Kernel values in bulk agree with the definitions, however the data is stored and the work divided.

use svm::{Dataset, Features, Formulation, Kernel, Trainer};

use crate::{GAUSSIAN, SOFT, assert_close, assert_optimal, by_definition, cubes};

pub fn mapped(data: &Dataset, map: impl Fn(usize, f64) -> f64) -> Dataset {
    let (rows, columns) = (data.rows(), data.features().columns());
    let values =
        data.features().iter().flat_map(|row| row.to_dense(columns).into_iter().enumerate());
    let features =
        Features::dense(rows, columns, values.map(|(column, x)| map(column, x)).collect());
    Dataset::new(features.unwrap(), data.labels().to_vec()).unwrap()
}

/// The same rows compressed, with each column `stride` times further out.
pub fn compressed(data: &Dataset, stride: usize) -> Dataset {
    let (mut starts, mut indices, mut values) = (vec![0], Vec::new(), Vec::new());
    for row in data.features().iter() {
        indices.extend(row.nonzeros().map(|entry| (entry.0 * stride) as u32));
        values.extend(row.nonzeros().map(|entry| entry.1));
        starts.push(values.len());
    }
    let features = Features::sparse(data.features().columns() * stride, starts, indices, values);
    Dataset::new(features.unwrap(), data.labels().to_vec()).unwrap()
}

/// Data for each of the layouts: dense, sparse, 8-bit, and with huge column numbers.
pub fn layouts(seed: u64, rows: usize) -> [Dataset; 4] {
    let dense = cubes(seed, [rows, 150, 2], 1.0);
    let sparse = mapped(&dense, |_, x| if x > 0.8 { x } else { 0.0 });
    let pixels = mapped(&dense, |_, x| (60.0 * (x + 1.0)).floor() / 255.0);
    [dense, compressed(&sparse, 1), pixels, compressed(&sparse, 10_000_000)]
}

#[test]
fn every_layout_and_kernel_agrees_with_the_definition() {
    let (gamma, coef0) = (0.02, 0.5);
    let kernels = [
        Kernel::Linear,
        Kernel::Polynomial { gamma, coef0, degree: 5 },
        Kernel::Gaussian { gamma },
        Kernel::Sigmoid { gamma, coef0 },
    ];
    for (data, new) in layouts(1, 531).iter().zip(layouts(2, 70)) {
        for kernel in &kernels {
            let model = Trainer::new(SOFT, kernel.clone()).train(data).unwrap();
            let values = model.decision_values(new.features()).unwrap();
            assert_close(&values, &by_definition(&model, new.features()), 1e-8);
            for row in [0, 69] {
                let alone = new.features().select(&[row]);
                assert_eq!(model.decision_values(&alone).unwrap(), [values[row]]);
                assert_eq!(model.predict_one(alone.row(0)).unwrap(), model.decide(&values[row..]));
            }
            // These lie between the levels of 8-bit data.
            let between = vec![0.123; 150];
            let features = Features::from_rows(&[&between]).unwrap();
            let expected = by_definition(&model, &features);
            assert_close(&model.decision_values(&features).unwrap(), &expected, 1e-8);
            assert_eq!(model.predict(&features).unwrap(), [model.decide(&expected)]);
            assert!(model.margins(data).unwrap()[0].kkt.violation <= 1e-3);
        }
    }
}

#[test]
fn the_model_does_not_depend_on_the_number_of_threads() {
    let [dense, sparse, pixels, _] = layouts(3, 1300);
    let (wide, regression) =
        (Kernel::Gaussian { gamma: 0.02 }, Formulation::EpsilonSvr { c: 10.0, epsilon: 0.1 });
    for (trainer, data) in [
        (Trainer::new(SOFT, wide.clone()).cache_bytes(1 << 20), dense),
        (Trainer::new(SOFT, wide.clone()), sparse),
        (Trainer::new(Formulation::HARD_MARGIN, wide.clone()).tolerance(1e-9), pixels),
        (Trainer::new(SOFT, wide).cache_bytes(1 << 21), cubes(4, [1500, 100, 3], 1.0)),
        (Trainer::new(SOFT, GAUSSIAN).probabilities(true), cubes(5, [700, 3, 4], 1.0)),
        (Trainer::new(regression, GAUSSIAN), cubes(6, [1500, 3, 5], 1.0)),
        (Trainer::new(SOFT, Kernel::Linear), cubes(7, [10_000, 30, 2], 1.0)),
        (Trainer::new(SOFT, Kernel::Linear), cubes(8, [1500, 300, 2], 1.0)),
    ] {
        let [one, two, five] =
            [1, 2, 5].map(|threads| trainer.clone().threads(threads).train(&data).unwrap());
        assert!(
            one.machines() == two.machines() && one.machines() == five.machines(),
            "{trainer:?}"
        );
    }
}

#[test]
fn any_cache_will_do_with_or_without_shrinking() {
    let data = cubes(8, [1500, 100, 2], 1.5);
    for (bytes, shrinking) in [(0, true), (200_000, true), (2_000_000, false), (usize::MAX, true)] {
        let trainer = Trainer::new(SOFT, Kernel::Gaussian { gamma: 0.01 })
            .cache_bytes(bytes)
            .shrinking(shrinking);
        assert_optimal(&trainer.train(&data).unwrap(), &data, 1e-3);
    }
}

#[test]
fn distances_survive_large_offsets() {
    let near = mapped(&cubes(9, [600, 3, 2], 1.0), |_, x| (x * 1024.0).round() / 1024.0);
    let trainer = Trainer::new(SOFT, GAUSSIAN).tolerance(1e-8);
    let values =
        |data: &Dataset| trainer.train(data).unwrap().decision_values(data.features()).unwrap();
    let timestamps = mapped(&near, |column, x| if column == 1 { x + 1.7e9 } else { x });
    assert_close(&values(&timestamps), &values(&near), 1e-6);

    // No one centre is near both of these clusters.
    let clusters = mapped(&near, |column, x| if column == 1 && x > 0.0 { x + 1.7e9 } else { x });
    let model = trainer.train(&clusters).unwrap();
    assert_close(&values(&clusters), &by_definition(&model, clusters.features()), 1e-9);
    assert_optimal(&model, &clusters, 1e-8);
}
