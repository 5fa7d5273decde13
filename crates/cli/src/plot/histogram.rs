//! The distribution of functional margins, for data of any width.

use anyhow::{Result, ensure};
use svm::{Kind, Margins, Model, Trainer};

use super::chart::{self, Axis, COLOURS, Chart, DASHED, SOLID};
use crate::description::kernel_text;
use crate::layout::count;

const MOST_BINS: f64 = 60.0;

pub fn draw(model: &Model, margins: &[Margins]) -> Result<String> {
    let classifies = model.kind().is_classification();
    // Rows on the margin belong in the bar that starts there, though rounding leaves some just under it.
    let edge = f64::from(u8::from(classifies));
    let settle = |margin: f64| {
        if (margin - edge).abs() <= Trainer::DEFAULT_TOLERANCE { edge } else { margin }
    };
    let values: Vec<_> = margins
        .iter()
        .flat_map(|machine| &machine.rows)
        .map(|row| settle(row.functional))
        .collect();
    ensure!(!values.is_empty(), "no row has a label that the model knows");

    let (low, high) = values
        .iter()
        .fold((0.0_f64, edge), |(low, high), &value| (low.min(value), high.max(value)));
    let step = chart::round_step(if low < high { (high - low) / MOST_BINS } else { 1.0 });
    let bin = |value: f64| (value / step + 1e-9).floor();
    let (first, last) = (bin(low), bin(high));
    let (measure, zones) = vocabulary(model.kind());
    let zone = |value: f64| usize::from(value >= 0.0) + usize::from(value >= edge);
    let mut counts = vec![[0_usize; 3]; MOST_BINS as usize + 2];
    let tallest = values.len() as f64;
    let x = Axis { title: measure.into(), low: (first - 2.0) * step, high: (last + 3.0) * step };
    let mut chart = Chart::new(x, Axis { title: "rows".into(), low: 0.0, high: tallest })?;
    values.iter().for_each(|&value| counts[(bin(value) - first) as usize][zone(value)] += 1);
    chart.y.high =
        1.06 * counts.iter().map(|bar| bar.iter().sum::<usize>()).max().unwrap_or(1) as f64;
    chart.least_y_step = 1.0;

    let colours = [COLOURS[1], COLOURS[4], COLOURS[0]];
    for (at, bar) in counts.iter().enumerate() {
        let (start, mut base) = ((first + at as f64) * step, 0.0);
        for (&rows, colour) in bar.iter().zip(colours).filter(|(rows, _)| **rows > 0) {
            let ([left, bottom], [right, top]) =
                (chart.pixel([start, base]), chart.pixel([start + step, base + rows as f64]));
            chart.mark(rectangle([left + 0.5, top], [right - left - 1.0, bottom - top], colour));
            base += rows as f64;
        }
    }
    for (at, (meaning, colour)) in
        zones.iter().zip(colours).enumerate().filter(|(_, zone)| !zone.0.is_empty())
    {
        let rows: usize = counts.iter().map(|bar| bar[at]).sum();
        chart.key(&rectangle([-6.0; 2], [12.0; 2], colour), &format!("{rows} {meaning}"));
    }
    let edges = [
        (0.0, SOLID, if model.kind().is_regression() { "the tube's edge" } else { "boundary" }),
        (1.0, DASHED, "margin"),
    ];
    for (level, style, meaning) in edges.into_iter().take(1 + usize::from(classifies)) {
        chart.mark(chart::line(&[0.0, chart.y.high].map(|y| chart.pixel([level, y])), style));
        chart.key_line(style, meaning);
    }

    let rows = match margins.len() {
        1 => count(values.len(), "row"),
        pairs => format!("each row is counted against every other class, in {pairs} pairs"),
    };
    Ok(chart.finish("Distribution of margins", &format!("{}; {rows}", kernel_text(model.kernel()))))
}

/// What the margin measures, and the names of its ranges: under 0, from 0 to 1 for a classifier, and above.
fn vocabulary(kind: Kind) -> (&'static str, [&'static str; 3]) {
    match kind {
        Kind::OneClass => ("decision value f(x)", ["outliers", "", "normal"]),
        _ if kind.is_regression() => {
            ("ε − |y − f(x)|", ["outside the tube", "", "inside the tube"])
        }
        _ => ("functional margin y·f(x)", ["misclassified", "in the margin", "on or beyond it"]),
    }
}

fn rectangle([x, y]: [f64; 2], [width, height]: [f64; 2], colour: &str) -> String {
    format!(
        r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" fill="{colour}"/>"#
    )
}
