//! One binary, so that the solver is linked once.

mod agreement;
mod bad_input;
mod data;
mod ecosystem;
mod known_values;
mod layouts;
