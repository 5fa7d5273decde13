//! Measures of how well predictions match the truth. Each is NaN for no rows.

/// The share of predictions that equal the truth.
pub fn accuracy(truth: &[f64], predicted: &[f64]) -> f64 {
    mean(truth, predicted, |t, p| f64::from(t == p))
}

/// The mean of the squared errors.
pub fn mean_squared_error(truth: &[f64], predicted: &[f64]) -> f64 {
    mean(truth, predicted, |t, p| (t - p) * (t - p))
}

/// The square of the correlation between truth and prediction, which LIBSVM reports for a
/// regression. It is NaN if either is constant.
pub fn squared_correlation(truth: &[f64], predicted: &[f64]) -> f64 {
    let (t0, p0) = (mean(truth, predicted, |t, _| t), mean(truth, predicted, |_, p| p));
    let covariance = mean(truth, predicted, |t, p| (t - t0) * (p - p0));
    let variances = mean(truth, predicted, |t, _| (t - t0).powi(2))
        * mean(truth, predicted, |_, p| (p - p0).powi(2));
    covariance * covariance / variances
}

fn mean(truth: &[f64], predicted: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let terms = truth.iter().zip(predicted).map(|(&t, &p)| term(t, p));
    let count = terms.len() as f64;
    terms.sum::<f64>() / count
}
