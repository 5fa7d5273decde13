//! The limits of an infeasible problem: those that conflict, and the moves that would mend it.

use qp::io::ProblemFile;
use qp::{Activity, Relaxation, Solution};
use serde::Serialize;
use text::Exact;

use crate::layout::significant;

/// A row or a variable whose limit has a part in a proof of infeasibility.
#[derive(Serialize)]
pub struct Limit {
    kind: &'static str,
    name: String,
    side: Activity,
    lower: f64,
    upper: f64,
    multiplier: f64,
}

pub fn conflict(file: &ProblemFile, solution: &Solution) -> Vec<Limit> {
    let rows = ("row", &file.rows, &solution.active_rows, file.problem.row_limits(), &solution.y);
    let bounds =
        ("bound", &file.variables, &solution.active_bounds, file.problem.bounds(), &solution.z);
    let mut conflict = Vec::new();
    for (kind, names, sides, (lower, upper), multipliers) in [rows, bounds] {
        for (at, &side) in sides.iter().enumerate() {
            let (lower, upper, multiplier) = (lower[at], upper[at], multipliers[at]);
            if multiplier != 0.0 || lower > upper {
                conflict.push(Limit {
                    kind,
                    name: names[at].clone(),
                    side,
                    lower,
                    upper,
                    multiplier,
                });
            }
        }
    }
    conflict.sort_by(|a, b| b.multiplier.abs().total_cmp(&a.multiplier.abs()));
    conflict
}

impl Limit {
    pub fn cells(&self) -> [String; 4] {
        let (lower, upper) = (Exact(self.lower), Exact(self.upper));
        let limit = match self.multiplier {
            _ if self.lower == self.upper => format!("= {lower}"),
            _ if self.lower > self.upper => format!("≥ {lower} and ≤ {upper}"),
            ..0.0 => format!("≥ {lower}"),
            _ => format!("≤ {upper}"),
        };
        [self.kind.into(), self.name.clone(), limit, significant(self.multiplier, 6)]
    }
}

/// A limit that the least relaxation moves.
#[derive(Serialize)]
pub struct Move {
    kind: &'static str,
    name: String,
    side: Activity,
    from: f64,
    to: f64,
}

pub fn moves(file: &ProblemFile, relaxation: &Relaxation) -> Vec<Move> {
    let rows = ("row", &file.rows, file.problem.row_limits(), &relaxation.rows);
    let bounds = ("bound", &file.variables, file.problem.bounds(), &relaxation.bounds);
    let mut moves = Vec::new();
    for (kind, names, (lower, upper), distances) in [rows, bounds] {
        for (at, &by) in distances.iter().enumerate().filter(|(_, by)| **by != 0.0) {
            let (side, from) =
                if by < 0.0 { (Activity::Lower, lower[at]) } else { (Activity::Upper, upper[at]) };
            moves.push(Move { kind, name: names[at].clone(), side, from, to: from + by });
        }
    }
    moves
}

impl Move {
    pub fn cells(&self) -> [String; 4] {
        let relation = if self.side == Activity::Lower { '≥' } else { '≤' };
        let (from, to) = (Exact(self.from), significant(self.to, 10));
        [
            self.kind.into(),
            self.name.clone(),
            format!("{relation} {from}"),
            format!("{relation} {to}"),
        ]
    }
}
