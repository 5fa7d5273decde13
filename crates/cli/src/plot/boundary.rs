//! Data of two features, with the boundary, the margins and the support vectors.

use anyhow::Result;
use svm::io::{DataFile, ModelFile};
use svm::{Features, Kernel, Kind, Model, Row};
use text::count;

use super::chart::{self, Axis, COLOURS, Chart, DASHED, HEIGHT, MOST_POINTS, SOLID, WIDTH};
use super::contour::{self, Node};
use crate::description::kernel_text;
use crate::layout::significant;

/// The pixels between the points at which the model is evaluated.
const STEP: f64 = 2.5;
const LATTICE: Node = [(WIDTH / STEP) as usize + 1, (HEIGHT / STEP) as usize + 1];
const RING: &str = r##"fill="none" stroke="#222" stroke-width="1.1""##;

pub fn suits(model: &Model, data: &DataFile) -> bool {
    data.data.features().columns() == 2
        && !model.kind().is_regression()
        && !matches!(model.kernel(), Kernel::Precomputed)
        && model.classes().len() <= COLOURS.len()
}

pub fn draw(file: &ModelFile, data: &DataFile) -> Result<String> {
    let ModelFile { model, schema, .. } = file;
    let restore = |feature, value| {
        schema.standardisation.as_ref().map_or(value, |scaling| scaling.restore(feature, value))
    };
    let point = |row: Row| [0, 1].map(|feature| restore(feature, row.get(feature)));
    let points: Vec<_> = data.data.features().iter().map(point).collect();
    let vectors: Vec<_> = model.support_vectors().iter().map(point).collect();
    let [x, y] = axes(&[&points[..], &vectors[..]].concat(), file);
    let mut chart = Chart::new(x, y)?;

    let field = Field::sample(file, &chart)?;
    field.shade(&mut chart);
    field.draw_curves(&mut chart);

    let fill = |class: Option<usize>| {
        format!(
            r#"fill="{}" stroke="white" stroke-width="0.6""#,
            class.map_or("#222", |class| COLOURS[class])
        )
    };
    let stride = points.len().div_ceil(MOST_POINTS);
    for (&point, label) in points.iter().zip(data.data.labels()).step_by(stride) {
        let class =
            model.classes().iter().position(|class| class == label).filter(|_| data.labelled);
        chart.mark(chart::circle(chart.pixel(point), 3.6, &fill(class)));
    }
    for &vector in vectors.iter().step_by(vectors.len().div_ceil(MOST_POINTS).max(1)) {
        chart.mark(chart::circle(chart.pixel(vector), 7.0, RING));
    }

    for (class, &label) in model.classes().iter().enumerate() {
        chart.key(&chart::circle([0.0; 2], 4.5, &fill(Some(class))), &schema.label_name(label));
    }
    chart.key(&chart::circle([0.0; 2], 7.0, RING), "support vector");
    chart.key_line(SOLID, "boundary, f = 0");
    let mut facts = vec![count(points.len(), "row"), count(vectors.len(), "support vector")];
    if model.kind().is_classification() {
        chart.key_line(DASHED, "margins, f = ±1");
        if let [margin] = model.margin()[..] {
            facts.push(format!("margin {}", significant(margin, 3)));
        }
    }
    facts.extend((stride > 1).then(|| format!("one row in {stride} is drawn")));
    Ok(chart.finish(&format!("SVM with a {}", kernel_text(model.kernel())), &facts.join(", ")))
}

fn axes(points: &[[f64; 2]], file: &ModelFile) -> [Axis; 2] {
    let extents = [0, 1].map(|feature| {
        let values = || points.iter().map(|point| point[feature]);
        let (low, high) =
            (values().fold(f64::INFINITY, f64::min), values().fold(f64::NEG_INFINITY, f64::max));
        (low.midpoint(high), if low < high { 1.16 * (high - low) } else { low.abs().max(1.0) })
    });
    let mut per_pixel = [extents[0].1 / WIDTH, extents[1].1 / HEIGHT];
    // Equal scales show margins and right angles truly, but only features in like units can share one.
    if file.schema.standardisation.is_none()
        && (1.0 / 3.0..3.0).contains(&(per_pixel[0] / per_pixel[1]))
    {
        per_pixel = [per_pixel[0].max(per_pixel[1]); 2];
    }
    let name = file.schema.feature_names();
    [(0, WIDTH), (1, HEIGHT)].map(|(feature, pixels)| {
        let (centre, half) = (extents[feature].0, per_pixel[feature] * pixels / 2.0);
        let title = if file.schema.columns.is_empty() {
            format!("feature {}", name(feature))
        } else {
            name(feature)
        };
        Axis { title, low: centre - half, high: centre + half }
    })
}

