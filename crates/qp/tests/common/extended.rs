//! Sums in double-double arithmetic, so that a judgement does not depend on its own rounding.

/// A sum with about 32 digits: Ogita, Rump and Oishi's Dot2.
#[derive(Clone, Copy, Default)]
pub struct Sum {
    high: f64,
    low: f64,
}

impl Sum {
    /// This sum with a·b added.
    pub fn plus(self, a: f64, b: f64) -> Self {
        let term = a * b;
        if a == 0.0 || b == 0.0 || !term.is_finite() {
            return Self { high: self.high + term, ..self };
        }
        let high = self.high + term;
        let added = high - self.high;
        let lost = (self.high - (high - added)) + (term - added);
        Self { high, low: self.low + (lost + a.mul_add(b, -term)) }
    }

    pub fn plus_dot(self, a: &[f64], b: &[f64]) -> Self {
        a.iter().zip(b).fold(self, |sum, (&a, &b)| sum.plus(a, b))
    }

    /// This sum with `factor` times another added.
    pub fn plus_multiple(self, factor: f64, other: Self) -> Self {
        self.plus(factor, other.high).plus(factor, other.low)
    }

    pub fn value(self) -> f64 {
        self.high + self.low
    }
}
