//! Active-set methods (Nocedal and Wright 2006, section 16.5).
//!
//! A *working set* is a list of constraints that are held at their limits. The minimiser subject to
//! them, and its multipliers, solve one linear system. The working set is optimal if no other limit is
//! violated and no multiplier has the wrong sign. The methods differ in how they reach it:
//!
//! | Method | Each step | Converges |
//! |---|---|---|
//! | [`primal_dual`] | changes every wrong constraint, and factors the system afresh | in a few steps, or not at all |
//! | [`dual`] | adds one constraint, with no set-up beyond the factor of P | if P is definite and well conditioned |
//! | [`parametric`] | changes one constraint, and updates the factorisation | always |
//! | [`pivoting`] | changes one or two, and borders a sparse factorisation | always, and soon from a good start |
//! | [`sifting`] | solves over a few of the variables, and prices the rest | always, and soon if few leave their bounds |

pub(crate) mod dual;
pub(crate) mod parametric;
pub(crate) mod pivoting;
pub(crate) mod primal_dual;
pub(crate) mod sifting;

use crate::scalar::Scalar;

/// The default cap on single changes of the working set. A solve usually makes a few for each constraint.
fn most_changes(constraints: usize) -> usize {
    1000 + 30 * constraints
}

/// Perturbations against ties. Multiples of the golden ratio are spread over [0, 1), and no two are equal.
fn uneven<T: Scalar>(k: usize) -> T {
    T::of(f64::from((k as u32).wrapping_mul(0x9E37_79B9)) / 4_294_967_296.0)
}
