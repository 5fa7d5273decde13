use std::time::Duration;

use qp::{Backend, Settings};

use super::{With, seconds};

/// How to solve a QP.
#[derive(clap::Args)]
pub struct Solving {
    /// Absolute tolerance on the residuals and the gap [default: a test that ignores units]
    #[arg(long, value_name = "E")]
    eps_abs: Option<f64>,
    /// Relative tolerance on the residuals and the gap
    #[arg(long, value_name = "E")]
    eps_rel: Option<f64>,
    /// Skip the convexity check; optimal then means a KKT point
    #[arg(long)]
    assume_convex: bool,
    /// Solve the problem as it is given, with no fixed variables or needless rows removed first
    #[arg(long)]
    no_presolve: bool,
    /// Stop a solve after this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Stop a solve after this many iterations
    #[arg(long, value_name = "N")]
    max_iterations: Option<usize>,
    /// Refuse a factorisation that needs more megabytes than this [default: 8000]
    #[arg(long, value_name = "MB")]
    memory_limit: Option<u32>,
    /// Solve K times from scratch and report the fastest
    #[arg(long, value_name = "K", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    pub repeat: u32,
}

impl Solving {
    pub fn settings(&self, backend: Backend) -> Settings {
        Settings::default()
            .backend(backend)
            .assume_convex(self.assume_convex)
            .presolve(!self.no_presolve)
            .with(self.eps_abs, Settings::eps_abs)
            .with(self.eps_rel, Settings::eps_rel)
            .with(self.time_limit, Settings::time_limit)
            .with(self.max_iterations, Settings::max_iterations)
            .with(
                self.memory_limit.map(|megabytes| u64::from(megabytes) * 1_000_000),
                Settings::memory_limit,
            )
    }
}
