//! The distribution of functional margins, class by class, for data of any width.

use text::count;

use super::chart::{self, Axis, COLOURS, Chart, DASHED, HEIGHT, SOLID, WIDTH};
use super::subject::Subject;
use crate::error::Error;
use crate::evaluate::Margins;
use crate::model::Kind;
use crate::train::Trainer;

const MOST_BINS: f64 = 60.0;
/// More classes than this are drawn as one.
const MOST_BANDS: usize = 10;
/// The pixels above a class's tallest bar, which hold its name.
const HEADROOM: f64 = 20.0;

/// The margins of one class's rows. Each class has a scale of its own, so that a rare one shows.
struct Band {
    label: f64,
    values: Vec<f64>,
}

pub fn draw(subject: &Subject) -> Result<String, Error> {
    let (model, margins) = (subject.model, subject.model.margins(&subject.data)?);
    let classifies = model.kind().is_classification();
    let edge = f64::from(u8::from(classifies));
    let bands = bands(subject, &margins, edge);
    let values = || bands.iter().flat_map(|band| &band.values).copied();
    if bands.is_empty() {
        return Err(Error::Unsupported("no row has a label that the model knows".into()));
    }

    let (low, high) = (values().fold(0.0, f64::min), values().fold(edge, f64::max));
    let step = chart::round_step(if low < high { (high - low) / MOST_BINS } else { 1.0 });
    let bin = |value: f64| (value / step + 1e-9).floor();
    let (first, last) = (bin(low), bin(high));
    let (measure, zones) = vocabulary(model.kind());
    let zone = |value: f64| usize::from(value >= 0.0) + usize::from(value >= edge);
    let x = Axis { title: measure.into(), low: (first - 2.0) * step, high: (last + 3.0) * step };
    let title = if bands.len() > 1 { "rows, each class to its own scale" } else { "rows" };
    let mut chart = Chart::new(x, Axis { title: title.into(), low: 0.0, high: 1.0 })?;
    chart.least_y_step = (bands.len() == 1).then_some(1.0);

    let (colours, height) = ([COLOURS[1], COLOURS[4], COLOURS[0]], HEIGHT / bands.len() as f64);
    let mut captions = Vec::new();
    for (place, band) in bands.iter().enumerate() {
        let mut bars = vec![[0_usize; 3]; MOST_BINS as usize + 2];
        band.values.iter().for_each(|&value| bars[(bin(value) - first) as usize][zone(value)] += 1);
        let tallest = bars.iter().map(|bar| bar.iter().sum::<usize>()).max().unwrap_or(1);
        let (floor, per_row) = ((place + 1) as f64 * height, (height - HEADROOM) / tallest as f64);
        chart.y.high = HEIGHT / per_row;
        for (at, bar) in bars.iter().enumerate() {
            let [left, right] =
                [at, at + 1].map(|at| chart.pixel([(first + at as f64) * step, 0.0])[0]);
            let mut top = floor;
            for (&rows, colour) in bar.iter().zip(colours).filter(|(rows, _)| **rows > 0) {
                let size = [right - left - 1.0, rows as f64 * per_row];
                top -= size[1];
                chart.mark(rectangle([left + 0.5, top], size, colour));
            }
        }
        if bands.len() > 1 {
            let under = band.values.iter().filter(|&&value| zone(value) == 0).count();
            let remark = format!("{under} of {} {}", band.values.len(), zones[0]);
            let name = subject.schema.label_name(band.label);
            captions.push(chart::caption([8.0, floor - height + 15.0], &name, &remark));
            chart.mark(chart::line(&[[0.0, floor], [WIDTH, floor]], r##"stroke="#888""##));
        }
    }
    for (at, (meaning, colour)) in
        zones.iter().zip(colours).enumerate().filter(|(_, zone)| !zone.0.is_empty())
    {
        let rows = values().filter(|&value| zone(value) == at).count();
        chart.key(&rectangle([-6.0; 2], [12.0; 2], colour), &format!("{rows} {meaning}"));
    }
    let edges = [
        (0.0, SOLID, if model.kind().is_regression() { "the tube's edge" } else { "boundary" }),
        (1.0, DASHED, "margin"),
    ];
    for (level, style, meaning) in edges.into_iter().take(1 + usize::from(classifies)) {
        let line = [0.0, chart.y.high].map(|y| chart.pixel([level, y]));
        chart.curves(&[line.into()], style, meaning);
    }
    captions.into_iter().for_each(|caption| chart.mark(caption));

    let rows = match margins.len() {
        1 => count(values().count(), "row"),
        machines => format!("{machines} machines, and a row counts in each that judges it"),
    };
    Ok(chart.finish("Distribution of margins", &format!("{}; {rows}", subject.kernel_text())))
}

fn bands(Subject { model, data, .. }: &Subject, margins: &[Margins], edge: f64) -> Vec<Band> {
    // Rows on the margin belong in the bar that starts there, though rounding leaves some just under it.
    let settle = |margin: f64| {
        if (margin - edge).abs() <= Trainer::DEFAULT_TOLERANCE { edge } else { margin }
    };
    let rows = margins.iter().flat_map(|machine| &machine.rows);
    let mut rows: Vec<_> =
        rows.map(|row| (data.labels()[row.row], settle(row.functional))).collect();
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    let pooled =
        model.kind().is_regression() || rows.chunk_by(|a, b| a.0 == b.0).count() > MOST_BANDS;
    let band = |rows: &[(f64, f64)]| Band {
        label: rows[0].0,
        values: rows.iter().map(|row| row.1).collect(),
    };
    rows.chunk_by(|a, b| pooled || a.0 == b.0).map(band).collect()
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
