//! What a test in C cannot see: allocations, and panics. `.ci/c` runs the other tests here.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use karush::*;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: every request goes unchanged to the system's allocator. The counter is a constant
// thread-local without a destructor, so touching it never allocates.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

const N: usize = 24;
const FORMATS: [karush_format; 4] = [KARUSH_ROW_MAJOR, KARUSH_COLUMN_MAJOR, KARUSH_CSR, KARUSH_CSC];

/// An N × N matrix with one value on its diagonal and another just above it.
struct Bidiagonal {
    format: karush_format,
    values: Vec<f64>,
    starts: Vec<i32>,
    indices: Vec<i32>,
}

impl Bidiagonal {
    fn new(format: karush_format, diagonal: f64, above: f64) -> Self {
        let (mut values, mut starts, mut indices) = (Vec::new(), vec![0], Vec::new());
        let by_rows = matches!(format, KARUSH_ROW_MAJOR | KARUSH_CSR);
        for line in 0..N {
            for k in 0..N {
                let (i, j) = if by_rows { (line, k) } else { (k, line) };
                let value = [(i, diagonal), (i + 1, above)].into_iter().find(|entry| entry.0 == j);
                if value.is_some() || matches!(format, KARUSH_ROW_MAJOR | KARUSH_COLUMN_MAJOR) {
                    values.push(value.map_or(0.0, |entry| entry.1));
                    indices.push(k as i32);
                }
            }
            starts.push(values.len() as i32);
        }
        Self { format, values, starts, indices }
    }

    fn view(&self, triangle: karush_triangle) -> karush_matrix<'_> {
        karush_matrix {
            format: self.format,
            triangle,
            rows: N as i64,
            columns: N as i64,
            values: self.values[..].into(),
            stride: 0,
            starts: self.starts[..].into(),
            indices: self.indices[..].into(),
        }
    }
}

#[track_caller]
fn ok(code: karush_code) {
    assert_eq!(code, KARUSH_OK);
}

/// What a call that succeeds writes to its result.
#[track_caller]
fn written<T>(call: impl FnOnce(&mut MaybeUninit<T>) -> karush_code) -> T {
    let mut result = MaybeUninit::uninit();
    ok(call(&mut result));
    // SAFETY: the call succeeded.
    unsafe { result.assume_init() }
}

fn new_solver(format: karush_format) -> karush_solver {
    let (p, a) = (Bidiagonal::new(format, 3.0, 1.0), Bidiagonal::new(format, 1.0, 0.5));
    let [below, above] = [&[-1.0; N][..], &[1.0; N]].map(karush_vector::from);
    let (p, a) = (p.view(KARUSH_UPPER), a.view(KARUSH_WHOLE));
    let problem =
        karush_problem { p, q: above, c: 0.0, a, l: below, u: above, lb: below, ub: above };
    written(|solver| karush_solver_new(Some(&problem), Some(solver), None))
}

extern "C-unwind" fn go_on(_: &karush_progress, _: *mut c_void) -> i32 {
    0
}

