//! A quantity that is linear in the parameter t.

use std::ops::{Add, Mul, Sub};

use crate::scalar::Scalar;

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Line<T> {
    pub base: T,
    pub slope: T,
}

impl<T: Scalar> Line<T> {
    pub fn constant(base: T) -> Self {
        Self { base, slope: T::zero() }
    }

    #[inline(always)]
    pub fn part<const SLOPE: bool>(self) -> T {
        if SLOPE { self.slope } else { self.base }
    }

    #[inline(always)]
    pub fn part_mut<const SLOPE: bool>(&mut self) -> &mut T {
        if SLOPE { &mut self.slope } else { &mut self.base }
    }

    #[inline(always)]
    pub fn at(self, t: T) -> T {
        self.base + t * self.slope
    }
}

impl<T: Scalar> Add for Line<T> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { base: self.base + other.base, slope: self.slope + other.slope }
    }
}

impl<T: Scalar> Sub for Line<T> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { base: self.base - other.base, slope: self.slope - other.slope }
    }
}

impl<T: Scalar> Mul<T> for Line<T> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: T) -> Self {
        Self { base: self.base * factor, slope: self.slope * factor }
    }
}
