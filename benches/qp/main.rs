//! Benchmarks of the QP back ends, on one thread. Name a group to run it alone:
//!
//! ```text
//! cargo bench --bench qp -- closed-loop
//! ```

mod closed_loop;
mod shapes;

#[allow(dead_code)]
#[path = "../../crates/qp/tests/common/random.rs"]
mod random;

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use qp::{Backend, Problem, Settings, Status};

const GENERAL: [Backend; 3] = [Backend::Auto, Backend::InteriorPoint, Backend::ActiveSet];

fn settings(backend: Backend) -> Settings {
    Settings::default().backend(backend).threads(1)
}

/// Cold solves, set-up and checking included, of `shape` at each of `sizes`.
fn race(
    criterion: &mut Criterion,
    name: &str,
    shape: fn(usize) -> Problem,
    sizes: &[usize],
    backends: &[Backend],
) {
    let mut group = criterion.benchmark_group(name);
    group.sample_size(10).sampling_mode(SamplingMode::Flat);
    for &n in sizes {
        // Built only if the filter lets a benchmark run.
        let problem = std::cell::LazyCell::new(|| shape(n));
        group.throughput(Throughput::Elements(n as u64));
        for &backend in backends {
            group.bench_function(BenchmarkId::new(backend.name(), n), |bencher| {
                let (problem, settings) = (&*problem, settings(backend));
                bencher
                    .iter(|| assert_eq!(problem.solve(&settings).unwrap().status, Status::Optimal));
            });
        }
    }
    group.finish();
}

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_millis(300))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    let (c, dense) = (&mut criterion, &[10, 50, 200, 1000]);
    race(c, "general", shapes::general, dense, &GENERAL);
    race(c, "box", shapes::boxed, dense, &GENERAL);
    race(c, "linear-program", shapes::linear_program, &dense[..3], &GENERAL);
    race(c, "least-squares", shapes::least_squares, &dense[..3], &GENERAL);
    race(c, "factor-portfolio", shapes::factor_portfolio, &[100, 1000], &GENERAL);
    race(c, "gaussian-svm-dual", shapes::gaussian_dual, &dense[1..], Backend::ALL);
    race(c, "linear-svm-dual", shapes::linear_dual, &[200, 1000], Backend::ALL);
    race(c, "banded", shapes::banded, &[100_000, 300_000, 1_000_000], &[Backend::Auto]);
    closed_loop::run(c);
    criterion.final_summary();
}
