//! linfa's own tools, on Karush's models.

use karush_linfa::{MultiClassSvm, Result, Svm};
use linfa::composing::{MultiClassModel, MultiTargetModel};
use linfa::prelude::*;
use ndarray::{Array1, ArrayView1};
use serde::{Serialize, de::DeserializeOwned};

use crate::data::{assert_close, quantities, three_classes, two_classes, unseen};

fn accuracy<L: linfa::Label + std::fmt::Display>(
    predicted: &Array1<L>,
    truth: &ArrayView1<L>,
) -> linfa::error::Result<f32> {
    Ok(predicted.confusion_matrix(truth)?.accuracy())
}

#[test]
fn cross_validation_scores_as_with_linfa_svm() -> Result<()> {
    let mut data = two_classes(150);
    let widths = [0.02, 2.0];
    let ours = widths.map(|eps| Svm::<_, bool>::params().gaussian_kernel(eps));
    let theirs = widths.map(|eps| linfa_svm::Svm::<_, bool>::params().gaussian_kernel(eps));
    let scores: Result<_> = data.cross_validate_single(5, &ours, accuracy);
    let expected: linfa_svm::Result<_> = data.cross_validate_single(5, &theirs, accuracy);
    let scores = scores?;
    assert_eq!(scores, expected.unwrap());
    assert!(scores[0] < scores[1] && scores[1] > 0.85, "{scores}");
    Ok(())
}

#[test]
fn cross_validation_of_regressions_and_many_classes() -> Result<()> {
    let checked = [Svm::params().c_svr(1.0, None).check()?];
    let r2 = quantities(150).cross_validate(5, &checked, |a, b| a.r2(b).map(ndarray::arr0))?;
    assert!((0.8..0.9).contains(&r2[0]), "{r2}");

    let scores: Result<_> =
        three_classes(60).cross_validate_single(4, &[MultiClassSvm::params()], accuracy);
    assert_eq!(scores?[0], 1.0);
    Ok(())
}

#[test]
fn one_against_all() -> Result<()> {
    let (train, test) = three_classes(90).split_with_ratio(0.5);
    let params = Svm::<_, Pr>::params().gaussian_kernel(10.0);
    let fits = train.one_vs_all()?.into_iter().map(|(label, data)| Ok((label, params.fit(&data)?)));
    let model: MultiClassModel<_, _> = fits.collect::<Result<_>>()?;
    assert_eq!(model.predict(&test), test.targets);
    Ok(())
}

#[test]
fn several_targets() -> Result<()> {
    let fit = |data| Svm::<f64, f64>::params().c_svr(1.0, None).fit(&data);
    let models = [fit(quantities(60))?, fit(quantities(60).map_targets(|y| 1.0 - y))?];
    let predicted = MultiTargetModel::from_iter(models).predict(&unseen());
    assert_close(&predicted.sum_axis(ndarray::Axis(1)), &[1.0; 50], 1e-6);
    Ok(())
}

#[test]
fn the_area_under_the_curve() -> Result<()> {
    let (train, test) = two_classes(300).split_with_ratio(0.5);
    let probabilities = Svm::<_, Pr>::params().fit(&train)?.predict(test.view());
    let area = probabilities.roc(&test)?.area_under_curve();
    assert!((0.93..1.0).contains(&area), "{area}");
    Ok(())
}

#[test]
fn models_survive_serde() -> Result<()> {
    fn copy<M: Serialize + DeserializeOwned + Send + Sync>(model: &M) -> M {
        serde_json::from_str(&serde_json::to_string(model).unwrap()).unwrap()
    }
    let model = Svm::<_, Pr>::params().gaussian_kernel(1.0).fit(&two_classes(60))?;
    assert_eq!(copy(&model).predict(&unseen()), model.predict(&unseen()));

    let data = three_classes(30).map_targets(usize::to_string);
    assert_eq!(copy(&MultiClassSvm::params().fit(&data)?).predict(&data), data.targets);
    Ok(())
}
