//! A regression's predictions against the actual values.

use anyhow::Result;
use svm::io::{DataFile, ModelFile, Role};
use svm::{Machine, Scores};
use text::count;

use super::chart::{self, Axis, COLOURS, Chart, DASHED, MOST_POINTS, SOLID};
use crate::description::kernel_text;
use crate::scoring::Measures;

pub fn draw(ModelFile { model, schema, .. }: &ModelFile, file: &DataFile) -> Result<String> {
    let (actual, predicted) = (file.data.labels(), model.predict(file.data.features())?);
    let values = || actual.iter().chain(&predicted).copied();
    let (low, high) =
        (values().fold(f64::INFINITY, f64::min), values().fold(f64::NEG_INFINITY, f64::max));
    let room = if low < high { 0.04 * (high - low) } else { low.abs().max(1.0) };
    let (low, high) = (low - room, high + room);

    let column = schema.columns.iter().find(|column| column.role == Role::Label);
    let target = column.and_then(|column| column.name.as_deref()).unwrap_or("value");
    let [x, y] =
        ["actual", "predicted"].map(|which| Axis { title: format!("{which} {target}"), low, high });
    let mut chart = Chart::new(x, y)?;

    let fill = format!(r#"fill="{}" fill-opacity="0.5""#, COLOURS[0]);
    let stride = actual.len().div_ceil(MOST_POINTS);
    for (&x, &y) in actual.iter().zip(&predicted).step_by(stride) {
        chart.mark(chart::circle(chart.pixel([x, y]), 3.2, &fill));
    }
    chart.key(&chart::circle([0.0; 2], 4.0, &fill), &count(actual.len(), "row"));
    let mut diagonal = |offsets: &[f64], style: &str, meaning: &str| {
        for offset in offsets {
            chart.mark(chart::line(&[low, high].map(|x| chart.pixel([x, x + offset])), style));
        }
        chart.key_line(style, meaning);
    };
    diagonal(&[0.0], SOLID, "no error");
    let tube = model.machines().first().and_then(Machine::penalty).map(|penalty| penalty.tube);
    if let Some(tube) = tube.filter(|&tube| tube > 0.0) {
        diagonal(&[tube, -tube], DASHED, "the tube, ±ε");
    }

    let scores =
        Measures::new(&Scores::new(model, &file.data, &predicted, &[])?, schema).to_string();
    let mut facts = vec![kernel_text(model.kernel()), scores.trim_end().to_owned()];
    facts.extend((stride > 1).then(|| format!("one row in {stride} is drawn")));
    Ok(chart.finish("Predicted against actual", &facts.join("; ")))
}