/// Every machine's decision value at each node of the lattice.
struct Field<'a> {
    model: &'a Model,
    values: Vec<f64>,
}

impl<'a> Field<'a> {
    fn sample(file: &'a ModelFile, chart: &Chart) -> Result<Self> {
        let [columns, rows] = LATTICE;
        let point = |i: usize, j: usize| {
            [chart.x.at(i as f64 * STEP / WIDTH), chart.y.at(1.0 - j as f64 * STEP / HEIGHT)]
        };
        let points = (0..rows).flat_map(|j| (0..columns).flat_map(move |i| point(i, j)));
        let mut features = Features::dense(columns * rows, 2, points.collect())?;
        if let Some(scaling) = &file.schema.standardisation {
            features = scaling.apply(&features)?;
        }
        Ok(Self { model: &file.model, values: file.model.decision_values(&features)? })
    }

    fn at(&self, [i, j]: Node) -> &[f64] {
        let machines = self.model.machines().len();
        &self.values[(j * LATTICE[0] + i) * machines..][..machines]
    }

    /// The position of the predicted class. A one-class model has only its normal region.
    fn class(&self, node: Node) -> Option<usize> {
        let label = self.model.decide(self.at(node));
        match self.model.kind() {
            Kind::OneClass => (label > 0.0).then_some(0),
            _ => self.model.classes().iter().position(|&class| class == label),
        }
    }

    /// Whether a class loses at most one of its pairs here, and so is the winner or its nearest rival.
    fn contends(&self, class: usize, node: Node) -> bool {
        let losers = self
            .model
            .machines()
            .iter()
            .zip(self.at(node))
            .filter_map(|(machine, &f)| Some(machine.classes()?[usize::from(f > 0.0)]));
        losers.filter(|&loser| loser == class).count() <= 1
    }

    fn shade(&self, chart: &mut Chart) {
        let mut outlines = vec![String::new(); COLOURS.len()];
        for j in 0..LATTICE[1] {
            let classes: Vec<_> = (0..LATTICE[0]).map(|i| self.class([i, j])).collect();
            let (mut x, y) = (-STEP / 2.0, (j as f64 - 0.5) * STEP);
            for run in classes.chunk_by(|a, b| a == b) {
                let width = run.len() as f64 * STEP;
                if let Some(class) = run[0] {
                    outlines[class] += &format!("M{x} {y}h{width}v{STEP}h-{width}z");
                }
                x += width;
            }
        }
        for (outline, colour) in
            outlines.iter().zip(COLOURS).filter(|(outline, _)| !outline.is_empty())
        {
            chart.mark(format!(r#"<path d="{outline}" fill="{colour}" opacity="0.1"/>"#));
        }
    }

    fn draw_curves(&self, chart: &mut Chart) {
        for (position, machine) in self.model.machines().iter().enumerate() {
            let levels: &[_] = if machine.classes().is_some() {
                &[(0.0, SOLID), (1.0, DASHED), (-1.0, DASHED)]
            } else {
                &[(0.0, SOLID)]
            };
            // Among several classes, a pair's curves matter only where those two are the rivals.
            let matters = |corners: &[Node; 4]| {
                let rivals = |node: Node| {
                    machine.classes().into_iter().flatten().all(|class| self.contends(class, node))
                };
                corners.iter().any(|&node| rivals(node))
            };
            for &(level, style) in levels {
                for curve in
                    contour::trace(LATTICE, |node| self.at(node)[position] - level, matters)
                {
                    let pixels: Vec<_> = curve
                        .iter()
                        .map(|point| point.map(|coordinate| coordinate * STEP))
                        .collect();
                    chart.mark(chart::line(&pixels, style));
                }
            }
        }
    }
}
