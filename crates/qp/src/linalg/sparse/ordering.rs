//! Orders of elimination. Each lists the original index of every pivot.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::sparse::linalg::amd;

use super::Triangle;
use crate::scalar::Scalar;

/// A node is global, and goes to the border, if its degree is this many times the mean and more.
const GLOBAL_DEGREE: usize = 4;

/// A leading node of higher degree would join too many others, and is left to minimum degree.
const LEADING_DEGREE: usize = 40;

/// What is known of a node's diagonal entry.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Diagonal {
    /// It is a sound pivot.
    Firm,
    /// The same, and the node is best eliminated first.
    Leading,
    /// It is only regularisation, until a neighbour's elimination adds to it.
    Weak,
}

/// Each node's neighbours.
pub(super) struct Graph {
    starts: Vec<i32>,
    neighbours: Vec<i32>,
}

impl Graph {
    /// `None` if it would not fit in 32-bit indices.
    pub fn of<T: Scalar>(matrix: &Triangle<T>) -> Option<Self> {
        let n = matrix.dim();
        i32::try_from(2 * matrix.rows.len()).ok()?;
        let mut starts = vec![0; n + 1];
        for j in 0..n {
            starts[j + 1] += matrix.above(j).len() as i32;
            matrix.above(j).iter().for_each(|&i| starts[i as usize + 1] += 1);
        }
        (0..n).for_each(|j| starts[j + 1] += starts[j]);
        let (mut next, mut neighbours) = (starts.clone(), vec![0; starts[n] as usize]);
        for j in 0..n {
            let own = next[j] as usize;
            for (k, &i) in matrix.above(j).iter().enumerate() {
                (neighbours[own + k], neighbours[next[i as usize] as usize]) = (i as i32, j as i32);
                next[i as usize] += 1;
            }
            next[j] += matrix.above(j).len() as i32;
        }
        Some(Self { starts, neighbours })
    }

