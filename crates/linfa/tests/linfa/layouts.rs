//! The storage of the records, targets and weights does not change the model.

use karush_linfa::Svm;
use linfa::prelude::*;
use ndarray::{Array1, Array2, ShapeBuilder, s};

use crate::data::{two_classes, unseen};

#[test]
fn views_of_any_stride() {
    let data = two_classes(120);
    let mut by_column = Array2::zeros((120, 3).f());
    by_column.assign(&data.records);
    let weights = Array1::from_shape_fn(120, |i| 1.0 + (i % 4) as f32);
    let params = Svm::<_, bool>::params().gaussian_kernel(1.0);
    for records in [&data.records, &by_column] {
        for (down, across) in [(1, 1), (2, 1), (-1, -1), (-3, 2)] {
            let (x, y) = (records.slice(s![..;down, ..;across]), data.targets.slice(s![..;down]));
            let w = weights.clone().slice_move(s![..;down]);
            let plain = Dataset::new(Array2::from_shape_fn(x.dim(), |at| x[at]), y.to_vec().into());
            let plain: Dataset<_, _, ndarray::Ix1> = plain.with_weights(w.to_vec().into());

            let expected = params.fit(&plain).unwrap();
            let model = params.fit(&DatasetBase::new(x, y).with_weights(w)).unwrap();
            assert_eq!(model.alpha, expected.alpha);
            let values = expected.decision_values(&plain.records).unwrap();
            assert_eq!(model.decision_values(&x).unwrap(), values);
            assert_eq!(model.predict(x.row(5)), values[5] > 0.0);
        }
    }
}

#[test]
fn single_precision_is_trained_in_double() {
    let data = two_classes(60);
    let single = data.records.mapv(|v| v as f32);
    let double = Dataset::new(single.mapv(f64::from), data.targets.clone());
    let single = DatasetBase::new(single.into_shared(), data.targets);
    let single = Svm::<f32, bool>::params().gaussian_kernel(2.0).fit(&single).unwrap();
    let double = Svm::<f64, bool>::params().gaussian_kernel(2.0).fit(&double).unwrap();
    assert_eq!(single.model().machines()[0].bias(), -double.rho);
}

#[test]
fn predictions_fill_reversed_targets_and_empty_ones() {
    let model = Svm::<_, bool>::params().fit(&two_classes(60)).unwrap();
    let mut targets = Array1::default(100).slice_move(s![..;-2]);
    model.predict_inplace(&unseen(), &mut targets);
    assert_eq!(targets, model.predict(&unseen()));
    assert!(model.predict(&Array2::zeros((0, 3))).is_empty());
}