/// Replaces all the data, solves, and returns the allocations. The optimum is planted at x = 1,
/// where every row is at its upper limit with a multiplier of 1.
fn step(solver: karush_solver, format: karush_format, number: usize) -> usize {
    let (diagonal, slope) = (4.0 + number as f64, 0.1 * number as f64);
    let (p, a) = (Bidiagonal::new(format, diagonal, -1.0), Bidiagonal::new(format, 1.0, slope));
    let [has_previous, has_next] = [0, N - 1].map(|end| move |j| f64::from(j != end));
    let gradient = |j| diagonal - has_previous(j) - has_next(j) + 1.0 + slope * has_previous(j);
    let q = Vec::from_iter((0..N).map(|j| -gradient(j)));
    let u = Vec::from_iter((0..N).map(|i| 1.0 + slope * has_next(i)));
    let [below, above] = [&[-9.0; N][..], &[9.0; N]].map(karush_vector::from);
    let ([mut x, mut y, mut z], [mut rows, mut bounds]) = ([[0.0; N]; 3], [[0; N]; 2]);

    let before = ALLOCATIONS.get();
    ok(karush_solver_set_hessian(solver, Some(&p.view(KARUSH_UPPER)), None));
    ok(karush_solver_set_rows(solver, Some(&a.view(KARUSH_WHOLE)), None));
    ok(karush_solver_set_linear_cost(solver, q[..].into(), None));
    ok(karush_solver_set_row_limits(solver, below, u[..].into(), None));
    ok(karush_solver_set_bounds(solver, below, above, None));
    ok(karush_solver_set_number(solver, c"max_iterations".into(), 500.0, None));
    ok(match number % 5 {
        0 => karush_solver_start_cold(solver, None),
        1 => karush_solver_start_from_point(solver, above, None),
        2 => karush_solver_start_from_primal_dual(solver, below, above, above, None),
        3 => karush_solver_start_from_active_set(solver, rows[..].into(), bounds[..].into(), None),
        _ => KARUSH_OK,
    });
    let info = written(|info| match number % 2 {
        0 => karush_solver_solve(solver, Some(info), None),
        // SAFETY: the callback has no context, and `info` may be written.
        _ => unsafe {
            karush_solver_solve_with(solver, Some(go_on), null_mut(), info.as_mut_ptr(), null_mut())
        },
    });
    ok(karush_solver_primal(solver, x.as_mut_slice().into(), None));
    ok(karush_solver_dual(solver, y.as_mut_slice().into(), z.as_mut_slice().into(), None));
    let (row_room, bound_room) = (rows.as_mut_slice().into(), bounds.as_mut_slice().into());
    ok(karush_solver_active_set(solver, row_room, bound_room, None));
    let allocations = ALLOCATIONS.get() - before;

    assert_eq!(info.status, KARUSH_OPTIMAL);
    assert!(x.iter().chain(&y).all(|entry| (entry - 1.0).abs() < 1e-8), "{x:?} {y:?}");
    assert_eq!((z, rows, bounds), ([0.0; N], [KARUSH_AT_UPPER; N], [KARUSH_INACTIVE; N]));
    allocations
}

#[test]
fn updates_and_solves_in_any_format_allocate_nothing() {
    for backend in [c"auto", c"active-set", c"interior-point"] {
        for first in FORMATS {
            let solver = new_solver(first);
            ok(karush_solver_set_text(solver, c"backend".into(), backend.into(), None));
            let before = ALLOCATIONS.get();
            written(|info| karush_solver_solve(solver, Some(info), None));
            assert!(ALLOCATIONS.get() > before, "the counter is not counting");
            for (number, format) in FORMATS.into_iter().cycle().take(10).enumerate() {
                let allocations = step(solver, format, number);
                assert_eq!(allocations, 0, "{backend:?}, format {first}, step {number}");
            }
            // SAFETY: this is its last use.
            ok(unsafe { karush_solver_free(solver) });
        }
    }
}

#[test]
fn a_panic_is_an_error_and_leaves_a_solver_that_can_only_be_freed() {
    extern "C-unwind" fn fail(_: &karush_progress, _: *mut c_void) -> i32 {
        panic!("{}", "é".repeat(KARUSH_MESSAGE_SIZE))
    }
    let solver = new_solver(KARUSH_CSC);
    ok(karush_solver_set_text(solver, c"backend".into(), c"interior-point".into(), None));
    let mut error = karush_error { message: [1; KARUSH_MESSAGE_SIZE] };
    let mut info = MaybeUninit::uninit();
    // SAFETY: the callback has no context, and both results may be written.
    let code = unsafe {
        karush_solver_solve_with(solver, Some(fail), null_mut(), info.as_mut_ptr(), &mut error)
    };
    assert_eq!(code, KARUSH_ERROR_INTERNAL);

    // The 511 bytes that fit would end within a character.
    let bytes = error.message.map(|byte| byte.to_ne_bytes()[0]);
    let message = CStr::from_bytes_until_nul(&bytes).unwrap().to_str().unwrap();
    assert_eq!(message, format!("internal error: {}", "é".repeat(247)));

    assert_eq!(karush_solver_solve(solver, Some(&mut info), None), KARUSH_ERROR_INTERNAL);
    // SAFETY: this is its last use.
    ok(unsafe { karush_solver_free(solver) });
}
