//! A sparse table of coefficients.

/// The machines' terms, grouped by the function of x that they multiply. Each function is then
/// computed once, however many machines use it.
pub(super) struct Terms {
    starts: Vec<usize>,
    /// Each is a machine and a coefficient.
    pub entries: Vec<(u32, f64)>,
}

impl Terms {
    pub fn new<T: Iterator<Item = (usize, f64)>>(
        functions: usize,
        machines: impl Iterator<Item = T> + Clone,
    ) -> Self {
        let mut starts = vec![0; functions + 1];
        machines.clone().flatten().for_each(|(function, _)| starts[function + 1] += 1);
        (0..functions).for_each(|function| starts[function + 1] += starts[function]);
        let (mut next, mut entries) = (starts.clone(), vec![(0, 0.0); starts[functions]]);
        for (machine, own) in (0..).zip(machines) {
            own.for_each(|(function, coefficient)| {
                entries[next[function]] = (machine, coefficient);
                next[function] += 1;
            });
        }
        Self { starts, entries }
    }

    pub fn of(&self, function: usize) -> &[(u32, f64)] {
        &self.entries[self.starts[function]..self.starts[function + 1]]
    }
}
