//! One constraint's place in a working set.
//!
//! Each constraint has a value and a multiplier. If it is *held*, its value is given and its multiplier
//! is basic, and otherwise the reverse. The working set is optimal while each basic quantity is in its range:
//!
//! | Held | Activity | Given | Range of the basic quantity |
//! |---|---|---|---|
//! | no | inactive | a multiplier of zero | the limits |
//! | yes | a side | the value at that limit | multipliers of that side's sign |
//! | yes | inactive | the value where it was | zero |
//! | no | a side | the multiplier as it was | that limit |
//!
//! The last two keep the [basis](super::basis) regular where x, or the multipliers, are not unique. So
//! any start will do, and an interior point's answer needs no pivots to a vertex. A variable's
//! multiplier is stored as its gradient, which is −z, and each entry of w as that of an equality.

use super::line::Line;
use crate::api::Activity;
use crate::scalar::Scalar;

/// The ends of a range.
const SIDES: [Activity; 2] = [Activity::Lower, Activity::Upper];

#[derive(Clone, Copy, Default)]
pub(super) struct State<T> {
    pub basic: Line<T>,
    pub given: Line<T>,
    pub range: [Line<T>; 2],
    pub activity: Activity,
    pub is_held: bool,
    /// Whether it is in the list of those that leave their range.
    pub is_listed: bool,
}

impl<T: Scalar> State<T> {
    /// The distance from one end of the range, which is negative outside.
    #[inline(always)]
    pub fn slack(&self, end: usize) -> Line<T> {
        if end == 0 { self.basic - self.range[0] } else { self.range[1] - self.basic }
    }

    /// How far the basic quantity is outside its range at t = 0.
    pub fn violation(&self) -> T {
        -self.slack(0).base.min(self.slack(1).base)
    }

    /// Whether the basic quantity is beyond each end of its range at the `last` t, by more than rounding.
    #[inline(always)]
    pub fn is_beyond(&self, last: [T; 2], tolerances: [T; 2]) -> [bool; 2] {
        let tolerance = tolerances[usize::from(self.is_held)];
        let is_beyond =
            |slack: Line<T>| last[0].mul_add(slack.base, last[1] * slack.slope) < -tolerance;
        [is_beyond(self.slack(0)), is_beyond(self.slack(1))]
    }

    /// The end that it is beyond, if any.
    #[inline(always)]
    pub fn exit(&self, last: [T; 2], tolerances: [T; 2]) -> Option<usize> {
        let [below, above] = self.is_beyond(last, tolerances);
        (below | above).then_some(usize::from(!below))
    }

    /// The value and the multiplier at t = 0, for a variable or for a row.
    #[inline(always)]
    pub fn pair(&self, is_variable: bool) -> [T; 2] {
        let [value, multiplier] =
            if self.is_held { [self.given, self.basic] } else { [self.basic, self.given] };
        [value.base, if is_variable { -multiplier.base } else { multiplier.base }]
    }

    /// Its entry of u: a variable's value, or a row's multiplier.
    #[inline(always)]
    pub fn unknown(&self, is_variable: bool) -> Line<T> {
        if self.is_held == is_variable { self.given } else { self.basic }
    }

    #[inline(always)]
    fn write_range(&mut self, [lower, upper]: [Line<T>; 2], is_variable: bool) {
        let [below, zero, above] =
            [T::neg_infinity(), T::zero(), T::infinity()].map(Line::constant);
        self.range = match (self.is_held, self.activity) {
            (false, Activity::Inactive | Activity::Both) => [lower, upper],
            (false, Activity::Lower) => [lower; 2],
            (false, Activity::Upper) => [upper; 2],
            (true, Activity::Inactive) => [zero; 2],
            (true, Activity::Both) => [below, above],
            (true, side) if (side == Activity::Lower) == is_variable => [zero, above],
            (true, _) => [below, zero],
        };
    }

    /// Corrects the activity where these limits rule it out, and sets the given quantity and the range.
    #[inline(always)]
    pub fn conform(&mut self, [lower, upper]: [Line<T>; 2], is_variable: bool) {
        let [value, multiplier] = self.pair(is_variable);
        let side = match self.activity {
            _ if lower == upper => Activity::Both,
            Activity::Both if multiplier > T::zero() => Activity::Upper,
            Activity::Both => Activity::Lower,
            side => side,
        };
        let limit = if side == Activity::Upper { upper } else { lower };
        let is_possible = limit.base.is_finite()
            && (self.is_held
                || side == Activity::Both
                || side.sign::<T>() * multiplier > T::zero());
        self.activity = if is_possible { side } else { Activity::Inactive };
        self.given = match (self.is_held, self.activity) {
            (false, Activity::Inactive) => Line::default(),
            (false, _) => Line::constant(self.given.base),
            (true, Activity::Inactive) => between(lower, upper, value),
            (true, _) => limit,
        };
        self.write_range([lower, upper], is_variable);
    }

    /// The state once the basic quantity has stopped at this `end` of its range, and the given one has
    /// become basic.
    pub fn exchanged(&self, end: usize, limits: [Line<T>; 2], is_variable: bool) -> Self {
        let activity = match self.activity {
            _ if limits[0] == limits[1] => Activity::Both,
            _ if self.is_held => Activity::Inactive,
            Activity::Inactive => SIDES[end],
            side => side,
        };
        let (basic, given, is_held) = (self.given, self.range[end], !self.is_held);
        let mut new = Self { basic, given, activity, is_held, ..*self };
        new.write_range(limits, is_variable);
        // The end that it starts from keeps any relaxation.
        let start = match (self.is_held, self.activity) {
            (true, side) => SIDES.iter().position(|&end| end == side),
            (false, Activity::Inactive) => new.range.iter().position(|end| end.base.is_finite()),
            (false, _) => None,
        };
        start.inspect(|&start| new.range[start] = self.given);
        new
    }
}

/// A line that starts at `value`, or at the nearer limit, and stays between the limits until they cross.
fn between<T: Scalar>(lower: Line<T>, upper: Line<T>, value: T) -> Line<T> {
    let (base, width) = (value.max(lower.base).min(upper.base), upper.base - lower.base);
    if lower.slope <= T::zero() && T::zero() <= upper.slope {
        return Line::constant(base);
    }
    let share = match lower.base.is_finite() {
        true if width > T::zero() => (base - lower.base) / width,
        true => T::zero(),
        false => T::one(),
    };
    Line { base, slope: lower.slope + share * (upper.slope - lower.slope) }
}
