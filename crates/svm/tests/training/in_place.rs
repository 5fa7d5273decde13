//! Features that stay in the caller's memory.

use std::sync::Arc;

use svm::{Dataset, Error, Features, Kernel, Multiclass, Trainer};

use crate::{GAUSSIAN, SOFT, assert_close, cubes};

fn values(features: &Features) -> Vec<f64> {
    features.iter().flat_map(|row| row.to_dense(features.columns())).collect()
}

/// The same values, as dense and as compressed rows.
fn in_place(values: &Arc<Vec<f64>>, columns: usize) -> [Features; 2] {
    let rows = values.len() / columns;
    let indices = Arc::new(Vec::from_iter((0..values.len()).map(|at| (at % columns) as u32)));
    let starts = (0..=rows).map(|row| row * columns).collect();
    [
        Features::dense_in_place(rows, columns, values.clone()),
        Features::sparse_in_place(columns, starts, indices, values.clone()),
    ]
    .map(Result::unwrap)
}

#[test]
fn it_predicts_by_the_definition_and_no_model_keeps_the_memory() {
    for (columns, classes) in [(1, 2), (7, 2), (21, 3), (8, 11)] {
        let data = cubes(1, [203, columns, classes], 1.0);
        let shared = Arc::new(values(data.features()));
        let trainer = Trainer::new(SOFT, Kernel::Linear).multiclass(Multiclass::OneAgainstRest);
        let models = in_place(&shared, columns).map(|features| {
            let model = trainer
                .train(&Dataset::new(features.clone(), data.labels().to_vec()).unwrap())
                .unwrap();
            let found = model.decision_values(&features).unwrap();
            let f =
                |x| model.machines().iter().map(move |m| m.weights().unwrap().dot(x) + m.bias());
            assert_close(&found, &Vec::from_iter(features.iter().flat_map(f)), 1e-13);
            let last = model.decision_values(&features.select(&[202])).unwrap();
            assert!(found.ends_with(&last));
            model
        });
        assert_eq!((Arc::strong_count(&shared), models.len()), (1, 2));
    }
}

#[test]
fn a_value_that_is_not_finite_is_named_even_where_its_weight_is_zero() {
    let mut clean = values(cubes(2, [100, 3, 3], 1.0).features());
    clean.iter_mut().skip(2).step_by(3).for_each(|x| *x = 0.0);
    for (classes, kernel) in [(2, Kernel::Linear), (3, Kernel::Linear), (2, GAUSSIAN)] {
        let labels = Vec::from_iter((0..100).map(|row| f64::from(row % classes)));
        let data = |features| Dataset::new(features, labels.clone()).unwrap();
        let trainer = Trainer::new(SOFT, kernel);
        let model = trainer.train(&data(Features::dense(100, 3, clean.clone()).unwrap())).unwrap();
        for bad in [f64::NAN, f64::INFINITY] {
            let mut values = clean.clone();
            values[3 * 77 + 2] = bad;
            for features in in_place(&Arc::new(values), 3) {
                let is_named = |error| matches!(error, Some(Error::Value { row: 77, cause }) if cause.contains("column 2"));
                assert!(is_named(model.predict(&features).err()));
                assert!(is_named(trainer.train(&data(features.clone())).err()));
                assert!(is_named(trainer.cross_validate(&data(features), 3).err()));
            }
        }
    }
}

#[test]
fn indices_out_of_order_are_found_beside_empty_rows() {
    let sparse = |indices: [u32; 4]| {
        Features::sparse(5, vec![0, 0, 2, 2, 4], indices.to_vec(), vec![1.0; 4])
    };
    assert!(sparse([1, 4, 0, 4]).is_ok() && sparse([0, 1, 2, 3]).is_ok());
    for (indices, row) in [([1, 1, 2, 3], 1), ([0, 1, 3, 2], 3), ([0, 5, 0, 1], 1)] {
        assert!(matches!(sparse(indices), Err(Error::Value { row: found, .. }) if found == row));
    }
}
