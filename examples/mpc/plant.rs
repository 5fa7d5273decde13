//! Four masses in a row between two walls, joined by springs, and the QP that steers them.
//!
//! The state is the four positions and the four speeds. Two motors push the outer masses. All
//! should follow a target that swings further than any mass is allowed to go. The variables are
//! the forces over the next `HORIZON` steps, and the rows are the positions that they lead to:
//!
//! ```text
//! positions = drift·state + response·forces
//! minimise ½‖positions − targets‖² + ½·EFFORT·‖forces‖²
//! ```

use qp::faer::{Col, Mat, Scale};
use qp::{Error, Problem};

const MASSES: usize = 4;
const MOTORS: usize = 2;
const HORIZON: usize = 25;
const TIME_STEP: f64 = 0.2;
const EFFORT: f64 = 0.1;
const MOST_FORCE: f64 = 0.8;
pub const MOST_TRAVEL: f64 = 1.0;

/// The target comes round again after this many steps.
pub const PERIOD: usize = 200;

pub struct Plant {
    /// The next state is `a`·state + `b`·forces.
    a: Mat<f64>,
    b: Mat<f64>,
    drift: Mat<f64>,
    response: Mat<f64>,
    state: Col<f64>,
    step: usize,
}

/// The parts of the QP that change from step to step.
pub struct Step {
    pub q: Vec<f64>,
    pub lower: Vec<f64>,
    pub upper: Vec<f64>,
}

impl Plant {
    pub fn at_rest() -> Self {
        let (a, b) = dynamics();
        let mut drift = Mat::zeros(MASSES * HORIZON, 2 * MASSES);
        let mut response = Mat::zeros(MASSES * HORIZON, MOTORS * HORIZON);
        let mut power = Mat::<f64>::identity(2 * MASSES, 2 * MASSES);
        for delay in 0..HORIZON {
            let echo = power.subrows(0, MASSES) * &b;
            for push in 0..HORIZON - delay {
                let (row, column) = (MASSES * (push + delay), MOTORS * push);
                response.submatrix_mut(row, column, MASSES, MOTORS).copy_from(&echo);
            }
            power = &a * &power;
            drift.subrows_mut(MASSES * delay, MASSES).copy_from(power.subrows(0, MASSES));
        }
        Self { a, b, drift, response, state: Col::zeros(2 * MASSES), step: 0 }
    }

    /// The whole QP for the present state.
    pub fn problem(&self) -> Result<Problem, Error> {
        let (n, Step { q, lower, upper }) = (MOTORS * HORIZON, self.step());
        let effort = Scale(EFFORT) * Mat::<f64>::identity(n, n);
        Problem::builder(self.response.transpose() * &self.response + effort, &q)
            .rows(&self.response, &lower, &upper)
            .bounds(&vec![-MOST_FORCE; n], &vec![MOST_FORCE; n])
            .build()
    }

    pub fn step(&self) -> Step {
        let unforced = &self.drift * &self.state;
        let targets = Col::from_fn(MASSES * HORIZON, |i| {
            let turns = (self.step + 1 + i / MASSES) as f64 / PERIOD as f64;
            1.5 * (std::f64::consts::TAU * turns).sin()
        });
        let q = self.response.transpose() * (&unforced - targets);
        Step {
            q: q.iter().copied().collect(),
            lower: unforced.iter().map(|position| -MOST_TRAVEL - position).collect(),
            upper: unforced.iter().map(|position| MOST_TRAVEL - position).collect(),
        }
    }

    /// Applies the first forces of a plan for one time step.
    pub fn advance(&mut self, plan: &[f64]) {
        self.state = &self.a * &self.state + &self.b * Col::from_fn(MOTORS, |j| plan[j]);
        self.step += 1;
    }

    pub fn positions(&self) -> [f64; MASSES] {
        std::array::from_fn(|i| self.state[i])
    }
}

/// One step of the symplectic Euler method: the speeds change first, and then move the masses.
fn dynamics() -> (Mat<f64>, Mat<f64>) {
    let mut a = Mat::<f64>::identity(2 * MASSES, 2 * MASSES);
    let mut b = Mat::zeros(2 * MASSES, MOTORS);
    for (motor, mass) in [0, MASSES - 1].into_iter().enumerate() {
        b[(MASSES + mass, motor)] = TIME_STEP;
        b[(mass, motor)] = TIME_STEP * TIME_STEP;
    }
    for i in 0..MASSES {
        for j in i.saturating_sub(1)..MASSES.min(i + 2) {
            let spring = if i == j { -1.0 } else { 0.5 };
            a[(MASSES + i, j)] = TIME_STEP * spring;
            a[(i, j)] += TIME_STEP * TIME_STEP * spring;
        }
        a[(i, MASSES + i)] = TIME_STEP;
    }
    (a, b)
}
