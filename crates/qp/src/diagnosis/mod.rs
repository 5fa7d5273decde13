//! What to change when a problem is infeasible.

mod conflict;
mod relaxation;

use std::time::Duration;

pub use relaxation::{LimitWeights, Relaxation};

use crate::api::{Backend, Settings, Solution, Status};

fn was_stopped<T>(solution: &Solution<T>) -> bool {
    matches!(solution.status, Status::TimeLimit | Status::Interrupted)
}

/// The same settings, once `spent` of the time limit has passed.
fn after(spent: Duration, settings: &Settings) -> Settings {
    let time_limit = settings.time_limit.map(|limit| limit.saturating_sub(spent));
    Settings { time_limit, ..settings.clone() }
}

/// The caller's limits on time and memory, with the default test and any back end.
fn for_feasibility(settings: &Settings) -> Settings {
    Settings { backend: Backend::Auto, ..settings.with_default_criterion() }
}
