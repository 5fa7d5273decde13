//! Rows and support vectors, with marks that suit their number.

use std::collections::HashSet;

use text::count;

use super::chart::{self, Chart};

/// Beyond this, only a sample of the rows is drawn.
const MOST_ROWS: usize = 5000;
/// Beyond this, dots shrink and become translucent.
const FEW_ROWS: usize = 300;
/// Rings shrink beyond the first number. Beyond the second they would merge, so the support vectors
/// are instead the only dots in full colour.
const FEW_RINGS: usize = 40;
const MOST_RINGS: usize = 150;
/// Many dots are drawn in this many layers of each colour, so that no class covers the others.
const LAYERS: usize = 8;

#[derive(Clone, Copy)]
pub struct Dot {
    pub pixel: [f64; 2],
    pub colour: &'static str,
}

/// Draws the dots, adds the support vectors to the legend, and returns their counts in words.
pub fn draw(chart: &mut Chart, rows: &[Dot], vectors: &[Dot]) -> String {
    let most = rows.len().max(vectors.len());
    let share = (MOST_ROWS as f64 / most as f64).min(1.0);
    let radius = (3.6 * (FEW_ROWS as f64 / most as f64).cbrt()).clamp(1.7, 3.6);
    let is_crowded = most > FEW_ROWS;
    chart.is_crowded = is_crowded;
    let mut scatter = |dots: &[Dot], opacity: f64| {
        let style = format!(r#"stroke-width="{:.1}" stroke-opacity="{opacity}""#, 2.0 * radius);
        chart.mark(format!(
            "<g stroke-linecap=\"round\" {style}>\n{}</g>",
            paths(dots, share, is_crowded)
        ));
    };
    if vectors.len() > MOST_RINGS {
        let key = |dot: &Dot| (dot.pixel.map(f64::to_bits), dot.colour);
        let taken: HashSet<_> = vectors.iter().map(key).collect();
        scatter(
            &Vec::from_iter(rows.iter().copied().filter(|row| !taken.contains(&key(row)))),
            0.22,
        );
        scatter(vectors, 0.9);
        chart.key_dot("#444", "support vector");
        chart.key_dot("#ccc", "other row");
    } else {
        scatter(rows, if is_crowded { 0.6 } else { 0.9 });
        let size = (FEW_RINGS as f64 / vectors.len() as f64).cbrt().min(1.0);
        let ring = format!(r##"fill="none" stroke="#222" stroke-width="{:.1}""##, 1.1 * size);
        for vector in vectors {
            chart.mark(chart::circle(vector.pixel, radius + 3.4 * size, &ring));
        }
        if !vectors.is_empty() {
            chart.key(&chart::circle([0.0; 2], 7.0, &ring), "support vector");
        }
    }
    let mut facts = count(rows.len(), "row");
    if share < 1.0 {
        facts += &format!(" ({}% drawn)", text::significant(100.0 * share, 2));
    }
    if !vectors.is_empty() {
        facts += &format!(", {}", count(vectors.len(), "support vector"));
    }
    facts
}

/// An even `share` of each colour's dots. Each is a line of no length with round ends, which takes a
/// quarter of a circle's bytes.
fn paths(dots: &[Dot], share: f64, is_crowded: bool) -> String {
    let (layers, decimals) = if is_crowded { (LAYERS, 0) } else { (1, 1) };
    let mut dots = dots.to_vec();
    dots.sort_by_key(|dot| dot.colour);
    let mut paths = String::new();
    for layer in 0..layers {
        for same in dots.chunk_by(|a, b| a.colour == b.colour) {
            let drawn = (share * same.len() as f64).ceil() as usize;
            let chosen =
                (layer..drawn).step_by(layers).map(|at| same[at * same.len() / drawn].pixel);
            let path: String =
                chosen.map(|[x, y]| format!("M{x:.decimals$} {y:.decimals$}h0")).collect();
            if !path.is_empty() {
                paths += &format!("<path stroke=\"{}\" d=\"{path}\"/>\n", same[0].colour);
            }
        }
    }
    paths
}
