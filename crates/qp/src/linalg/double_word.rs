//! Double-word arithmetic (Dekker 1971): a number held as the unevaluated sum of two floats, with
//! twice their digits.

use super::vector::add_product_exactly;
use crate::scalar::Scalar;

#[derive(Clone, Copy, Default)]
pub(super) struct DoubleWord<T> {
    high: T,
    low: T,
}

impl<T: Scalar> DoubleWord<T> {
    #[inline(always)]
    fn normalised(high: T, low: T) -> Self {
        let sum = high + low;
        Self { high: sum, low: low - (sum - high) }
    }

    #[inline(always)]
    pub fn widen(value: T) -> Self {
        Self { high: value, low: T::zero() }
    }

    #[inline(always)]
    pub fn narrow(self) -> T {
        self.high
    }

    #[inline(always)]
    pub fn minus_product(mut self, a: Self, b: Self) -> Self {
        add_product_exactly(-a.high, b.high, &mut self.high, &mut self.low);
        Self::normalised(self.high, self.low - a.high.mul_add(b.low, a.low * b.high))
    }

    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        let high = self.high * other.high;
        let cross = self.high.mul_add(other.low, self.low * other.high);
        Self::normalised(high, self.high.mul_add(other.high, -high) + cross)
    }

    /// One Newton step from the reciprocal of the high word.
    #[inline(always)]
    pub fn inverse(self) -> Self {
        let guess = self.high.recip();
        let error = Self::widen(T::one()).minus_product(self, Self::widen(guess));
        Self::normalised(guess, guess * error.high)
    }
}
