//! Double-double arithmetic (Dekker, 1971), which keeps about 32 digits.

use std::ops::{Add, Mul, Sub};

#[derive(Clone, Copy, Default)]
pub struct Extended(f64, f64);

impl Extended {
    pub fn rounded(self) -> f64 {
        self.0 + self.1
    }

    fn sum_of(a: f64, b: f64) -> Self {
        let sum = a + b;
        let part = sum - a;
        Self(sum, (a - (sum - part)) + (b - part))
    }

    /// eˣ for x ≤ 0, by squaring a Taylor series. It is good to about 24 digits.
    pub fn exp(self) -> Self {
        const HALVINGS: i32 = 14;
        if self.0 < -100.0 {
            return Self::default();
        }
        // 9!·eˣ has whole coefficients, and the last factor is 1/9! in two parts.
        let (x, mut series, mut coefficient) =
            (self * 0.5_f64.powi(HALVINGS), Self::from(1.0), 1.0);
        for k in (1..=9).rev() {
            coefficient *= f64::from(k);
            series = series * x + coefficient;
        }
        let inverse = coefficient.recip();
        let inverse = Self(inverse, inverse.mul_add(-coefficient, 1.0) / coefficient);
        (0..HALVINGS).fold(series * inverse, |power, _| power * power)
    }
}

impl From<f64> for Extended {
    fn from(value: f64) -> Self {
        Self(value, 0.0)
    }
}

impl<T: Into<Extended>> Add<T> for Extended {
    type Output = Self;

    fn add(self, other: T) -> Self {
        let other = other.into();
        let Self(high, low) = Self::sum_of(self.0, other.0);
        Self::sum_of(high, low + self.1 + other.1)
    }
}

impl<T: Into<Extended>> Sub<T> for Extended {
    type Output = Self;

    fn sub(self, other: T) -> Self {
        let other = other.into();
        self + Self(-other.0, -other.1)
    }
}

impl<T: Into<Extended>> Mul<T> for Extended {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        let other = other.into();
        let high = self.0 * other.0;
        Self::sum_of(high, self.0.mul_add(other.0, -high) + (self.0 * other.1 + self.1 * other.0))
    }
}

impl std::iter::Sum for Extended {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::default(), Add::add)
    }
}
