//! The curves where a function sampled on a lattice is zero, by marching squares.

use std::collections::BTreeMap;

/// A lattice point, as its column and row.
pub type Node = [usize; 2];
/// Two neighbouring nodes, the lesser first.
type Edge = [Node; 2];

/// Unbroken curves in the lattice's coordinates, through the squares whose corners are `wanted`. They are joined
/// up so that the dashes of one are evenly spaced.
pub fn trace(
    [columns, rows]: Node,
    value: impl Fn(Node) -> f64,
    wanted: impl Fn(&[Node; 4]) -> bool,
) -> Vec<Vec<[f64; 2]>> {
    let mut neighbours: BTreeMap<Edge, Vec<Edge>> = BTreeMap::new();
    for (i, j) in (1..columns).flat_map(|i| (1..rows).map(move |j| (i, j))) {
        let corners @ [a, b, c, d] = [[i - 1, j - 1], [i, j - 1], [i, j], [i - 1, j]];
        let mut crossed = [[a, b], [b, c], [d, c], [a, d]]
            .into_iter()
            .filter(|&[p, q]| (value(p) > 0.0) != (value(q) > 0.0));
        while let Some((from, to)) = crossed.next().zip(crossed.next()).filter(|_| wanted(&corners))
        {
            neighbours.entry(from).or_default().push(to);
            neighbours.entry(to).or_default().push(from);
        }
    }

    let crossing = |[p, q]: Edge| {
        let share = value(p) / (value(p) - value(q));
        [0, 1].map(|axis| p[axis] as f64 + share * (q[axis] - p[axis]) as f64)
    };
    // Open curves are walked from an end. What is then left is closed, and may start anywhere.
    let mut starts: Vec<_> =
        neighbours.iter().map(|(&edge, linked)| (linked.len(), edge)).collect();
    starts.sort_unstable();
    let mut curves = Vec::new();
    for (_, mut edge) in starts {
        let mut curve = vec![crossing(edge)];
        while let Some(next) = neighbours.get_mut(&edge).and_then(Vec::pop) {
            neighbours.entry(next).or_default().retain(|&back| back != edge);
            curve.push(crossing(next));
            edge = next;
        }
        curves.extend((curve.len() > 1).then_some(curve));
    }
    curves
}
