//! A model's decision values over a whole chart: its regions, boundaries and margins.

use super::chart::{COLOURS, Chart, DASHED, SOLID, WIDTH};
use super::contour::{self, Node};
use super::subject::Subject;
use crate::error::Error;
use crate::model::{Kind, Model, Multiclass, pairs};

/// The pixels between the points at which the model is evaluated.
const STEP: f64 = 2.5;

pub struct Field<'a> {
    model: &'a Model,
    lattice: Node,
    steps: [f64; 2],
    /// Every machine's f at each node.
    values: Vec<f64>,
    /// The position of each node's class. A one-class model has only its normal region.
    classes: Vec<Option<usize>>,
}

impl<'a> Field<'a> {
    pub fn sample(subject: &Subject<'a>, chart: &Chart) -> Result<Self, Error> {
        let (model, features) = (subject.model, subject.features());
        // On a number line nothing varies with y, so the top and the bottom suffice.
        let steps = [STEP, if features == 1 { chart.height } else { STEP }];
        let lattice = [WIDTH / steps[0], chart.height / steps[1]].map(|cells| cells as usize + 1);
        let point = |node: usize| {
            let [x, y] =
                [(node % lattice[0]) as f64 * steps[0], (node / lattice[0]) as f64 * steps[1]];
            [chart.x.at(x / WIDTH), chart.y.at(1.0 - y / chart.height)].into_iter().take(features)
        };
        let nodes = lattice[0] * lattice[1];
        let values = subject.evaluate((0..nodes).flat_map(point).collect())?;
        let mut field = Self { model, lattice, steps, values, classes: Vec::new() };
        let class = |node: usize| {
            let label = model.decide(field.at([node % lattice[0], node / lattice[0]]));
            match model.kind() {
                Kind::OneClass => (label > 0.0).then_some(0),
                _ => model.classes().iter().position(|&class| class == label),
            }
        };
        field.classes = (0..nodes).map(class).collect();
        Ok(field)
    }

    fn at(&self, [i, j]: Node) -> &[f64] {
        let machines = self.model.machines().len();
        &self.values[(j * self.lattice[0] + i) * machines..][..machines]
    }

    pub fn shade(&self, chart: &mut Chart) {
        let (mut outlines, [across, down]) = (vec![String::new(); COLOURS.len()], self.steps);
        for (j, classes) in self.classes.chunks(self.lattice[0]).enumerate() {
            let (mut x, y) = (-across / 2.0, (j as f64 - 0.5) * down);
            for run in classes.chunk_by(|a, b| a == b) {
                let width = run.len() as f64 * across;
                if let Some(class) = run[0] {
                    outlines[class] += &format!("M{x} {y}h{width}v{down}h-{width}z");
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

    /// The curves, in pixels, on which the prediction changes from one class to another.
    pub fn boundaries(&self) -> Vec<Vec<[f64; 2]>> {
        if self.model.multiclass() != Multiclass::OneAgainstRest {
            return self.level(0.0);
        }
        let curves = pairs(self.model.machines().len()).flat_map(|pair| {
            let wins = |class: usize, corners: &[Node; 4]| {
                corners.iter().any(|[i, j]| self.classes[j * self.lattice[0] + i] == Some(class))
            };
            // A tie goes to the earlier class, so the later one wins where its lead is positive.
            let lead = |node: Node| self.at(node)[pair[1]] - self.at(node)[pair[0]];
            self.trace(lead, |corners| pair.iter().all(|&class| wins(class, corners)))
        });
        curves.collect()
    }

    /// Draws the boundaries, and the margins of machines that part two classes.
    pub fn draw_curves(&self, chart: &mut Chart) {
        chart.curves(&self.boundaries(), SOLID, "boundary");
        if self.model.machines().iter().all(|machine| machine.classes().is_some()) {
            chart.curves(&[self.level(1.0), self.level(-1.0)].concat(), DASHED, "margins, f = ±1");
        }
    }

    /// The curves on which a machine's f has this value. Among several classes, a pair's curves matter
    /// only where those two have the most votes.
    fn level(&self, level: f64) -> Vec<Vec<[f64; 2]>> {
        let curves = self.model.machines().iter().enumerate().flat_map(|(position, machine)| {
            let are_rivals = |&node: &Node| {
                machine.classes().into_iter().flatten().all(|class| self.contends(class, node))
            };
            self.trace(
                |node| self.at(node)[position] - level,
                |corners| corners.iter().any(are_rivals),
            )
        });
        curves.collect()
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

    fn trace(
        &self,
        value: impl Fn(Node) -> f64,
        wanted: impl Fn(&[Node; 4]) -> bool,
    ) -> Vec<Vec<[f64; 2]>> {
        let mut curves = contour::trace(self.lattice, value, wanted);
        for point in curves.iter_mut().flatten() {
            *point = [0, 1].map(|axis| point[axis] * self.steps[axis]);
        }
        curves
    }
}
