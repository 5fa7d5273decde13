//! Classes on a plane or a number line, with the boundary, the margins and the support vectors.

use std::collections::{BTreeSet, HashMap};

use super::chart::{self, Axis, COLOURS, Chart, HEIGHT, WIDTH, rounded};
use super::dots::{self, Dot};
use super::field::Field;
use super::subject::Subject;
use super::weights;
use crate::data::Row;
use crate::error::Error;

/// The colour of a row that has none of the model's classes.
const NO_CLASS: &str = "#444";
/// Up to this many rows share one number line. With more, each class has a band to spread over.
const MOST_ON_ONE_LINE: usize = 20;
const BAND_HEIGHT: f64 = 70.0;
const LEAST_HEIGHT: f64 = 180.0;

/// A row or a support vector in the model's units, with the position of its class.
type Point = ([f64; 2], Option<usize>);

pub fn draw(subject: &Subject) -> Result<String, Error> {
    let Subject { model, schema, data, labelled } = subject;
    let place = |row: Row| [0, 1].map(|feature| row.get(feature));
    let class = |label| model.classes().iter().position(|class| class == label);
    let classes = data.labels().iter().map(|label| class(label).filter(|_| *labelled));
    let rows: Vec<Point> = data.features().iter().map(place).zip(classes).collect();
    let classes = model.support_classes().filter(|_| *labelled).unwrap_or_default();
    let vectors = model.support_vectors().iter().enumerate();
    let vectors: Vec<Point> =
        vectors.map(|(at, row)| (place(row), classes.get(at).copied())).collect();

    let layout = if subject.features() == 1 { number_line } else { plane };
    let (mut chart, [rows, vectors]) = layout(subject, [&rows, &vectors])?;
    for (&label, colour) in model.classes().iter().zip(COLOURS) {
        chart.key_dot(colour, &schema.label_name(label));
    }
    let field = Field::sample(subject, &chart)?;
    field.shade(&mut chart);
    let mut facts = vec![dots::draw(&mut chart, &rows, &vectors)];
    field.draw_curves(&mut chart);
    if weights::are_drawn(subject) {
        weights::draw(subject, &mut chart, &field.boundaries(), [&rows, &vectors]);
    }
    if model.classes().len() == 2 {
        facts.extend(model.margin().iter().map(|&margin| format!("margin {}", rounded(margin, 3))));
        facts.extend(weights::values(subject));
    }
    Ok(chart.finish(&format!("SVM with a {}", subject.kernel_text()), &facts.join(", ")))
}

fn plane(subject: &Subject, points: [&[Point]; 2]) -> Result<(Chart, [Vec<Dot>; 2]), Error> {
    let (mut ranges, pixels) =
        ([0, 1].map(|feature| range(subject, points, feature)), [WIDTH, HEIGHT]);
    let per_pixel = [0, 1].map(|axis| (ranges[axis][1] - ranges[axis][0]) / pixels[axis]);
    let (fine, coarse) = (per_pixel[0].min(per_pixel[1]), per_pixel[0].max(per_pixel[1]));
    // Equal scales show margins and right angles truly, which matters most for the arrow of w.
    if coarse < fine * if weights::are_drawn(subject) { 20.0 } else { 3.0 } {
        for ([low, high], pixels) in ranges.iter_mut().zip(pixels) {
            let (centre, half) = (low.midpoint(*high), coarse * pixels / 2.0);
            (*low, *high) = (centre - half, centre + half);
        }
    }
    let chart = Chart::new(subject.axis(0, ranges[0]), subject.axis(1, ranges[1]))?;
    let dot = |&([x, y], class): &Point| {
        dot(chart.pixel([subject.restore(0, x), subject.restore(1, y)]), class)
    };
    let dots = points.map(|points| points.iter().map(dot).collect());
    Ok((chart, dots))
}

fn number_line(subject: &Subject, points: [&[Point]; 2]) -> Result<(Chart, [Vec<Dot>; 2]), Error> {
    let is_banded = points[0].len() > MOST_ON_ONE_LINE;
    let band_of = |point: &Point| point.1.filter(|_| is_banded);
    let bands: BTreeSet<_> = points.into_iter().flatten().map(band_of).collect();
    let x = subject.axis(0, range(subject, points, 0));
    let mut chart = Chart::new(x, Axis::new(String::new(), [0.0, 1.0]))?;
    chart.least_y_step = None;
    chart.height = (BAND_HEIGHT * bands.len() as f64).max(LEAST_HEIGHT);
    let band_height = chart.height / bands.len() as f64;
    for y in (0..bands.len()).map(|band| (band as f64 + 0.5) * band_height) {
        chart.mark(chart::line(&[[0.0, y], [WIDTH, y]], r##"stroke="#bbb""##));
    }
    // The offset in a band depends only on the pixel's column and the dots before it there. So equal
    // rows fan out, and a support vector lands on a row.
    let dots = points.map(|points| {
        let mut earlier = HashMap::new();
        let dot = |point: &Point| {
            let x = chart.pixel([subject.restore(0, point.0[0]), 0.0])[0];
            let band = bands.range(..band_of(point)).count();
            let turn =
                earlier.entry((band, x as i64)).and_modify(|turn| *turn += 1.0).or_insert(0.0);
            let offset = (0.618_034 * *turn + 0.414_214 * x.trunc().powi(2)).fract() - 0.5;
            let offset = if is_banded { 0.75 * offset } else { 0.0 };
            dot([x, (band as f64 + 0.5 + offset) * band_height], point.1)
        };
        points.iter().map(dot).collect()
    });
    Ok((chart, dots))
}

fn range(subject: &Subject, points: [&[Point]; 2], feature: usize) -> [f64; 2] {
    let room = if weights::are_drawn(subject) { 0.25 } else { 0.06 };
    chart::range(points.into_iter().flatten().map(|point| point.0[feature]), room)
}

fn dot(pixel: [f64; 2], class: Option<usize>) -> Dot {
    Dot { pixel, colour: class.map_or(NO_CLASS, |class| COLOURS[class]) }
}