    fn neighbours(&self, node: u32) -> &[i32] {
        &self.neighbours
            [self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    /// Reverse Cuthill–McKee (George 1971), with global nodes last. The breadth-first levels of a
    /// problem in stages are its stages. Of its two ends, the one nearer to `late` comes last.
    pub fn by_levels(&self, late: usize) -> Vec<u32> {
        const PLACED: u8 = u8::MAX;
        let n = self.starts.len() as u32 - 1;
        let degree = |node: u32| self.neighbours(node).len();
        let most = GLOBAL_DEGREE * (self.neighbours.len() / n.max(1) as usize + 2);
        let mut order: Vec<u32> = (0..n).filter(|&node| degree(node) > most).collect();
        let mut marks = vec![0; n as usize];
        order.iter().for_each(|&node| marks[node as usize] = PLACED);
        for seed in (late as u32..n).chain(0..late as u32) {
            if marks[seed as usize] == PLACED {
                continue;
            }
            // Two searches find the ends, and the third starts from the whole of the last level.
            let (start, mut last_level) = (order.len(), order.len());
            order.push(seed);
            for mark in [1, 2, PLACED] {
                order.drain(start..if mark == 2 { order.len() - 1 } else { last_level });
                order[start..].iter().for_each(|&node| marks[node as usize] = mark);
                let mut level = start..order.len();
                while !level.is_empty() {
                    last_level = level.start;
                    for place in level.clone() {
                        let found = order.len();
                        for &next in self.neighbours(order[place]) {
                            if marks[next as usize] < mark {
                                marks[next as usize] = mark;
                                order.push(next as u32);
                            }
                        }
                        order[found..].sort_unstable_by_key(|&node| degree(node));
                    }
                    level = level.end..order.len();
                }
            }
        }
        order.reverse();
        order
    }

    /// The [leading](Diagonal::Leading) nodes of low degree first, and then minimum degree on what they leave, with the
    /// entries of the factor and the operations of a factorisation.
    pub fn by_minimum_degree<T: Scalar>(
        &self,
        matrix: &Triangle<T>,
        diagonals: &[Diagonal],
    ) -> Option<(Vec<u32>, [f64; 2])> {
        let n = matrix.dim();
        let degree = |node: usize| self.neighbours(node as u32).len();

        let is_leading = |node: usize| {
            diagonals.get(node) == Some(&Diagonal::Leading) && degree(node) <= LEADING_DEGREE
        };
        // Of two leading neighbours, only the one of lower degree can go first.
        let is_first = |node: usize| {
            let precedes = |&next: &i32| {
                is_leading(next as usize)
                    && (degree(next as usize), next as usize) < (degree(node), node)
            };
            is_leading(node) && !self.neighbours(node as u32).iter().any(precedes)
        };
        let (mut order, rest): (Vec<u32>, Vec<u32>) =
            (0..n as u32).partition(|&node| is_first(node as usize));
        if order.is_empty() {
            return minimum_degree(matrix);
        }
        let mut places = vec![u32::MAX; n];
        rest.iter().enumerate().for_each(|(place, &node)| places[node as usize] = place as u32);
        // Eliminating a node joins all its neighbours.
        let mut remainder = Triangle::<T>::with_capacity(rest.len(), matrix.rows.len());
        let (mut seen, mut above) = (vec![u32::MAX; rest.len()], Vec::new());
        for (place, &node) in (0..).zip(&rest) {
            for next in self.neighbours(node) {
                let is_left = places[*next as usize] != u32::MAX;
                for &far in
                    if is_left { std::slice::from_ref(next) } else { self.neighbours(*next as u32) }
                {
                    let far = places[far as usize];
                    if far < place && std::mem::replace(&mut seen[far as usize], place) != place {
                        above.push(far);
                    }
                }
            }
            above.sort_unstable();
            remainder.push_column(above.drain(..).map(|far| (far as usize, T::zero())));
        }
        let (later, [mut fill, mut flops]) = minimum_degree(&remainder)?;
        for entries in order.iter().map(|&node| degree(node as usize) as f64 + 1.0) {
            (fill, flops) = (fill + entries, flops + entries * entries);
        }
        order.extend(later.iter().map(|&place| rest[place as usize]));
        Some((order, [fill, flops]))
    }

    /// Delays each weak node until a neighbour has been eliminated, and no two for the same one
    /// (Bridson 2007). The pair then acts as a 2 × 2 pivot. A node that finds no partner keeps its place.
    pub fn delay_weak(&self, order: Vec<u32>, diagonals: &[Diagonal]) -> Vec<u32> {
        #[derive(Clone, Copy, PartialEq)]
        enum State {
            Ahead,
            /// Its turn has passed, and it has no partner yet.
            Waiting(Diagonal),
            Paired,
            Delayed,
        }
        if !diagonals.contains(&Diagonal::Weak) {
            return order;
        }
        let (mut states, mut followers) =
            (vec![State::Ahead; order.len()], vec![None; order.len()]);
        for &node in &order {
            let (own, wanted) = match diagonals[node as usize] {
                Diagonal::Weak => (Diagonal::Weak, Diagonal::Firm),
                _ => (Diagonal::Firm, Diagonal::Weak),
            };
            let mut neighbours = self.neighbours(node).iter().map(|&next| next as u32);
            let partner = neighbours.find(|&next| states[next as usize] == State::Waiting(wanted));
            states[node as usize] = partner.map_or(State::Waiting(own), |_| State::Paired);
            match (partner, own) {
                (None, _) => {}
                (Some(partner), Diagonal::Weak) => states[partner as usize] = State::Paired,
                (Some(partner), _) => {
                    (states[partner as usize], followers[node as usize]) =
                        (State::Delayed, Some(partner))
                }
            }
        }
        let mut delayed = Vec::with_capacity(order.len());
        for node in order.into_iter().filter(|&node| states[node as usize] != State::Delayed) {
            delayed.push(node);
            delayed.extend(followers[node as usize]);
        }
        delayed
    }

    /// Whether minimum degree sets some node aside as dense. Its counts are then only upper bounds.
    pub fn has_dense_node(&self) -> bool {
        let dense = amd::Control::default().dense * (self.starts.len() as f64).sqrt();
        self.starts.windows(2).any(|span| f64::from(span[1] - span[0]) > dense)
    }

    /// Multilevel nested dissection (George 1973; Karypis and Kumar 1998).
    pub fn by_dissection(&self) -> Option<Vec<u32>> {
        let pattern =
            feral_metis::CscPattern::new(self.starts.len() - 1, &self.starts, &self.neighbours)?;
        // Only the top separators repay a search, since the order serves some twenty factorisations.
        let options = feral_metis::MetisOptions {
            niparts: 2,
            fm_passes: 3,
            nd_to_amd_switch: 2000,
            ..Default::default()
        };
        let (order, ..) = feral_metis::metis_order_full(&pattern, &options).ok()?;
        Some(order.into_iter().map(|node| node as u32).collect())
    }
}

/// Approximate minimum degree (Amestoy, Davis and Duff 1996), with the entries of its factor and
/// the operations of a factorisation.
fn minimum_degree<T: Scalar>(matrix: &Triangle<T>) -> Option<(Vec<u32>, [f64; 2])> {
    let n = matrix.dim();
    let (mut order, mut position) = (vec![0; n], vec![0; n]);
    let mut scratch = MemBuffer::try_new(amd::order_scratch::<u32>(n, matrix.rows.len())).ok()?;
    let (pattern, stack) = (matrix.pattern(), MemStack::new(&mut scratch));
    let counts = amd::order(&mut order, &mut position, pattern, Default::default(), stack).ok()?;
    Some((order, [counts.n_div + n as f64, 2.0 * counts.n_mult_subs_ldl]))
}

/// The place of each index in `order`.
pub(super) fn inverse(order: &[u32]) -> Vec<u32> {
    let mut position = vec![0; order.len()];
    order.iter().enumerate().for_each(|(place, &j)| position[j as usize] = place as u32);
    position
}
