//! What a textbook shows of a linear machine between two classes: w, b and each α.

use super::chart::{self, Chart, WIDTH, rounded};
use super::dots::Dot;
use super::subject::Subject;
use crate::data::Row;
use crate::model::Machine;

/// A picture with more rows or support vectors has no room for the arrow and the multipliers.
const MOST_ROWS: usize = 100;
const MOST_VECTORS: usize = 8;
/// The arrow shows only a direction, so its length in pixels is fixed.
const LENGTH: f64 = 56.0;
const ARROW: &str = r##"fill="none" stroke="#6a3d9a" stroke-width="2.2""##;

fn linear_machine<'a>(subject: &Subject<'a>) -> Option<(&'a Machine, Row<'a>)> {
    let [machine] = subject.model.machines() else { return None };
    machine.classes().and(machine.weights()).map(|w| (machine, w))
}

pub fn are_drawn(subject: &Subject) -> bool {
    linear_machine(subject).is_some()
        && subject.data.rows() <= MOST_ROWS
        && subject.model.support_vectors().rows() <= MOST_VECTORS
}

/// w and b, in words.
pub fn values(subject: &Subject) -> Option<String> {
    let (machine, w) = linear_machine(subject)?;
    let w = w.to_dense(subject.features());
    // A value that is only rounding error is shown as zero.
    let show =
        |value: f64, scale: f64| rounded(if value.abs() < 1e-9 * scale { 0.0 } else { value }, 3);
    let scale = w.iter().map(|entry| entry.abs()).sum();
    let entries = w.iter().map(|&entry| show(entry, scale)).collect::<Vec<_>>().join(", ");
    let entries = if w.len() > 1 { format!("({entries})") } else { entries };
    let units = if subject.schema.standardisation.is_some() { " (standardised)" } else { "" };
    Some(format!("w = {entries}, b = {}{units}", show(machine.bias(), 1.0)))
}

/// Draws w as an arrow from the boundary, and writes α beside each support vector.
pub fn draw(
    subject: &Subject,
    chart: &mut Chart,
    boundaries: &[Vec<[f64; 2]>],
    [rows, vectors]: [&[Dot]; 2],
) {
    let Some((machine, w)) = linear_machine(subject) else { return };
    let pixel = |share: f64| chart.pixel([0, 1].map(|at| subject.restore(at, share * w.get(at))));
    // From the boundary to the margin is w/‖w‖².
    let (origin, margin) = (pixel(0.0), pixel(w.dot(w).recip()));
    let along = [0, 1].map(|axis| (margin[axis] - origin[axis]) / distance(origin, margin));
    if !along.iter().all(|share| share.is_finite()) {
        return;
    }
    // Labels go outside the margin, which is empty if it is hard.
    for (at, (vector, coefficient)) in machine.terms().enumerate() {
        let [dx, dy] = along.map(|share| share * coefficient.signum());
        let ([x, y], anchor) = (vectors[vector].pixel, if dx < 0.0 { "end" } else { "start" });
        // On a number line, neighbours take turns above and below.
        let above = if subject.features() == 1 { at % 2 == 0 } else { dy <= 0.0 };
        let place = [x + 8.0_f64.copysign(dx), y + if above { -9.0 } else { 18.0 }];
        chart.mark(chart::note(place, anchor, &format!("α = {}", rounded(coefficient.abs(), 3))));
    }

    let Some((first, last)) = boundaries.first().and_then(|line| line.first().zip(line.last()))
    else {
        return;
    };
    let ahead = |[x, y]: [f64; 2], forward: f64, sideways: f64| {
        [x + forward * along[0] - sideways * along[1], y + forward * along[1] + sideways * along[0]]
    };
    // The arrow starts as near the boundary's middle as the rows and the frame allow.
    let clearance = |foot: &[f64; 2]| {
        let gaps = [0.5, 1.0, 1.3].map(|share| ahead(*foot, share * LENGTH, 0.0)).map(|[x, y]| {
            let to_frame = 2.0 * x.min(WIDTH - x).min(y).min(chart.height - y);
            rows.iter().map(|row| distance(row.pixel, [x, y])).fold(to_frame, f64::min)
        });
        gaps.into_iter().fold(0.9 * LENGTH, f64::min)
    };
    let feet = [0.15, 0.85, 0.3, 0.7, 0.4, 0.6, 0.5]
        .map(|share| [0, 1].map(|axis| first[axis] + share * (last[axis] - first[axis])));
    let foot =
        feet.into_iter().max_by(|a, b| clearance(a).total_cmp(&clearance(b))).unwrap_or(*first);
    let tip = ahead(foot, LENGTH, 0.0);
    chart.mark(chart::line(&[foot, tip], ARROW));
    chart.mark(chart::line(&[ahead(tip, -9.0, 5.0), tip, ahead(tip, -9.0, -5.0)], ARROW));
    let [x, y] = ahead(tip, 12.0, 0.0);
    chart.mark(chart::note([x, y + 4.0], "middle", "w"));
    chart.key(&chart::line(&[[-11.0, 0.0], [11.0, 0.0]], ARROW), "direction of w");
}

fn distance(a: [f64; 2], b: [f64; 2]) -> f64 {
    (a[0] - b[0]).hypot(a[1] - b[1])
}
