//! A regression with its tube: as a curve over one feature, or as predicted against actual values.

use super::chart::{self, Axis, COLOURS, Chart, DASHED, SOLID, rounded};
use super::dots::{self, Dot};
use super::subject::Subject;
use crate::error::Error;
use crate::evaluate::{Metric, Scores};
use crate::model::Machine;

/// The curve is drawn in this many straight pieces.
const PIECES: u32 = 280;

pub fn draw_curve(subject: &Subject) -> Result<String, Error> {
    let Subject { model, data, .. } = subject;
    let values = || data.features().iter().map(|row| row.get(0));
    let x = subject.axis(0, chart::range(values(), 0.04));
    let places: Vec<_> = (0..=PIECES).map(|at| x.at(f64::from(at) / f64::from(PIECES))).collect();
    let curve: Vec<_> =
        places.iter().zip(subject.evaluate(places.clone())?).map(|(&x, f)| [x, f]).collect();

    let (predicted, tube) = (model.predict(data.features())?, tube(subject));
    let edges = predicted.iter().flat_map(|f| [f - tube, f + tube]);
    let range = chart::range(edges.chain(data.labels().iter().copied()), 0.06);
    let mut chart = Chart::new(x, Axis::new(subject.target_name().into(), range))?;

    let rows = dots_at(&chart, values().map(|x| subject.restore(0, x)), data.labels());
    let margins = model.margins(data)?;
    let vectors = margins.iter().flat_map(|machine| &machine.rows).filter(|row| row.alpha != 0.0);
    let vectors: Vec<_> = vectors.map(|vector| rows[vector.row]).collect();
    let counts = draw_fit(&mut chart, [&rows, &vectors], &curve, tube, "prediction f(x)");
    let facts = format!("{counts}; {}", scores(subject, &predicted)?);
    Ok(chart.finish(&format!("Regression with a {}", subject.kernel_text()), &facts))
}

pub fn draw_predictions(subject: &Subject) -> Result<String, Error> {
    let (actual, predicted) =
        (subject.data.labels(), subject.model.predict(subject.data.features())?);
    let range = chart::range(actual.iter().chain(&predicted).copied(), 0.04);
    let axis = |which| Axis::new(format!("{which} {}", subject.target_name()), range);
    let mut chart = Chart::new(axis("actual"), axis("predicted"))?;

    let rows = dots_at(&chart, actual.iter().copied(), &predicted);
    let counts =
        draw_fit(&mut chart, [&rows, &[]], &range.map(|end| [end; 2]), tube(subject), "no error");
    let facts = format!("{}; {counts}; {}", subject.kernel_text(), scores(subject, &predicted)?);
    Ok(chart.finish("Predicted against actual", &facts))
}

/// Draws the dots, and over them a curve with a tube around it. It returns the dots' counts in words.
fn draw_fit(
    chart: &mut Chart,
    [rows, vectors]: [&[Dot]; 2],
    curve: &[[f64; 2]],
    tube: f64,
    meaning: &str,
) -> String {
    let shifted =
        |by: f64| curve.iter().map(|&[x, y]| chart.pixel([x, y + by])).collect::<Vec<_>>();
    let [middle, upper, mut lower] = [0.0, tube, -tube].map(shifted);
    lower.reverse();
    let edges = [upper, lower];
    if tube > 0.0 {
        chart.mark(chart::line(
            &edges.concat(),
            &format!(r#"fill="{}" opacity="0.15""#, COLOURS[4]),
        ));
    }
    let counts = dots::draw(chart, rows, vectors);
    chart.curves(&[middle], SOLID, meaning);
    if tube > 0.0 {
        chart.curves(&edges, DASHED, &format!("tube, ε = {}", rounded(tube, 3)));
    }
    counts
}

/// ε, or zero if the model's file did not record it.
fn tube(subject: &Subject) -> f64 {
    subject.model.machines().first().and_then(Machine::penalty).map_or(0.0, |penalty| penalty.tube)
}

fn dots_at(chart: &Chart, x: impl Iterator<Item = f64>, y: &[f64]) -> Vec<Dot> {
    x.zip(y).map(|(x, &y)| Dot { pixel: chart.pixel([x, y]), colour: COLOURS[0] }).collect()
}

fn scores(subject: &Subject, predicted: &[f64]) -> Result<String, Error> {
    let scores = Scores::new(subject.model, &subject.data, predicted, &[])?;
    let named = [("R²", Metric::R2), ("RMSE", Metric::Rmse), ("MAE", Metric::Mae)]
        .map(|(name, metric)| Some(format!("{name} {}", rounded(scores.get(metric)?, 4))));
    Ok(named.into_iter().flatten().collect::<Vec<_>>().join(", "))
}
