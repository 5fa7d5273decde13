//! A solve holds no more memory than it has asked the system for, so a refusal cannot abort it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use qp::{Backend, Error, Hessian, Matrix, Problem, Settings, Solver};

/// The solver asks for this much more than it needs, and no real allocation here is as large.
const HEADROOM: usize = 1 << 27;

static HELD: AtomicUsize = AtomicUsize::new(0);
/// The most that the solver has been promised, and the most that it may be.
static GRANTED: AtomicUsize = AtomicUsize::new(0);
static CAP: AtomicUsize = AtomicUsize::new(usize::MAX);
/// The most that was held beyond the promise.
static EXCESS: AtomicUsize = AtomicUsize::new(0);
/// The tests take turns, since the counters are shared.
static TURN: Mutex<()> = Mutex::new(());

struct Capped;

// SAFETY: a request is either refused or goes unchanged to the system's allocator.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let held = HELD.load(Relaxed) + layout.size();
        if layout.size() < HEADROOM {
            EXCESS.fetch_max(held.saturating_sub(GRANTED.load(Relaxed)), Relaxed);
        } else if held - HEADROOM <= CAP.load(Relaxed) {
            GRANTED.fetch_max(held - HEADROOM, Relaxed);
        } else {
            return std::ptr::null_mut();
        }
        HELD.fetch_add(layout.size(), Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Capped = Capped;

/// `value` on each diagonal at a distance in `offsets`, and `own` on the main one.
fn banded(n: usize, own: f64, value: f64, offsets: &[usize]) -> Matrix<f64> {
    let pairs = offsets.iter().flat_map(|&k| (k..n).map(move |j| (j, j - k)));
    let entries = pairs.flat_map(|(i, j)| [(i, j, value), (j, i, value)]);
    Matrix::from_triplets(n, n, entries.chain((0..n).map(|j| (j, j, own)))).unwrap()
}

fn problems() -> Result<[(&'static str, Problem); 7], Error> {
    let n = 20_000;
    let q: Vec<f64> = (0..n).map(|j| (j as f64).sin()).collect();
    let (low, high) = (vec![-0.1; n], vec![0.1; n]);
    let boxed = |p: Hessian| Problem::builder(p, &q).bounds(&low, &high);
    let factor: Vec<f64> = (0..8 * n).map(|k| (k as f64).powi(2).sin() / 100.0).collect();
    let low_rank = Hessian::low_rank(&vec![1.0; n], Matrix::from_row_major(n, 8, factor)?);
    let mut fixed = high.clone();
    fixed[0] = low[0];
    let rows = || banded(n, 1.0, 0.7, &[1, 100]);
    let scattered = (0..20 * n).map(|k| (k * k % 9973 % 300, k / 20, (k as f64).cos()));
    let long_rows = Matrix::from_triplets(300, n, scattered)?;
    Ok([
        ("chain", boxed(banded(n, 3.0, -1.0, &[1]).into()).build()?),
        ("grid", boxed(banded(n, 5.0, 1.0, &[1, 2, 141]).into()).build()?),
        ("low rank", boxed(low_rank).build()?),
        ("linear", boxed(Hessian::zero(n)).at_most(rows(), &high).build()?),
        ("presolved", boxed(Hessian::zero(n)).at_most(rows(), &high).upper_bounds(&fixed).build()?),
        ("long rows", boxed(Hessian::zero(n)).at_most(long_rows, &[0.1; 300]).build()?),
        ("unbounded", Problem::builder(Hessian::zero(n), &q).lower_bounds(&low).build()?),
    ])
}

#[test]
fn a_shape_that_the_system_cannot_hold_is_an_error() -> Result<(), Error> {
    const HUGE: usize = 2_000_000_000;
    let _turn = TURN.lock();
    let wide = Matrix::<f64>::from_triplets(1, HUGE, [])?;
    CAP.store(1 << 30, Relaxed);
    let outcomes = [
        Matrix::<f64>::from_triplets(HUGE, 1, []).map(drop),
        Matrix::<f64>::from_compressed_columns(HUGE, 1, &[0, 0], &[], &[]).map(drop),
        Problem::least_squares(wide, &[0.0]).build().map(drop),
    ];
    CAP.store(usize::MAX, Relaxed);
    for outcome in outcomes {
        assert!(matches!(outcome, Err(Error::OutOfMemory { .. })), "{outcome:?}");
    }
    Ok(())
}

#[test]
fn a_solve_stays_within_what_it_was_granted() -> Result<(), Error> {
    /// Requests under this size are left to the headroom.
    const UNASKED: usize = 1 << 22;
    let _turn = TURN.lock();
    let backends = [Backend::Auto, Backend::ConjugateGradient, Backend::Coordinate];
    // The first solver allocates the buffers of matrix products, which the headroom is for.
    Solver::new(Problem::builder([[1.0]], &[0.0]).build()?, Settings::default())?.solve()?;
    let mut faults = Vec::new();
    for (name, problem) in problems()? {
        for (backend, kept) in backends.into_iter().flat_map(|each| [(each, false), (each, true)]) {
            let settings = Settings::default().backend(backend).threads(1).max_iterations(8);
            let settings = settings.presolve(name == "presolved");
            let solve = |cap: usize| {
                let (copy, held) = (problem.clone(), HELD.load(Relaxed));
                GRANTED.store(held, Relaxed);
                CAP.store(held.saturating_add(cap), Relaxed);
                EXCESS.store(0, Relaxed);
                let outcome = match kept {
                    true => {
                        Solver::new(copy, settings.clone()).and_then(|mut s| s.solve().map(drop))
                    }
                    false => problem.solve(&settings).map(drop),
                };
                (outcome, EXCESS.load(Relaxed))
            };
            let (refused, (_, excess)) = (solve(0).0, solve(usize::MAX));
            if excess > UNASKED || !matches!(refused, Err(Error::OutOfMemory { .. })) {
                faults.push(format!("{name}, {backend}, {kept}: {excess} bytes, {refused:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}
