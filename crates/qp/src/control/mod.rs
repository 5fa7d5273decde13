//! Model predictive control: a QP stated stage by stage.
//!
//! A [`Controller`] plans the states x₀ … x_N and the inputs u₀ … u_{N−1} that cost least, from
//! a given first state. Each [`Stage`] has its own dynamics, costs and limits.
//!
//! ```
//! use qp::control::{Controller, Stage};
//! use qp::{Settings, Status};
//!
//! // A mass with a position and a speed, pushed by a force of at most 1.
//! let mut stage = Stage::new(2, 1);
//! stage
//!     .set_dynamics([[1.0_f64, 0.1], [0.0, 1.0]], [[0.005], [0.1]])?
//!     .set_state_cost([[1.0, 0.0], [0.0, 0.1]])?
//!     .set_input_cost([[0.01]])?
//!     .set_input_bounds(&[-1.0], &[1.0])?;
//! let mut controller = Controller::new(vec![stage; 30], Stage::new(2, 0), Settings::default())?;
//!
//! let mut state = [1.0, 0.0];
//! for _ in 0..60 {
//!     controller.set_state(&state)?;
//!     assert_eq!(controller.solve()?.status, Status::Optimal);
//!     let force = controller.first_input()[0];
//!     state = [state[0] + 0.1 * state[1] + 0.005 * force, state[1] + 0.1 * force];
//!     controller.shift();
//! }
//! assert!(state[0].abs() < 1e-3);
//! # Ok::<(), qp::Error>(())
//! ```

mod controller;
mod horizon;
mod pattern;
mod stage;

pub use controller::Controller;
pub use stage::Stage;
